AM_CPPFLAGS += -I$(top_srcdir)/tests

# The peers' flags stay here: hiredis's would change how the whole product opens files.
BENCH_CPPFLAGS = $(HIREDIS_CFLAGS) $(NATS_CFLAGS) $(RABBITMQ_CFLAGS) $(ICEORYX_CFLAGS)
BENCH_CPPFLAGS += -DBENCH_SOURCES='"$(abs_top_srcdir)/tests/bench"' -DBENCH_TOOLS='"$(abs_top_builddir)/bin"'
tests/bench/%.o tidy/tests/bench/%: AM_CPPFLAGS += $(BENCH_CPPFLAGS)

# It measures the shared library, as a program would use it.
check_PROGRAMS += tests/bench/bench
tests_bench_bench_LDFLAGS = -no-install
tests_bench_bench_LDADD = libzjms.la -lm $(ZMQ_LIBS) $(HIREDIS_LIBS) $(NATS_LIBS) $(RABBITMQ_LIBS)
tests_bench_bench_SOURCES = tests/bench/main.c tests/bench/board.h tests/bench/load.h tests/bench/timing.h
tests_bench_bench_SOURCES += tests/bench/chart.c tests/bench/chart.h
tests_bench_bench_SOURCES += tests/bench/contest.c tests/bench/contest.h
tests_bench_bench_SOURCES += tests/bench/log_file.c
tests_bench_bench_SOURCES += tests/bench/log_file.h
tests_bench_bench_SOURCES += tests/bench/peer.c tests/bench/peer.h
tests_bench_bench_SOURCES += tests/bench/report.c tests/bench/report.h
tests_bench_bench_SOURCES += tests/bench/role.c tests/bench/role.h
tests_bench_bench_SOURCES += tests/bench/trial.c tests/bench/trial.h
tests_bench_bench_SOURCES += tests/bench/venue.c tests/bench/venue.h
tests_bench_bench_SOURCES += tests/bench/workloads.c tests/bench/workloads.h
tests_bench_bench_SOURCES += tests/bench/peer_activemq.c tests/bench/peer_raw.c
tests_bench_bench_SOURCES += tests/bench/peer_zjms.c tests/bench/peer_zmq.c
tests_bench_bench_SOURCES += tests/bench/peer_zjms_durable.c
tests_bench_bench_SOURCES += tests/bench/peer_zjms_network.c
tests_bench_bench_SOURCES += tests/bench/peer_cpp.cpp tests/bench/peer_cpp.h
if HAVE_HIREDIS
tests_bench_bench_SOURCES += tests/bench/peer_redis.c
endif
if HAVE_ICEORYX
tests_bench_bench_SOURCES += tests/bench/peer_iceoryx.c
tests_bench_bench_LDADD += -liceoryx_binding_c
endif
if HAVE_NATS
tests_bench_bench_SOURCES += tests/bench/peer_nats.c
endif
if HAVE_RABBITMQ
tests_bench_bench_SOURCES += tests/bench/peer_rabbitmq.c
endif
EXTRA_DIST += tests/bench/ActiveMqRole.java

.PHONY: bench-programs
bench-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) tests/bench/bench
if HAVE_LIBPQ
tests_bench_bench_SOURCES += tests/bench/peer_postgresql.c
tests_bench_bench_LDADD += $(LIBPQ_LIBS)
endif
