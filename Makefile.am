ACLOCAL_AMFLAGS = -I m4

WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla -Wundef \
	-Wwrite-strings -Wpointer-arith $(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir)/src \
	$(ZMQ_CFLAGS) $(CZMQ_CFLAGS) $(MSGPACK_CFLAGS) $(SQLITE_CFLAGS) $(JANSSON_CFLAGS) $(EDIT_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden -fno-semantic-interposition $(WARNINGS)
# Each file is compiled once, as PIC; the static library is made from the same objects.
AM_LIBTOOLFLAGS = --tag=disable-static

# Each folder's local.mk adds to these.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
dist_man_MANS =
TESTS =
CLEANFILES =
EXTRA_DIST = quickstart .ci .clang-format .clang-tidy src/libzjms.sym
EXTRA_DIST += tests/run tests/.clang-tidy

# libcore is libzjms with its private symbols reachable; libserver adds what only a dispatcher needs.
noinst_LTLIBRARIES = libcore.la libserver.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(CZMQ_LIBS) $(ZMQ_LIBS) $(MSGPACK_LIBS) -lm
libserver_la_SOURCES =
libserver_la_LIBADD = $(SQLITE_LIBS)

lib_LTLIBRARIES = libzjms.la
libzjms_la_SOURCES =
libzjms_la_LIBADD = libcore.la
libzjms_la_LDFLAGS = -version-info 1:0:0 -no-undefined -Wl,-z,nodelete -Wl,--version-script=$(srcdir)/src/libzjms.sym
EXTRA_libzjms_la_DEPENDENCIES = src/libzjms.sym
pkgconfig_DATA = zjms.pc

# The static library is one object whose private symbols are local, so that they cannot clash with a program's own.
if STATIC_LIBRARY
staticlibdir = $(libdir)
staticlib_DATA = static/libzjms.a
endif
CLEANFILES += static/libzjms.a static/zjms.o

static/libzjms.a: libcore.la
	@$(MKDIR_P) static && rm -f $@
	$(AM_V_GEN)$(CC) $(CFLAGS) $(PARTIAL_LINK_FLAGS) -r -nostdlib -o static/zjms.o \
		-Wl,--whole-archive .libs/libcore.a -Wl,--no-whole-archive
	$(AM_V_at)$(OBJCOPY) --wildcard --keep-global-symbol='zjms_*' static/zjms.o
	$(AM_V_at)$(AR) crs $@ static/zjms.o

dist_doc_DATA = $(wildcard $(srcdir)/README* $(srcdir)/docs/*.*)
exampledir = $(docdir)/examples
dist_example_DATA = $(wildcard $(addprefix $(srcdir)/examples/,*.[ch] *.properties *.sh))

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
include bin/admin/local.mk
include bin/systemd/local.mk
include examples/local.mk
include man/local.mk
include man/section3.mk
include tests/local.mk

.PHONY: test-programs tidy print-test-environment
test-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS) $(check_SCRIPTS) $(check_DATA)

# For tests/run.
print-TESTS:
	@echo $(TESTS)
print-test-environment:
	@$(info $(AM_TESTS_ENVIRONMENT))

FILES = $(patsubst $(srcdir)/%,%,$(shell find $(addprefix $(srcdir)/,src bin examples tests) -name '*.c'))
tidy: $(addprefix tidy/,$(FILES))
tidy/%: %
	@clang-tidy --quiet $< -- $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) -std=c11 -fno-caret-diagnostics
