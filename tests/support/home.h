/*
 * Throw-away homes and their dispatchers. A test's first home is $ZJMS_HOME, which the library and the tools use
 * unless told otherwise. When the test has passed, a dispatcher that it left running must stop cleanly on SIGTERM.
 */
#ifndef SUPPORT_HOME_H
#define SUPPORT_HOME_H

#include "support/process.h"

typedef struct test_home test_home_t;

/*
 * `settings` is the text of zjms.conf, or NULL. The client's timeouts that it leaves out are made longer, for a busy
 * machine, but still end before the test's own deadline.
 */
test_home_t *test_home_new(const char *settings);
/* The same, with its dispatcher started. */
test_home_t *test_home_start(const char *settings);
/* Replace zjms.conf. */
void test_home_configure(test_home_t *self, const char *settings);
const char *test_home_path(const test_home_t *self);
/* Make this $ZJMS_HOME, for the factories and processes that are made from now on. */
void test_home_use(const test_home_t *self);

/* Returns once the dispatcher says that it is ready. */
void test_dispatcher_start(test_home_t *home);
/* The same after some shell text, such as "ulimit -n 64;" or "LD_PRELOAD=shim.so". */
void test_dispatcher_start_with(test_home_t *home, const char *prefix);
/* SIGTERM, which must end it with status 0. */
void test_dispatcher_stop(test_home_t *home);
void test_dispatcher_kill(test_home_t *home);
/* Kill it and start another. */
void test_dispatcher_crash(test_home_t *home);
/* The latest one, for process_pause, process_resume, process_pid and process_errors. */
process_t *test_dispatcher(const test_home_t *home);

#endif
