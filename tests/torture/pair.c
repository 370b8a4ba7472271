#include "torture/pair.h"

#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "support/files.h"

/* A loaded machine may miss a short lease or a connection's timeout, which setting up and checking would not survive.
 */
enum { STEADY_LEASE_MS = 120000 };
#define STEADY_OPTIONS "?connect_timeout=50"

/* Each kind of sender and reader is left on another host too. */
static const char *const network_clients[] = {"job-sender",  "order-pipeliner", "event-committer", "first-mover",
                                              "fill-reader", "audit-reader",    "event-listener",  "quoter"};

bool machine_is_active(const machine_t *self)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(self->host.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_listening = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return is_listening;
}

static void write_settings(const machine_t *self)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/zjms.conf", self->host.home);
    FILE *file = fopen(path, "we");
    if (!file || fputs(self->settings.data, file) < 0 || fclose(file) != 0)
        give_up(path);
}

void machine_replace_home(const machine_t *self)
{
    files_remove_tree(self->host.home);
    if (mkdir(self->host.home, 0700) != 0)
        give_up(self->host.home);
    write_settings(self);
}

static void run_dispatcher(const actor_t *actor)
{
    const pair_t *pair = actor->user;
    run_script(pair->fences ? "exec zjms-dispatcher" : "exec \"$0/tests/support/unfenced-dispatcher\"");
}

static void add_processes(pair_t *self, machine_t *machine)
{
    stage_t *stage = self->stage;
    host_t *host = &machine->host;
    machine->client_port = reserve_port();
    for (int i = 0; i < SERVERS; i++)
        machine->database_relays[i] = stage_add_relay(stage, host, self->servers.servers[i].port);
    machine->dispatcher = stage_add_actor(
        stage,
        (actor_t){.name = "dispatcher", .host = host, .run = run_dispatcher, .user = self, .absent_until_ms = NEVER});
}

static void make_settings(const pair_t *self, machine_t *machine, bool is_steady)
{
    const host_t *hosts = self->stage->hosts;
    buffer_clear(&machine->settings);
    buffer_printf(&machine->settings,
                  HOST_SETTINGS
                  "host = %s\nkey_file = ../key\nlisten = tcp://127.0.0.1:%d\n"
                  "advertise = tcp://127.0.0.1:%d\npeers = tcp://127.0.0.1:%d, tcp://127.0.0.1:%d\n"
                  "client_listen = tcp://127.0.0.1:%d\n"
                  "store = postgresql://zjms@127.0.0.1:%d,127.0.0.1:%d/postgres%s\nlease_timeout = %dms\n",
                  machine->host.label, machine->host.port, machine->host.relay_port, hosts[SENDERS_HOST].relay_port,
                  hosts[READERS_HOST].relay_port, machine->client_port, machine->database_relays[0]->port,
                  machine->database_relays[1]->port, is_steady ? STEADY_OPTIONS : "",
                  is_steady ? STEADY_LEASE_MS : self->lease_ms);
}

static void make_machines(pair_t *self, const char *folder)
{
    machine_t *first = &self->machines[0], *second = &self->machines[1];
    first->host = second->host = self->stage->hosts[MIDDLE_HOST];
    first->peer_relay = stage_actor_of(self->stage, &self->stage->hosts[MIDDLE_HOST], ACTOR_RELAY);
    snprintf(second->host.home, sizeof second->host.home, "%.2000s/%.16s2", folder, first->host.label);
    second->host.port = reserve_port();
    second->peer_relay = stage_add_relay(self->stage, &second->host, second->host.port);
    second->host.relay_port = second->peer_relay->port;
    for (machine_t *machine = first; machine <= second; machine++) {
        add_processes(self, machine);
        make_settings(self, machine, false);
    }
    machine_replace_home(second);
}

static void move_into_database(pair_t *self)
{
    stage_t *stage = self->stage;
    host_t *host = &stage->hosts[MIDDLE_HOST];
    stage_keep_away(stage, stage_actor_of(stage, host, ACTOR_DISPATCHER), SIGTERM);
    stage_run(stage, host, "zjms-admin store backup \"$ZJMS_HOME.zjms\"");
    make_settings(self, &self->machines[0], true);
    write_settings(&self->machines[0]);
    stage_run(stage, host, "zjms-admin store restore \"$ZJMS_HOME.zjms\"");
    host->is_on_postgresql = true;
    stage_let_run(self->machines[0].dispatcher);
    while (!machine_is_active(&self->machines[0]) && stage_tick(stage))
        continue;
}

static void prepare_for_workers(pair_t *self)
{
    stage_t *stage = self->stage;
    const host_t *host = &stage->hosts[MIDDLE_HOST];
    stage_run(stage, host,
              "%s\n"
              "sed -i 's|^url.*|url = tcp://127.0.0.1:%d, tcp://127.0.0.1:%d|' client.conf\n"
              "for queue in jobs orders fills tasks; do zjms-admin queue create $queue --owner %s; done",
              host_user_script, self->machines[0].client_port, self->machines[1].client_port, host->label);
    for (int role = 0; role < ROLES; role++) {
        for (size_t i = 0; i < COUNT_OF(network_clients); i++) {
            if (strcmp(roles[role].name, network_clients[i]) == 0) {
                stage->actors[role].config = self->client_settings;
                stage->actors[role].host = &stage->hosts[MIDDLE_HOST];
                stage->board->diaries[role].is_network_client = true;
            }
        }
    }
}

void pair_open(pair_t *self, stage_t *stage, const char *folder, int lease_ms, bool fences)
{
    *self = (pair_t){.stage = stage, .lease_ms = lease_ms, .fences = fences};
    snprintf(self->client_settings, sizeof self->client_settings, "%.2000s/client.conf", folder);
    for (int role = 0; role < ROLES; role++)
        stage->actors[role].absent_until_ms = NEVER;
    servers_open(&self->servers, stage, folder);
    make_machines(self, folder);
    servers_await_standby(&self->servers);
    move_into_database(self);
    prepare_for_workers(self);
    make_settings(self, &self->machines[0], false);
    write_settings(&self->machines[0]);
    stage_end_actor(stage, self->machines[0].dispatcher, SIGTERM);
    stage_let_run(self->machines[1].dispatcher);
    for (int role = 0; role < ROLES; role++)
        stage->actors[role].absent_until_ms = 0;
}

void pair_check(pair_t *self)
{
    stage_t *stage = self->stage;
    servers_await_standby(&self->servers);
    make_settings(self, &self->machines[0], true);
    write_settings(&self->machines[0]);
    stage_run(stage, &self->machines[0].host, "zjms-admin store check");
    for (int i = 0; i < MACHINES && *stage->failure; i++)
        stage_log_state(stage, &self->machines[i].host);
}

void pair_close(pair_t *self)
{
    for (int i = 0; i < MACHINES; i++)
        buffer_free(&self->machines[i].settings);
}
