libcore_la_SOURCES += src/registry/names.c
libcore_la_SOURCES += src/registry/names.h
