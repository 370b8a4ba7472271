libcore_la_SOURCES += src/wire/change.c
libcore_la_SOURCES += src/wire/change.h
libcore_la_SOURCES += src/wire/command.c
libcore_la_SOURCES += src/wire/command.h
libcore_la_SOURCES += src/wire/ledger.h
libcore_la_SOURCES += src/wire/run.c
libcore_la_SOURCES += src/wire/run.h
libcore_la_SOURCES += src/wire/host_command.h
