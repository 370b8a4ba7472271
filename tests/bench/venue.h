/* Where one peer runs one workload: a scratch folder, loopback ports and the servers started there. */
#ifndef BENCH_VENUE_H
#define BENCH_VENUE_H

#include <limits.h>
#include <signal.h>
#include <sys/types.h>

#include "bench/load.h"

#define VENUE_LOG_FILE "server.log"

enum { VENUE_PORTS = 3, VENUE_SERVERS = 2 };

/* Every process of a venue has `folder` as its working directory. */
typedef struct {
    char folder[PATH_MAX];
    int ports[VENUE_PORTS];
    int port_holders[VENUE_PORTS];
    int holder_count;
    int variant; /* the peer's */
    pid_t servers[VENUE_SERVERS];
    int server_count;
    pid_t gentle_servers[VENUE_SERVERS]; /* which outlast a kill of the others */
    int gentle_count;
    int gentle_signal;
} venue_t;

/* Set by SIGINT or SIGTERM, after which every wait fails. */
extern volatile sig_atomic_t venue_interrupted;

/* These say on stderr why they fail. */
bool venue_open(venue_t *self, const char *parent_folder, int variant);
void venue_close(venue_t *self);
bool venue_write(const venue_t *self, const char *file, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* As fork. The child leads a process group, so that its own children end with it, and it dies with the benchmark. */
pid_t venue_fork(const venue_t *self);
void venue_kill(pid_t child);

/* Start a program from PATH, with its output in the venue's log. Leading NAME=VALUE words are its environment. */
bool venue_serve(venue_t *self, const char *const command[]);
/* For one that must be ended with `stop_signal`, since SIGKILL would leave its children or shared memory behind. */
bool venue_serve_gently(venue_t *self, int stop_signal, const char *const command[]);
/* Run a program, and wait for it to end. Says nothing if it fails. */
bool venue_run(const venue_t *self, const char *const command[]);
/* Reap a server that has ended by itself, if there is one. */
bool venue_has_lost_server(venue_t *self);
void venue_kill_servers(venue_t *self);
void venue_print_log(const venue_t *self);

/* A field of /proc/PID/status such as "VmRSS", for the server that was started last. */
double venue_server_mib(const venue_t *self, const char *field);
int64_t venue_server_cpu_ns(const venue_t *self);

#endif
