CONSOLE_PAGE = $(srcdir)/bin/console/page
CONSOLE_PAGE_FILES = $(sort $(wildcard $(addprefix $(CONSOLE_PAGE)/,*.html *.svg *.js */*.js */*.css)))
EXTRA_DIST += bin/console/embed.sh bin/console/page bin/console/lint

if HAVE_MICROHTTPD
bin_PROGRAMS += bin/zjms-console
dist_man_MANS += man/zjms-console.1
endif
AM_CPPFLAGS += $(MICROHTTPD_CFLAGS)
bin_zjms_console_LDADD = libadmin.la libtools.la libserver.la libcore.la $(JANSSON_LIBS) $(MICROHTTPD_LIBS)
bin_zjms_console_SOURCES = bin/zjms-console.c
bin_zjms_console_SOURCES += bin/console/account.c bin/console/account.h
bin_zjms_console_SOURCES += bin/console/address.c bin/console/address.h
bin_zjms_console_SOURCES += bin/console/call.c bin/console/call.h
bin_zjms_console_SOURCES += bin/console/command_calls.c
bin_zjms_console_SOURCES += bin/console/figure_calls.c
bin_zjms_console_SOURCES += bin/console/history.c bin/console/history.h
bin_zjms_console_SOURCES += bin/console/http.c bin/console/http.h
bin_zjms_console_SOURCES += bin/console/listing.c bin/console/listing.h
bin_zjms_console_SOURCES += bin/console/login_calls.c
bin_zjms_console_SOURCES += bin/console/logins.c bin/console/logins.h
bin_zjms_console_SOURCES += bin/console/message_calls.c
bin_zjms_console_SOURCES += bin/console/message_row.c bin/console/message_row.h
bin_zjms_console_SOURCES += bin/console/origin.c bin/console/origin.h
bin_zjms_console_SOURCES += bin/console/page_files.c
bin_zjms_console_SOURCES += bin/console/problems.c bin/console/problems.h
bin_zjms_console_SOURCES += bin/console/sample.c bin/console/sample.h
bin_zjms_console_SOURCES += bin/console/secret.c bin/console/secret.h
bin_zjms_console_SOURCES += bin/console/user_factory.c bin/console/user_factory.h
bin_zjms_console_SOURCES += bin/console/watches.c bin/console/watches.h

CLEANFILES += bin/console/page_files.inc
bin/console/page_files.$(OBJEXT) tidy/bin/console/page_files.c: bin/console/page_files.inc
bin/console/page_files.inc: bin/console/embed.sh $(CONSOLE_PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $< $(CONSOLE_PAGE) $(CONSOLE_PAGE_FILES) >$@.new && mv $@.new $@
