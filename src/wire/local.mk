libcore_la_SOURCES += src/wire/batch.c src/wire/batch.h
libcore_la_SOURCES += src/wire/change.c src/wire/change.h
libcore_la_SOURCES += src/wire/cluster_command.h
libcore_la_SOURCES += src/wire/command.c src/wire/command.h
libcore_la_SOURCES += src/wire/delivery_log.h
libcore_la_SOURCES += src/wire/host_command.h
libcore_la_SOURCES += src/wire/topic.c src/wire/topic.h
