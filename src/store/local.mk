libserver_la_SOURCES += src/store/admin.h
libserver_la_SOURCES += src/store/store.h
