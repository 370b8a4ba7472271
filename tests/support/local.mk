AM_CPPFLAGS += -I$(top_srcdir)/tests $(CHECK_CFLAGS)

check_LTLIBRARIES += libsupport.la
libsupport_la_SOURCES =
libsupport_la_SOURCES += tests/support/test.c tests/support/test.h
libsupport_la_LIBADD = $(CHECK_LIBS) $(JANSSON_LIBS)
libsupport_la_SOURCES += tests/support/calls.c tests/support/calls.h
libsupport_la_SOURCES += tests/support/intercept.c tests/support/intercept.h
libsupport_la_SOURCES += tests/support/child.c tests/support/child.h
libsupport_la_SOURCES += tests/support/files.c tests/support/files.h
libsupport_la_SOURCES += tests/support/home.c tests/support/home.h
libsupport_la_SOURCES += tests/support/hosts.c tests/support/hosts.h
libsupport_la_SOURCES += tests/support/jms.c tests/support/jms.h tests/support/owned.h
libsupport_la_SOURCES += tests/support/threads.c tests/support/threads.h
libsupport_la_SOURCES += tests/support/process.c tests/support/process.h
libsupport_la_SOURCES += tests/support/runner.c
libsupport_la_SOURCES += tests/support/sandbox.c tests/support/sandbox.h
libsupport_la_SOURCES += tests/support/tally.c tests/support/tally.h
libsupport_la_SOURCES += tests/support/timeouts.c tests/support/timeouts.h
libsupport_la_SOURCES += tests/support/recalls.c tests/support/recalls.h
libsupport_la_SOURCES += tests/support/wait.c tests/support/wait.h

nodist_libsupport_la_SOURCES = tests/support/trees.c
CLEANFILES += tests/support/trees.c
tests/support/trees.c: config.status
	$(AM_V_GEN)$(MKDIR_P) tests/support && printf 'const char %s_tree[] = "%s";\n' \
		source '$(abs_top_srcdir)' build '$(abs_top_builddir)' >$@
libsupport_la_SOURCES += tests/support/values.h

libsupport_la_SOURCES += tests/support/relay.c tests/support/relay.h
libsupport_la_SOURCES += tests/support/faults.c tests/support/faults.h tests/support/faults_state.h
# The shim is loaded before any sanitizer, and so is built without the user's flags.
EXTRA_libsupport_la_DEPENDENCIES = tests/support/faults_shim.so
EXTRA_DIST += tests/support/faults_shim.c
CLEANFILES += tests/support/faults_shim.so
tests/support/faults_shim.so: tests/support/faults_shim.c tests/support/faults_state.h
	$(AM_V_CCLD)$(MKDIR_P) tests/support && $(CC) -std=c11 -O1 -shared -fPIC -D_GNU_SOURCE -I$(top_srcdir)/tests \
		$(WARNINGS) -o $@ $(top_srcdir)/tests/support/faults_shim.c -ldl
libsupport_la_SOURCES += tests/support/postgresql.c tests/support/postgresql.h tests/support/embedded_only.inc
EXTRA_DIST += tests/support/with-postgresql.sh
CLEANFILES += tests/support/postgresql-template-*

check_PROGRAMS += tests/support/unfenced-dispatcher
tests_support_unfenced_dispatcher_SOURCES = tests/support/unfenced.c $(bin_zjms_dispatcher_SOURCES)
tests_support_unfenced_dispatcher_LDADD = $(bin_zjms_dispatcher_LDADD)
libsupport_la_SOURCES += tests/support/users.c tests/support/users.h
libsupport_la_SOURCES += tests/support/wire_link.c tests/support/wire_link.h
