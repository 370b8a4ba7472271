AM_CPPFLAGS += -I$(top_srcdir)/bin

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES =
libtools_la_SOURCES += bin/common/interrupt.c bin/common/interrupt.h
libtools_la_SOURCES += bin/common/progress.c bin/common/progress.h
libtools_la_SOURCES += bin/common/tool.c bin/common/tool.h
libtools_la_SOURCES += bin/common/absence.c bin/common/absence.h
libtools_la_SOURCES += bin/common/base64.c bin/common/base64.h
libtools_la_SOURCES += bin/common/input.c bin/common/input.h
libtools_la_SOURCES += bin/common/output.c bin/common/output.h
libtools_la_SOURCES += bin/common/delivery.c bin/common/delivery.h
libtools_la_SOURCES += bin/common/draft.c bin/common/draft.h
libtools_la_SOURCES += bin/common/json_value.c bin/common/json_value.h
libtools_la_SOURCES += bin/common/render.c bin/common/render.h
libtools_la_SOURCES += bin/common/typed.c bin/common/typed.h

completiondir = $(datadir)/bash-completion/completions
nodist_completion_DATA = $(addprefix completions/zjms-,admin dispatcher recv send shell)
CLEANFILES += $(nodist_completion_DATA)
EXTRA_DIST += bin/completion.bash
completions/zjms-%: bin/completion.bash
	$(AM_V_GEN)$(MKDIR_P) completions && rm -f $@ && cp $< $@

bin_PROGRAMS += bin/zjms-send
bin_zjms_send_SOURCES = bin/zjms-send.c
bin_zjms_send_SOURCES += bin/send/options.c bin/send/options.h
bin_zjms_send_SOURCES += bin/send/sender.c bin/send/sender.h
bin_zjms_send_LDADD = libtools.la libcore.la $(JANSSON_LIBS)

bin_PROGRAMS += bin/zjms-recv
bin_zjms_recv_SOURCES = bin/zjms-recv.c
bin_zjms_recv_SOURCES += bin/recv/job.c bin/recv/job.h
bin_zjms_recv_SOURCES += bin/recv/options.c bin/recv/options.h
bin_zjms_recv_SOURCES += bin/recv/process.c bin/recv/process.h
bin_zjms_recv_SOURCES += bin/recv/receiver.c bin/recv/receiver.h
bin_zjms_recv_LDADD = libtools.la libcore.la $(JANSSON_LIBS)

bin_PROGRAMS += bin/zjms-shell
bin_zjms_shell_SOURCES = bin/zjms-shell.c
bin_zjms_shell_SOURCES += bin/shell/command.c bin/shell/command.h
bin_zjms_shell_SOURCES += bin/shell/completion.c bin/shell/completion.h
bin_zjms_shell_SOURCES += bin/shell/terminal.c bin/shell/terminal.h
bin_zjms_shell_SOURCES += bin/shell/grammar.c bin/shell/grammar.h
bin_zjms_shell_SOURCES += bin/shell/objects.c bin/shell/objects.h
bin_zjms_shell_SOURCES += bin/shell/xid.c bin/shell/xid.h
bin_zjms_shell_SOURCES += bin/shell/connecting.c bin/shell/inspecting.c bin/shell/receiving.c bin/shell/sending.c
bin_zjms_shell_SOURCES += bin/shell/xa.c
bin_zjms_shell_LDADD = libtools.la libcore.la $(JANSSON_LIBS) $(EDIT_LIBS)

bin_PROGRAMS += bin/zjms-dispatcher
bin_zjms_dispatcher_SOURCES = bin/zjms-dispatcher.c
bin_zjms_dispatcher_SOURCES += bin/dispatcher/background.c bin/dispatcher/background.h
bin_zjms_dispatcher_SOURCES += bin/dispatcher/control.c bin/dispatcher/control.h
bin_zjms_dispatcher_SOURCES += bin/dispatcher/temporary.c bin/dispatcher/temporary.h
bin_zjms_dispatcher_LDADD = libtools.la libserver.la libcore.la
# musl takes the size of every thread's stack from this, and would give 128 KiB.
bin_zjms_dispatcher_LDFLAGS = -Wl,-z,stack-size=8388608
bin_zjms_recv_SOURCES += bin/recv/guard.c
bin_zjms_recv_SOURCES += bin/recv/guard.h
bin_zjms_recv_SOURCES += bin/recv/terminal.c
bin_zjms_recv_SOURCES += bin/recv/terminal.h
libtools_la_SOURCES += bin/common/factory.c
libtools_la_SOURCES += bin/common/factory.h
libtools_la_SOURCES += bin/common/subscription.c
libtools_la_SOURCES += bin/common/subscription.h
libtools_la_SOURCES += bin/common/foreign_name.c
libtools_la_SOURCES += bin/common/foreign_name.h
bin_zjms_send_SOURCES += bin/send/requester.c bin/send/requester.h
bin_zjms_shell_SOURCES += bin/shell/individual.c bin/shell/individual.h
bin_zjms_recv_SOURCES += bin/recv/pool.c bin/recv/pool.h
bin_zjms_recv_SOURCES += bin/recv/environment.c bin/recv/environment.h
