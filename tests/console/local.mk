CONSOLE_TESTS = tests/console/api_test.py tests/console/guard_test.py tests/console/browser_test.py
TESTS += $(CONSOLE_TESTS)
EXTRA_DIST += $(CONSOLE_TESTS) tests/console/browser.py tests/console/servers.py
