/* One host of a run: a home with faults of its own and, in a group, a relay on loopback in front of its port. */
#ifndef TORTURE_HOST_H
#define TORTURE_HOST_H

#include <limits.h>

#include "support/faults.h"

enum { MOST_HOSTS = 3, HEARTBEAT_TIMEOUT_MS = 1500 };

/* Little memory, so that backlogs go to the disk and come back from it. */
#define HOST_SETTINGS                                                                     \
    "max_deliveries = none\nmax_memory = 8MiB\nsend_timeout = 2s\nconnect_timeout = 2s\n" \
    "topic.quotes.last_value_key = key\ntopic.quotes.on_slow = drop\n"

typedef struct {
    char label[16];
    char home[PATH_MAX / 2];
    faults_t *faults;
    int port; /* 0 for a host that is alone */
    int port_fd;
    int relay_port;
    int relay_fd;
    int client_port; /* 0 unless the workers are network clients, which dial a relay in front of it */
    int client_port_fd;
    int client_relay_port;
    int client_relay_fd;
    int64_t full_until_ms; /* or 0 while its disk has room */
    bool syncs_may_fail;   /* since its dispatcher started, which therefore may refuse to */
    bool is_on_postgresql;
} host_t;

/* Make the homes inside `folder`, or exit. Several form a group whose key is to be made at `folder`/key. */
void hosts_make(host_t *hosts, int count, const char *folder, bool is_network);
void host_close(host_t *self);
/* The dispatcher's and the relay's lives, in a forked process. */
_Noreturn void host_run_dispatcher(const host_t *self);
_Noreturn void host_run_relay(const host_t *self);
_Noreturn void host_run_client_relay(const host_t *self);
/* A script for the first host that makes the workers' user, and the settings file that they share. */
extern const char host_user_script[];
/* Make this process a network client with no home. Its url has all the hosts, and this one first. */
void host_become_client(const host_t *self, const host_t *hosts, int count);
/* Become a shell script that finds this build's tools. */
_Noreturn void run_script(const char *script);
/* It stays reserved until the run ends. */
int reserve_port(void);
_Noreturn void give_up(const char *what);

#endif
