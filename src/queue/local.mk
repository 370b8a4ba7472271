libserver_la_SOURCES += src/queue/engine.h
