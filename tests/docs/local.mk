DOCS_TESTS = tests/docs/containers_test.py tests/docs/protocol_test.py tests/docs/transcript_test.py
TESTS += $(DOCS_TESTS)
EXTRA_DIST += $(DOCS_TESTS) tests/docs/harness.py tests/docs/zjms_client.py
