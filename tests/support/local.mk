AM_CPPFLAGS += -I$(top_srcdir)/tests $(CHECK_CFLAGS)

check_LTLIBRARIES += libsupport.la
libsupport_la_SOURCES =
libsupport_la_SOURCES += tests/support/test.c tests/support/test.h
libsupport_la_LIBADD = $(CHECK_LIBS)
