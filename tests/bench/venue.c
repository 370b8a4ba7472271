#include "bench/venue.h"

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/timing.h"

enum { LOG_TAIL_SIZE = 2000, STATUS_NOT_RUN = 127 };

volatile sig_atomic_t venue_interrupted;

/* A port stays bound, so the kernel gives it to nobody else, but a server with SO_REUSEADDR may listen on it. */
static bool choose_ports(venue_t *self)
{
    bool chosen = true;
    for (int i = 0; i < VENUE_PORTS; i++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        socklen_t size = sizeof address;
        int holder = self->port_holders[self->holder_count++] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        chosen = chosen && setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                 bind(holder, (struct sockaddr *)&address, size) == 0 &&
                 getsockname(holder, (struct sockaddr *)&address, &size) == 0;
        self->ports[i] = ntohs(address.sin_port);
    }
    if (!chosen)
        warn("cannot find free ports on loopback");
    return chosen;
}

bool venue_open(venue_t *self, const char *parent_folder, int variant)
{
    *self = (venue_t){.variant = variant};
    snprintf(self->folder, sizeof self->folder, "%s/zjms-bench-XXXXXX", parent_folder);
    if (mkdtemp(self->folder))
        return choose_ports(self);
    warn("cannot make a folder in %s", parent_folder);
    self->folder[0] = '\0';
    return false;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    if (remove(path) != 0)
        warn("cannot remove %s", path);
    return 0;
}

void venue_close(venue_t *self)
{
    venue_kill_servers(self);
    while (self->gentle_count > 0) {
        pid_t server = self->gentle_servers[--self->gentle_count];
        if (server > 0 && kill(server, self->gentle_signal) == 0)
            waitpid(server, NULL, 0);
    }
    while (self->holder_count > 0)
        close(self->port_holders[--self->holder_count]);
    if (self->folder[0])
        nftw(self->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    self->folder[0] = '\0';
}

static FILE *open_file(const venue_t *self, const char *file, const char *mode)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", self->folder, file);
    return fopen(path, mode);
}

bool venue_write(const venue_t *self, const char *file, const char *format, ...)
{
    FILE *out = open_file(self, file, "we");
    if (out) {
        va_list arguments;
        va_start(arguments, format);
        vfprintf(out, format, arguments);
        va_end(arguments);
    }
    if (out && fclose(out) == 0)
        return true;
    warn("cannot write %s in %s", file, self->folder);
    return false;
}

pid_t venue_fork(const venue_t *self)
{
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        warn("cannot fork");
    else
        setpgid(child, 0); /* on both sides, since either may run first */
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGTTOU, SIG_IGN);
    if (chdir(self->folder) != 0)
        err(EXIT_FAILURE, "cannot enter %s", self->folder);
    return 0;
}

void venue_kill(pid_t child)
{
    if (child <= 0)
        return;
    kill(-child, SIGKILL);
    waitpid(child, NULL, 0);
}

static pid_t spawn(const venue_t *self, const char *const command[])
{
    pid_t child = venue_fork(self);
    if (child != 0)
        return child;
    int log = open(VENUE_LOG_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    for (; command[0][0] != '/' && strchr(command[0], '='); command++)
        putenv((char *)command[0]);
    execvp(command[0], (char *const *)command);
    warn("cannot run %s", command[0]);
    _exit(STATUS_NOT_RUN);
}

bool venue_serve(venue_t *self, const char *const command[])
{
    pid_t server = spawn(self, command);
    if (server > 0)
        self->servers[self->server_count++] = server;
    return server > 0;
}

bool venue_serve_gently(venue_t *self, int stop_signal, const char *const command[])
{
    pid_t server = spawn(self, command);
    self->gentle_signal = stop_signal;
    if (server > 0)
        self->gentle_servers[self->gentle_count++] = server;
    return server > 0;
}

bool venue_run(const venue_t *self, const char *const command[])
{
    int status = 0;
    pid_t child = spawn(self, command);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool reap_one(pid_t *servers, int count)
{
    for (int i = 0; i < count; i++) {
        if (servers[i] > 0 && waitpid(servers[i], NULL, WNOHANG) > 0) {
            servers[i] = 0;
            return true;
        }
    }
    return false;
}

bool venue_has_lost_server(venue_t *self)
{
    return reap_one(self->servers, self->server_count) || reap_one(self->gentle_servers, self->gentle_count);
}

void venue_kill_servers(venue_t *self)
{
    while (self->server_count > 0)
        venue_kill(self->servers[--self->server_count]);
}

void venue_print_log(const venue_t *self)
{
    char tail[LOG_TAIL_SIZE];
    FILE *log = open_file(self, VENUE_LOG_FILE, "re");
    if (!log)
        return;
    fseek(log, -LOG_TAIL_SIZE, SEEK_END); /* which stays at the start of a shorter one */
    fwrite(tail, 1, fread(tail, 1, sizeof tail, log), stderr);
    fclose(log);
}

double venue_server_mib(const venue_t *self, const char *field)
{
    char line[256];
    double mib = NAN;
    snprintf(line, sizeof line, "/proc/%d/status", (int)self->servers[self->server_count - 1]);
    FILE *status = fopen(line, "re");
    if (!status)
        return mib;
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, field, strlen(field)) == 0)
            mib = strtod(line + strlen(field) + 1, NULL) / 1024;
    }
    fclose(status);
    return mib;
}

int64_t venue_server_cpu_ns(const venue_t *self)
{
    clockid_t clock;
    return clock_getcpuclockid(self->servers[self->server_count - 1], &clock) == 0 ? clock_ns(clock) : 0;
}
