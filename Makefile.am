ACLOCAL_AMFLAGS = -I m4

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Wundef \
	-Wwrite-strings -Wpointer-arith $(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir)/src \
	$(ZMQ_CFLAGS) $(CZMQ_CFLAGS) $(MSGPACK_CFLAGS) $(SQLITE_CFLAGS) $(JANSSON_CFLAGS) $(EDIT_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden -fno-semantic-interposition $(WARNINGS)

# Each folder's local.mk adds to these.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
dist_man_MANS =
TESTS =
CLEANFILES =
EXTRA_DIST =

# libcore is libzjms with its private symbols reachable; libserver adds what only a dispatcher needs.
noinst_LTLIBRARIES = libcore.la libserver.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(CZMQ_LIBS) $(ZMQ_LIBS) $(MSGPACK_LIBS) -lm
libserver_la_SOURCES =
libserver_la_LIBADD = $(SQLITE_LIBS)

lib_LTLIBRARIES = libzjms.la
libzjms_la_SOURCES =
libzjms_la_LIBADD = libcore.la
libzjms_la_LDFLAGS = -version-info 1:0:0 -no-undefined -Wl,-z,nodelete
pkgconfig_DATA = zjms.pc

include include/local.mk
include src/base/local.mk
include src/message/local.mk
include src/selector/local.mk
include src/wire/local.mk
include src/registry/local.mk
include src/link/local.mk
include src/client/local.mk
include src/queue/local.mk
include src/store/local.mk
include src/directory/local.mk
include src/dispatcher/local.mk
include bin/local.mk
include examples/local.mk
include man/local.mk
include tests/local.mk
