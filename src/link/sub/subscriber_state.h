/*
 * What the subscriber's own files share.
 *
 * Each publisher has a window of credit, which bounds what it can put in the buffer. Publishers that come and go could
 * add windows without end, so past SUBSCRIBER_LIMIT their closing is slowed, and once the application has taken
 * nothing for the stall timeout, what arrives is counted as missed.
 */
#ifndef LINK_SUB_SUBSCRIBER_STATE_H
#define LINK_SUB_SUBSCRIBER_STATE_H

#include "link/io/socket.h"
#include "link/os/clock_gauge.h"
#include "link/sub/inbox.h"
#include "link/sub/subscriber.h"
#include "registry/subscriber.h"

enum {
    SUBSCRIBER_WINDOW = 4 << 20,
    SUBSCRIBER_LIMIT = 32 << 20,
    /* Delayed messages up to this cost use no credit, so that they do not hold up the others. */
    SUBSCRIBER_DELAYED_LIMIT = 64 << 20,
};

/* One link, at the subscriber's end. */
typedef struct {
    list_t in_subscriber; /* in the subscriber until its publisher has left */
    uid128_t publisher;
    uint64_t number; /* of the link */
    bool is_remote;
    clock_gauge_t clock;
    int fd;            /* of its connection, to recognise the disconnection */
    uint64_t position; /* expected next */
    uint64_t received; /* this and the next two are costs */
    uint64_t released;
    uint64_t reported;
    size_t bundles; /* in the inbox; it is freed when it has left and they are gone */

    bool has_ended;
    bool is_disconnected;
    int64_t disconnected_ms;
    uint64_t absent_since; /* the inbox's count of arrivals when it became absent */
    topic_ask_t owed;      /* an answer that is being held back */
    int64_t owed_since_ms;
} publisher_link_t;

struct subscriber {
    reactor_t *reactor;
    const home_t *home;
    uid128_t id;
    zjms_on_slow_t on_slow;
    int64_t stall_timeout_ms;
    void (*on_ready)(void *user);
    void *user;
    reactor_socket_t *socket;
    subscriber_file_t *file;
    subscriber_counters_t *counters; /* in that file */
    buffer_t head;

    inbox_t inbox;
    uint64_t trailing_unknowns; /* the gaps of unknown size in the inbox's last gap */
    bundle_t *last_taken;       /* holds the block of the message last taken */
    uint64_t charged_cost;      /* of the bundles that use credit */
    uint64_t uncharged_cost;    /* of the others */
    int64_t over_since_ms;      /* when the buffer was first found past its limit with `over_received` taken; else 0 */
    uint64_t over_received;
    reactor_timer_t due;

    list_t links;
    list_t absent; /* remote ones that have left, oldest first: they may only have been cut off */
    size_t absent_count;
    uint64_t end_records_generation;
    late_hosts_t late_hosts;
    uint64_t end_records_taken; /* of those that its counters have counted */
    bool is_credit_low;         /* some publisher may be short of credit */
    int64_t reported_ms;
    reactor_timer_t progress;
    reactor_timer_t upkeep;
};

/* The subscriber is the only writer, so this needs no locked instruction. */
static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

/* Put the runs of a frame in the inbox, or count them as missed. */
void subscriber_store(subscriber_t *self, publisher_link_t *link, scan_t batches, zmq_msg_t *frame);
void subscriber_note_gap(subscriber_t *self, gap_t gap);
/* A publisher that was thought dead is back, and no message has arrived since. */
void subscriber_withdraw_unknown_gap(subscriber_t *self);
/* The buffer is past its limit, and the application has taken nothing for the stall timeout. */
bool subscriber_is_stalled(subscriber_t *self);

zjms_err_t publisher_links_init(subscriber_t *self);
/* Tell the publishers that it has ended. The inbox must be empty. */
void publisher_links_free(subscriber_t *self);
/* Ask the publishers on other hosts for a mark, now and on each new connection. */
void publisher_links_greet(subscriber_t *self);
void publisher_links_on_frame(void *subscriber, zmq_msg_t *frame);
void publisher_links_on_disconnection(subscriber_t *self, int fd);
/* The application took something while `is_credit_low`. */
void publisher_links_note_progress(subscriber_t *self);

void publisher_links_count(subscriber_t *self);
publisher_link_t *publisher_link_find(subscriber_t *self, uid128_t publisher);
/* NULL without memory. */
publisher_link_t *publisher_link_add(subscriber_t *self, const topic_head_t *mark);
/* What lies before `position` and has not come is a gap. */
void publisher_link_skip_to(subscriber_t *self, publisher_link_t *link, uint64_t position);
void publisher_link_set_ended(subscriber_t *self, publisher_link_t *link);
/* It is freed once its last bundle has gone. */
void publisher_link_forget(publisher_link_t *link);
void publisher_link_send_credit(subscriber_t *self, publisher_link_t *link);
/* One of its bundles has left the inbox. */
void publisher_link_drop_bundle(publisher_link_t *link);

/* Learn from the home what publishers could not say on their links. It costs a few loads when there is nothing. */
void publisher_links_read_home(subscriber_t *self);
/* Look at one that is disconnected. The upkeep timer runs until it is known how it left. */
void publisher_link_settle_departure(subscriber_t *self, publisher_link_t *link, int64_t now_ms);

static inline void publisher_link_release(subscriber_t *self, publisher_link_t *link, uint64_t cost)
{
    link->released += cost;
    if (link->released - link->reported >= SUBSCRIBER_WINDOW / 4)
        publisher_link_send_credit(self, link);
}

#endif
