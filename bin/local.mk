AM_CPPFLAGS += -I$(top_srcdir)/bin

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES =
libtools_la_SOURCES += bin/common/interrupt.c bin/common/interrupt.h
libtools_la_SOURCES += bin/common/progress.c bin/common/progress.h
libtools_la_SOURCES += bin/common/tool.c bin/common/tool.h
libtools_la_SOURCES += bin/common/base64.c bin/common/base64.h
libtools_la_SOURCES += bin/common/input.c bin/common/input.h
libtools_la_SOURCES += bin/common/output.c bin/common/output.h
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
