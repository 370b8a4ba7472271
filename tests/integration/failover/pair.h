/* Two homes of the host "orders" that share a PostgreSQL server, and what the failover tests do with them. */
#ifndef INTEGRATION_FAILOVER_PAIR_H
#define INTEGRATION_FAILOVER_PAIR_H

#include "support/jms.h"
#include "support/postgresql.h"

/* The host "orders", not started, with a lease that outlasts the test. `more` comes last, so it can override the rest.
 */
test_home_t *new_dispatcher(const char *store, const char *more);
/* Both return once it has that role. */
test_home_t *start_active(const char *store, const char *more);
test_home_t *start_standby(const char *store, const char *more);
/*
 * Restart the active dispatcher with a lease that the test can wait out. A busy machine may let that run out at any
 * time, so the standby is paused until the test resumes it.
 */
void shorten_lease(test_home_t *active, const test_home_t *standby);
/* Spare the test the wait for the lease of a dispatcher that is dead or paused. */
void expire_lease(const test_server_t *server);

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
