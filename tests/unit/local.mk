check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit
tests_unit_unit_LDADD = libsupport.la libserver.la libcore.la $(JANSSON_LIBS)
tests_unit_unit_SOURCES =
tests_unit_unit_SOURCES += tests/unit/name_test.c
