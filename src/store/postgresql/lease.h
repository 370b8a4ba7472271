/*
 * Decides which of a host's dispatchers is active. The lease is a row that expires on the database's clock. A thread
 * with its own connection renews it, or waits as a standby and takes it once it has expired. The holder counts its time
 * from before each renewal, and so stops a little earlier than another can start.
 *
 * A *term* runs from taking the lease to losing it. A lost term never resumes. Any thread may call these.
 */
#ifndef STORE_POSTGRESQL_LEASE_H
#define STORE_POSTGRESQL_LEASE_H

#include "base/error.h"
#include "base/slice.h"
#include "base/uid.h"

enum { LEASE_DISPATCHER_SIZE = 320, LEASE_STANDBYS_SIZE = 1024 };

typedef struct lease lease_t;

/* The texts are copied. */
typedef struct {
    const char *conninfo;
    const char *host;
    /* Names a home during one boot. Only one dispatcher runs there, so its lease need not be waited for. */
    const char *home;
    const char *dispatcher; /* how operators see this one */
    const char *client_url; /* where it listens for clients when it is active, or empty */
    const char *membership; /* its group and key in words, which must be those of the host's other dispatchers */
    uid128_t served;        /* the identity of the store that the home last served, or none */
    int64_t timeout_ms;
    /* Optional: hears each new deadline before it counts, on any thread, and may refuse it. */
    bool (*announce)(void *user, int64_t deadline_ms);
    void *user;
    bool may_add_host; /* false if the database must know the host already */
    int wake_fd;       /* an eventfd, signalled when the lease is taken or lost, or the report changes */
} lease_config_t;

typedef struct {
    char store[256];                        /* the database, with no password */
    char active[LEASE_DISPATCHER_SIZE];     /* empty if there is none, or it is unknown */
    char standbys[LEASE_STANDBYS_SIZE];     /* with ", " between them */
    char standby_urls[LEASE_STANDBYS_SIZE]; /* their client_url, in the same way */
    uint32_t standby_count;
    bool has_synchronous_standby;
    char problem[ERROR_DETAIL_SIZE]; /* why the database cannot be used, or empty */
} lease_report_t;

/* Only a program of the tests clears this, to show that the torture run fails without fencing. */
extern bool lease_fences;

/* Try once to take the lease, and go on in the background. A database that is away is no failure; a refusal is. */
zjms_err_t lease_new(const lease_config_t *config, lease_t **self_p);
/* Hands the lease over. The store must be closed first. Accepts NULL. */
void lease_destroy(lease_t **self_p);

/* Returns whether it is held. If so, no other term begins until lease_stand_by. */
bool lease_begin_term(lease_t *self);
/* It costs one look at the clock. */
bool lease_is_held(lease_t *self);
/* When the term ends unless it is renewed, on the boot clock. */
int64_t lease_deadline(const lease_t *self);
/* The same for all dispatchers of this host in this database, until a restore replaces the host. It is never 0. */
uint64_t lease_id(lease_t *self);
/* Once the store of this term is closed: whether the last thing that it asked of the database failed. */
bool lease_has_failed_session(const lease_t *self);
/* Nothing of the last term is left, so another may begin. If it had not ended yet, the standbys get the first turn. */
void lease_stand_by(lease_t *self);
lease_report_t lease_report(lease_t *self);
/* It rises whenever the report changes. */
uint64_t lease_report_version(const lease_t *self);

#endif
