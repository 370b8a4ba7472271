libcore_la_SOURCES += src/client/admin.h
libcore_la_SOURCES += src/client/factory.h
