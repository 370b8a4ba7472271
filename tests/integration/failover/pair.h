/* Two homes of the host "orders" that share a PostgreSQL server, and what the failover tests do with them. */
#ifndef INTEGRATION_FAILOVER_PAIR_H
#define INTEGRATION_FAILOVER_PAIR_H

#include "support/jms.h"
#include "support/postgresql.h"

/* For a dispatcher whose lease the test waits out. Any other gets one that outlasts the test. */
#define SHORT_LEASE "lease_timeout = 2s\n"

/* The host "orders", not started. `more` comes last, so it can override the rest. */
test_home_t *new_dispatcher(const char *store, const char *more);
/* Both return once it has that role. */
test_home_t *start_active(const char *store, const char *more);
test_home_t *start_standby(const char *store, const char *more);
/*
 * A standby that is paused until the test resumes it. A busy machine may let a SHORT_LEASE run out at any time, and the
 * standby must not take over before the fault that the test is about.
 */
test_home_t *start_paused_standby(const char *store, const char *more);

process_t *start_in(const test_home_t *home, const char *command);
/* The command must succeed. This gives its output. */
const char *run_in(const test_home_t *home, const char *command);
/* One value of `zjms-admin status`, as JSON but without quotes. It waits for the dispatcher to answer. */
const char *status_of(const test_home_t *home, const char *column);
#define await_status(home, column, value) WAIT_UNTIL(strcmp(status_of(home, column), value) == 0)

/* A started connection's session. `settings` is a factory's file. */
zjms_session_t *open_session_with(const char *settings, zjms_session_mode_t mode);
zjms_session_t *open_session_in(const test_home_t *home, zjms_session_mode_t mode);
const zjms_destination_t *the_queue(void);

int reserve_port(void);
/* Settings with which a dispatcher listens at `port`, and joins the hosts at `peers`. */
const char *in_group(int port, const char *peers);
/* A relay to stop or kill, from a new port that it gives. */
process_t *start_relay(int target_port, int *port_p);

#endif
