check_PROGRAMS += tests/integration/integration
TESTS += tests/integration/integration
tests_integration_integration_LDADD = libsupport.la libserver.la libcore.la $(JANSSON_LIBS)
tests_integration_integration_SOURCES =
tests_integration_integration_SOURCES += tests/integration/harness_test.c
EXTRA_DIST += tests/integration/promises/failure-cases.md tests/integration/rules/jms-rules.md
