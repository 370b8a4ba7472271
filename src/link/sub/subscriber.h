/*
 * Receives from a live topic. It has a bound XSUB socket, a registry record and a bounded buffer. The buffer gives out
 * messages by priority, once they are due and unless they have expired. Redelivery is up to the caller.
 */
#ifndef LINK_SUB_SUBSCRIBER_H
#define LINK_SUB_SUBSCRIBER_H

#include "base/config/settings.h"
#include "link/io/reactor.h"
#include "link/sub/late_hosts.h"
#include "link/sub/snapshot.h"
#include "message/message.h"
#include "registry/home.h"
#include "wire/batch.h"

typedef struct subscriber subscriber_t;

typedef struct {
    uid128_t connection;   /* must hold its lock in the home */
    const char *client_id; /* or NULL */
    slice_t topic;         /* canonical; may have wildcards */
    slice_t selector;      /* checked here, run by publishers; may be absent */
    bool no_local;
    zjms_on_slow_t on_slow;
    int64_t stall_timeout_ms;
    const settings_t *settings; /* with `listen`, other hosts can publish to it too; may be NULL */
    /* Called when a message or a gap may have become ready. It may not destroy the subscriber. */
    void (*on_ready)(void *user);
    void *user;
} subscriber_config_t;

/* Whatever is published after this returns will arrive. */
zjms_err_t subscriber_new(reactor_t *reactor, const home_t *home, const subscriber_config_t *config,
                          subscriber_t **self_p);
/* Each of these hosts causes a gap of unknown size when it learns of the subscriber. It takes ownership of `hosts`. */
void subscriber_set_late_hosts(subscriber_t *self, late_hosts_t hosts);
/*
 * Deliver the snapshot's values first, and drop the live messages that they cover. Call it at most once, before any
 * message is taken. It takes ownership of the snapshot.
 */
void subscriber_start_with(subscriber_t *self, snapshot_t *snapshot);
/* Threads may still be waiting on its socket. */
void subscriber_destroy(subscriber_t **self_p);

/*
 * Take the next message from the buffer; false when none is ready. It makes no system call, except to return credit.
 * `delivery_count` is 1 and `acknowledger` NULL. `block` is valid until the subscriber is next used or the mutex is
 * released.
 */
bool subscriber_take(subscriber_t *self, arrival_t *arrival);
/* Whether subscriber_take would give one. */
bool subscriber_is_ready(subscriber_t *self);
/*
 * Returns how many messages were missed in all the gaps known so far, including gaps after the last message.
 * `unknown_gaps` gets the number of gaps of unknown size, and may be NULL.
 */
uint64_t subscriber_missed(subscriber_t *self, uint64_t *unknown_gaps);
/* For reactor_wait and reactor_read. */
reactor_socket_t *subscriber_socket(subscriber_t *self);
/* See uplink_add_watchers. */
void subscriber_add_watchers(subscriber_t *self, int change);

#endif
