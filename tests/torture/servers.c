#include "torture/servers.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "support/files.h"

/* A server's files never outlive it, so it need not sync them. */
#define SETTINGS "fsync=off full_page_writes=off shared_buffers=16MB wal_keep_size=64MB log_checkpoints=off"

static void run_server(const actor_t *actor)
{
    const server_t *self = actor->user;
    char script[3 * PATH_MAX];
    int size = snprintf(script, sizeof script, "folder='%s'; ", self->folder);
    if (self->source_port)
        size += snprintf(script + size, sizeof script - (size_t)size, "postgresql.sh standby \"$folder\" %d && ",
                         self->source_port);
    snprintf(script + size, sizeof script - (size_t)size, "exec postgresql.sh run \"$folder\" %d " SETTINGS,
             self->port);
    run_script(script);
}

/* The last commit waits until the standby has all earlier ones. */
static void start_standby(servers_t *self)
{
    const server_t *primary = &self->servers[self->primary];
    server_t *standby = &self->servers[!self->primary];
    standby->source_port = primary->replication_port;
    standby->actor->absent_until_ms = 0;
    char script[256];
    snprintf(script, sizeof script,
             "postgresql.sh await %d && postgresql.sh synchronous %d &&"
             " postgresql.sh sql %d \"SELECT pg_logical_emit_message(true, '', '')\" >/dev/null",
             standby->port, primary->port, primary->port);
    self->stage->errands_done = 0;
    stage_start_errand(self->stage, &self->stage->hosts[0], script);
}

void servers_open(servers_t *self, stage_t *stage, const char *folder)
{
    *self = (servers_t){.stage = stage};
    /* Started by root, the servers run as another user. */
    if (chmod(folder, 0711) != 0)
        give_up(folder);
    for (server_t *server = self->servers; server < self->servers + SERVERS; server++) {
        snprintf(server->folder, sizeof server->folder, "%.2000s/server-%d", folder, (int)(server - self->servers));
        server->port = reserve_port();
        server->replication_relay = stage_add_relay(stage, &stage->hosts[0], server->port);
        server->replication_port = server->replication_relay->port;
        server->actor = stage_add_actor(stage, (actor_t){.name = "database",
                                                         .host = &stage->hosts[0],
                                                         .run = run_server,
                                                         .user = server,
                                                         .stop_signal = SIGQUIT,
                                                         .absent_until_ms = NEVER});
    }
    stage_run(stage, &stage->hosts[0], "postgresql.sh init '%s'", self->servers[0].folder);
    self->servers[0].actor->absent_until_ms = 0;
    stage_run(stage, &stage->hosts[0], "postgresql.sh await %d", self->servers[0].port);
    start_standby(self);
}

void servers_await_standby(servers_t *self)
{
    while (self->stage->errand && stage_tick(self->stage))
        continue;
    if (self->stage->errands_done == 0)
        stage_fail(self->stage, "the database has got no synchronous standby");
}

void servers_cut_replication(servers_t *self)
{
    stage_keep_away(self->stage, self->servers[self->primary].replication_relay, SIGKILL);
}

void servers_cancel_waits(servers_t *self)
{
    stage_run(self->stage, &self->stage->hosts[0],
              "postgresql.sh sql %d \"SELECT count(pg_cancel_backend(pid)) || ' waits were cancelled'"
              " FROM pg_stat_activity WHERE wait_event = 'SyncRep'\"",
              self->servers[self->primary].port);
}

void servers_fail_over(servers_t *self)
{
    server_t *lost = &self->servers[self->primary];
    stage_keep_away(self->stage, lost->actor, SIGQUIT);
    lost->replication_relay->absent_until_ms = 0;
    files_remove_tree(lost->folder);
    self->primary = !self->primary;
    stage_run(self->stage, &self->stage->hosts[0], "postgresql.sh promote %d", self->servers[self->primary].port);
    start_standby(self);
}
