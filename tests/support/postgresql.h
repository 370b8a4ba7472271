/*
 * PostgreSQL servers for tests, on loopback. A test that needs one skips itself if this machine or build has none,
 * unless CI is true. examples/postgresql.sh does the work, and serves programs that have no test around them.
 *
 * With TEST_STORE=postgresql the runner starts one server for all tests, and each home gets a schema of its own there.
 */
#ifndef SUPPORT_POSTGRESQL_H
#define SUPPORT_POSTGRESQL_H

#include "support/process.h"

typedef struct test_server test_server_t;

/* A server of this test's own, which never syncs. It returns once the server takes connections. */
test_server_t *test_server_start(void);
/* A standby. When this returns, the primary's commits wait for it. */
test_server_t *test_server_start_standby(test_server_t *primary);
/* Make a standby the primary. It has no standby of its own. */
void test_server_promote(test_server_t *self);
/* End it as a crash would. */
void test_server_crash(test_server_t *self);
void test_server_restart(test_server_t *self);
int test_server_port(const test_server_t *self);
/* The statement must succeed. This gives its result, with no newline at the end. */
const char *test_server_sql(const test_server_t *self, const char *statement);

/* A value for `store` that names these ports. The second may be 0. */
const char *test_store_at(int port, int second_port);

bool test_store_is_postgresql(void);
/* With TEST_STORE=postgresql: a value for `store` that names a new, empty schema of the shared server. */
const char *test_store_new(void);

/* For the runner. If the shared server is wanted and is not there yet, this runs the program again beside one. */
void test_store_prepare(char **arguments);
/* Whether TEST_STORE leaves this test out, because it is about the embedded store. */
bool test_store_excludes(const char *suite, const char *test);

#endif
