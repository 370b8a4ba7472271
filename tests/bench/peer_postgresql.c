/*
 * zjms with its store in PostgreSQL, and that database's own rate of one-row commits. Each has a primary with a
 * synchronous standby, both of which sync.
 */
#include <libpq-fe.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/peer.h"

static const char server[] = BENCH_SOURCES "/../../examples/postgresql.sh";
#define STORE_FORMAT "postgresql://zjms@127.0.0.1:%d/postgres"
/* The home that the zjms peer's clients use. */
#define HOME "near"
static const char in_home[] = "ZJMS_HOME=" HOME;

static bool start_databases(venue_t *venue)
{
    char primary[16], standby[16];
    snprintf(primary, sizeof primary, "%d", venue->ports[0]);
    snprintf(standby, sizeof standby, "%d", venue->ports[1]);
    /* Root's servers run as another user. */
    return chmod(venue->folder, 0711) == 0 && venue_run(venue, (const char *[]){server, "init", "primary", NULL}) &&
           venue_serve_gently(venue, SIGQUIT,
                              (const char *[]){server, "run", "primary", primary, "autovacuum_naptime=1min", NULL}) &&
           venue_run(venue, (const char *[]){server, "await", primary, NULL}) &&
           venue_run(venue, (const char *[]){server, "standby", "standby", primary, NULL}) &&
           venue_serve_gently(venue, SIGQUIT, (const char *[]){server, "run", "standby", standby, NULL}) &&
           venue_run(venue, (const char *[]){server, "synchronous", primary, NULL}) &&
           venue_run(venue, (const char *[]){"sync", "--file-system", ".", NULL});
}

static bool start_dispatcher(venue_t *venue)
{
    char store[128];
    snprintf(store, sizeof store, "ZJMS_STORE=" STORE_FORMAT, venue->ports[0]);
    return venue_serve(venue, (const char *[]){in_home, store, "ZJMS_HOST=bench", "zjms-dispatcher", NULL});
}

/* After the kill that follows a backlog, a new home takes its place, and stands by until the lease has run out. */
static bool start(venue_t *venue, const load_t *load)
{
    (void)load;
    if (venue->gentle_count == 0)
        return start_databases(venue) && start_dispatcher(venue);
    return venue_run(venue, (const char *[]){"mv", HOME, "lost", NULL}) && start_dispatcher(venue);
}

static bool probe(role_t *role)
{
    return zjms_peers->probe(role);
}

static void produce(role_t *role)
{
    zjms_peers->produce(role);
}

static void consume(role_t *role)
{
    zjms_peers->consume(role);
}

static bool start_alone(venue_t *venue, const load_t *load)
{
    (void)load;
    char port[16];
    snprintf(port, sizeof port, "%d", venue->ports[0]);
    return start_databases(venue) &&
           venue_run(venue, (const char *[]){server, "sql", port,
                                             "CREATE TABLE log (id bigserial PRIMARY KEY, body bytea)", NULL}) &&
           venue_write(venue, "ready", "\n");
}

static bool is_ready(role_t *role)
{
    (void)role;
    return access("ready", F_OK) == 0;
}

static void expect_success(PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        role_fail("%s", PQresultErrorMessage(result));
    PQclear(result);
}

static void commit_rows(role_t *role)
{
    char store[128];
    snprintf(store, sizeof store, STORE_FORMAT, role->venue->ports[0]);
    PGconn *connection = PQconnectdb(store);
    expect_success(PQprepare(connection, "add", "INSERT INTO log (body) VALUES ($1)", 1, NULL));
    const int size = (int)role->load->body_size, is_binary = 1;
    role->allowed = UINT64_MAX; /* nobody consumes */
    while (role_next(role))
        expect_success(PQexecPrepared(connection, "add", 1, (const char *[]){role->body}, &size, &is_binary, 0));
    PQfinish(connection);
}

const peer_t postgresql_peers[] = {
    {.name = "zjms-postgresql", .syncs = true, .start = start, .probe = probe, .produce = produce, .consume = consume},
    {.name = "postgresql", .syncs = true, .start = start_alone, .probe = is_ready, .produce = commit_rows},
    {0},
};
