# The world uses no Check, so that a fuzzer can link it too.
SIMULATED_WORLD = tests/sim/actor.c tests/sim/administrator.c tests/sim/disk.c tests/sim/faults.c tests/sim/model.c tests/sim/node.c \
	tests/sim/network_actor.c tests/sim/script.c tests/sim/world.c

check_PROGRAMS += tests/sim/sim
TESTS += tests/sim/sim
tests_sim_sim_LDADD = libsupport.la libserver.la libcore.la $(JANSSON_LIBS)
tests_sim_sim_SOURCES = $(SIMULATED_WORLD) tests/sim/script.h tests/sim/world.h
tests_sim_sim_SOURCES += tests/sim/script_test.c
tests_sim_sim_SOURCES += tests/sim/sim_test.c
tests_sim_sim_SOURCES += tests/sim/staging_test.c
tests_sim_sim_SOURCES += tests/sim/cost_test.c
tests_sim_sim_SOURCES += tests/sim/expiry_test.c
tests_sim_sim_SOURCES += tests/sim/holding_test.c
tests_sim_sim_SOURCES += tests/sim/why_test.c
tests_sim_sim_SOURCES += tests/sim/subscription_script_test.c
tests_sim_sim_SOURCES += tests/sim/reload_test.c
tests_sim_sim_SOURCES += tests/sim/operating_test.c
tests_sim_sim_SOURCES += tests/sim/last_values_test.c
tests_sim_sim_SOURCES += tests/sim/users_test.c
tests_sim_sim_SOURCES += tests/sim/slow_sync_test.c
tests_sim_sim_SOURCES += tests/sim/handing_back_test.c
tests_sim_sim_SOURCES += tests/sim/fan_out_test.c
tests_sim_sim_SOURCES += tests/sim/selector_index_test.c
tests_sim_sim_SOURCES += tests/sim/failure_note_test.c
tests_sim_sim_SOURCES += tests/sim/deleted_subscription_test.c
tests_sim_sim_SOURCES += tests/sim/forward_wait_test.c
