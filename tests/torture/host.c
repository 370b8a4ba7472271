#include "torture/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "support/relay.h"
#include "support/sandbox.h"

const char host_user_script[] =
    "set -e; cd \"$ZJMS_HOME/..\"; zjms-admin user add worker --out client.conf\n"
    "for right in send receive; do for kind in queue topic; do zjms-admin user grant worker $right \"$kind:>\"; done; "
    "done\n"
    "printf 'send_timeout = 2s\\nconnect_timeout = 2s\\ntopic.quotes.on_slow = drop\\n' >>client.conf";

void give_up(const char *what)
{
    perror(what);
    exit(1);
}

int reserve_port(void)
{
    int port;
    if (port_reserve(&port) < 0)
        give_up("a port on loopback");
    return port;
}

static void write_settings(const host_t *self, const host_t *hosts, int count)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/zjms.conf", self->home);
    FILE *file = fopen(path, "we");
    if (!file)
        give_up(path);
    fprintf(file, HOST_SETTINGS "host = %s\n", self->label);
    if (count > 1)
        fprintf(file,
                "key_file = ../key\nlisten = tcp://127.0.0.1:%d\nadvertise = tcp://127.0.0.1:%d\n"
                "peers = tcp://127.0.0.1:%d\n",
                self->port, self->relay_port, hosts[(self - hosts + 1) % count].relay_port);
    if (self->client_port)
        fprintf(file,
                "client_listen = tcp://127.0.0.1:%d\nclient_advertise = tcp://127.0.0.1:%d\nheartbeat_timeout = %dms\n",
                self->client_port, self->client_relay_port, HEARTBEAT_TIMEOUT_MS);
    if (fclose(file) != 0)
        give_up(path);
}

void hosts_make(host_t *hosts, int count, const char *folder, bool is_network)
{
    for (host_t *host = hosts; host < hosts + count; host++) {
        snprintf(host->label, sizeof host->label, "host-%c", 'a' + (int)(host - hosts));
        snprintf(host->home, sizeof host->home, "%.2000s/%s", folder, host->label);
        if (mkdir(host->home, 0700) != 0 || !(host->faults = faults_new(host->home)))
            give_up(host->home);
        if (count > 1 &&
            ((host->port_fd = port_reserve(&host->port)) < 0 || (host->relay_fd = port_reserve(&host->relay_port)) < 0))
            give_up("a port on loopback");
        if (is_network && ((host->client_port_fd = port_reserve(&host->client_port)) < 0 ||
                           (host->client_relay_fd = port_reserve(&host->client_relay_port)) < 0))
            give_up("a port on loopback");
    }
    for (int i = 0; i < count; i++)
        write_settings(&hosts[i], hosts, count);
}

void host_close(host_t *self)
{
    faults_destroy(&self->faults);
    if (self->port) {
        close(self->port_fd);
        close(self->relay_fd);
    }
    if (self->client_port) {
        close(self->client_port_fd);
        close(self->client_relay_fd);
    }
}

void run_script(const char *script)
{
    buffer_t command = {0};
    buffer_printf(&command, "PATH=$0/bin:$1/examples:$PATH; %s", script);
    execlp("bash", "bash", "-c", command.data, build_tree, source_tree, (char *)NULL);
    perror("bash");
    _exit(127);
}

void host_run_dispatcher(const host_t *self)
{
    buffer_t script = {0};
    buffer_printf(&script, "%s exec zjms-dispatcher", faults_variables(self->faults));
    run_script(script.data);
}

void host_run_relay(const host_t *self)
{
    relay_run(self->relay_port, self->port);
    perror("relay");
    _exit(1);
}

void host_run_client_relay(const host_t *self)
{
    relay_run(self->client_relay_port, self->client_port);
    perror("relay");
    _exit(1);
}

void host_become_client(const host_t *self, const host_t *hosts, int count)
{
    buffer_t url = {0}, path = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&url, "%stcp://127.0.0.1:%d", i ? ", " : "", hosts[(self - hosts + i) % count].client_relay_port);
    buffer_printf(&path, "%s/../client.conf", self->home);
    setenv("ZJMS_URL", url.data, 1);
    setenv("ZJMS_CONFIG", path.data, 1);
    unsetenv("ZJMS_HOME");
    buffer_free(&url);
    buffer_free(&path);
}
