/*
 * Receives from a live topic. It has a bound XSUB socket, a registry record and a bounded buffer. The buffer gives out
 * messages by priority, once they are due and unless they have expired. Redelivery is up to the caller.
 */
#ifndef LINK_SUB_SUBSCRIBER_H
#define LINK_SUB_SUBSCRIBER_H

#include "base/config/settings.h"
#include "link/io/reactor.h"
#include "link/sub/inbox.h"
#include "link/sub/late_hosts.h"
#include "link/sub/snapshot.h"
#include "message/message.h"
#include "registry/home.h"
#include "wire/clock_gauge.h"

typedef struct subscriber subscriber_t;

enum { SUBSCRIBER_REVIEW_MS = 500 };

/* Takes what arrives in place of the buffer. The batch is valid only during the call. */
typedef struct {
    void (*on_batch)(void *user, const batch_t *batch, int64_t published_ms);
    void (*on_gap)(void *user, gap_t gap);
} subscriber_sink_t;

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
    const subscriber_sink_t *sink;                     /* or NULL */
    void (*on_release)(void *user, uint64_t released); /* only for subscriber_new_relayed; it returns credit */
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
/* The gap between the message last taken and the next, which may not have come yet. */
gap_t subscriber_next_gap(subscriber_t *self);
/* Whether that gap is there, and no message has come that would report it. */
bool subscriber_has_trailing_gap(subscriber_t *self);
/* A number that grows whenever a gap is found or gets larger. */
uint64_t subscriber_gap_total(const subscriber_t *self);
/*
 * Look for the gaps that show only in the home: those of a publisher that never connected, and of a late host. Nothing
 * announces them, so the owner calls this every SUBSCRIBER_REVIEW_MS, with one timer for all of its subscribers.
 */
void subscriber_review(subscriber_t *self);
/* For reactor_wait and reactor_read. */
reactor_socket_t *subscriber_socket(subscriber_t *self);
/* See uplink_add_watchers. */
void subscriber_add_watchers(subscriber_t *self, int change);

/* These are for a subscriber with a sink, through which a dispatcher serves its network clients. */
void subscriber_withhold_credit(subscriber_t *self, bool withholds);
/* Keep the publishers that are waiting for credit from taking it for stalled. */
void subscriber_report_progress(subscriber_t *self, int64_t now_ms);
/* Like subscriber_set_late_hosts, but it may be called again. */
void subscriber_add_late_hosts(subscriber_t *self, late_hosts_t hosts);
void subscriber_count_received(subscriber_t *self, uint64_t count);
void subscriber_count_relayed(subscriber_t *self, uint64_t subscribers);

/* These are for a network client. Of `config`, only on_slow, the stall timeout and the callbacks are read. */
zjms_err_t subscriber_new_relayed(reactor_t *reactor, const subscriber_config_t *config, slice_t key_rules,
                                  subscriber_t **self_p);
/* Take a gap and then a TOPIC_DATA frame, either of which may be empty. `clock` converts the dispatcher's times. */
void subscriber_take_relayed(subscriber_t *self, gap_t gap, slice_t frame, const clock_gauge_t *clock);
/* The link has broken. That is a gap of unknown size, and credit is counted from 0 again. */
void subscriber_lose_relay(subscriber_t *self);

#endif
