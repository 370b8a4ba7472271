/*
 * The subscriber's private state.
 *
 * Each publisher has a window of credit, which bounds what it can put in the buffer. Publishers that come and go could
 * add windows without end, so past SUBSCRIBER_LIMIT their closing is slowed, and once the application has taken nothing
 * for the stall timeout, what arrives is counted as missed.
 *
 * A subscriber that drops or conflates returns the credit on arrival, and makes room by dropping its oldest messages.
 */
#ifndef LINK_SUB_SUBSCRIBER_STATE_H
#define LINK_SUB_SUBSCRIBER_STATE_H

#include "base/containers/key_table.h"
#include "link/io/frame_keeper.h"
#include "link/io/socket.h"
#include "link/shm/frame_pool.h"
#include "link/shm/offer.h"
#include "link/sub/inbox.h"
#include "link/sub/subscriber.h"
#include "registry/key_rules.h"
#include "registry/subscriber.h"
#include "wire/clock_gauge.h"

enum {
    SUBSCRIBER_WINDOW = 4 << 20,
    SUBSCRIBER_LIMIT = 32 << 20,
    /* Delayed messages up to this cost use no credit, so that they do not hold up the others. */
    SUBSCRIBER_DELAYED_LIMIT = 64 << 20,
};

typedef enum {
    LAG_NONE,
    LAG_CATCHING_UP, /* delivery waits for the publisher's newest messages */
    LAG_LASTING,     /* that wait was in vain, so there is no other until a fresh frame has come */
} lag_t;

/* A subscriber's link to one publisher. */
typedef struct {
    list_t in_subscriber; /* in `links` or `absent` */
    subscriber_t *subscriber;
    ring_input_t *ring; /* or NULL */
    uid128_t publisher;
    uint64_t number; /* of the link */
    bool is_remote;
    clock_gauge_t clock;
    int fd;            /* of its connection, to recognise the disconnection */
    uint64_t position; /* expected next */
    uint64_t received; /* this and the next two are totals of topic_cost */
    uint64_t released;
    uint64_t reported;
    size_t entry_count; /* its batches in the inbox; it is not freed before they are */

    pool_view_t *pool; /* or NULL */
    bool owes_copied;

    lag_t lag;
    bool has_ended;
    bool is_disconnected;
    int64_t disconnected_ms;
    uint64_t absent_since; /* the inbox's count of arrivals when it became absent */
    topic_ask_t owed;      /* an answer that is being delayed */
    int64_t owed_since_ms;
} publisher_link_t;

struct subscriber {
    reactor_t *reactor;
    const home_t *home; /* NULL in a network client */
    uid128_t id;
    zjms_on_slow_t on_slow;
    int64_t stall_timeout_ms;
    void (*on_ready)(void *user);
    const subscriber_sink_t *sink;
    bool withholds_credit; /* what the sink takes meanwhile is in `charged_cost` */
    void (*on_release)(void *user, uint64_t released);
    void *user;
    reactor_socket_t *socket;
    offer_port_t *offers; /* NULL if it takes no shared memory */
    subscriber_file_t *file;
    subscriber_counters_t *counters; /* in that file */
    buffer_t head;

    inbox_t inbox;
    uint64_t trailing_unknowns; /* the gaps of unknown size in the inbox's last gap */
    inbox_entry_t *last_taken;  /* holds the block of the message last taken */
    uint64_t charged_cost;      /* of the buffered batches that use credit */
    uint64_t uncharged_cost;    /* of the delayed batches that use none */
    uint64_t droppable_cost;
    int64_t over_since_ms; /* since when it has been over the limit with no receive; else 0 */
    uint64_t over_received;
    reactor_timer_t due;
    snapshot_t *snapshot; /* or NULL */
    struct {
        key_rules_t rules;
        key_table_t keys; /* of the messages in the inbox */
        buffer_t key;     /* scratch */
    } conflation;
    struct {
        bool is_waiting; /* nothing is delivered meanwhile */
        int64_t deadline_ms;
        reactor_timer_t timer;
    } catch_up;
    struct {
        frame_keeper_t keeper;
        reactor_timer_t report;
        uint64_t count;
    } copies;               /* of frames in its publishers' pools */
    bool polls_end_records; /* one from another host may bring messages, and nothing announces it */

    list_t links;
    list_t absent; /* remote links that have disconnected and may return, oldest first */
    size_t absent_count;
    uint64_t end_records_generation;
    late_hosts_t late_hosts;
    uint64_t end_records_taken; /* the value of counters->end_records when they were last read */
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

/* NULL without memory. */
subscriber_t *subscriber_alloc(reactor_t *reactor, const home_t *home, const subscriber_config_t *config);
/* Give the batches of a frame to the sink. */
void subscriber_pass_on(subscriber_t *self, publisher_link_t *link, int64_t clock_ms, scan_t batches);
/* Put the batches of a frame in the inbox, or count them as missed. With a NULL `frame`, they are copied. */
void subscriber_store(subscriber_t *self, publisher_link_t *link, int64_t clock_ms, scan_t batches, zmq_msg_t *frame);
/* Remove and free an entry that is ready. */
void subscriber_drop_entry(subscriber_t *self, inbox_entry_t *entry, bool is_missed);
/* Make ready the delayed batches that are due, and return whether there were any. */
bool subscriber_release_due(subscriber_t *self);
void subscriber_note_gap(subscriber_t *self, gap_t gap);
/* Call it when a publisher that was presumed dead is back, and no message has arrived since. */
void subscriber_withdraw_unknown_gap(subscriber_t *self);
/* Whether the buffer is over its limit, and the application has taken nothing for the stall timeout. */
bool subscriber_is_stalled(subscriber_t *self);

/* Call it for a new entry of one message. Of it and any other with the same key, only the newer stays. */
void conflation_note_entry(subscriber_t *self, inbox_entry_t *entry);
/* Call it when an entry that has a key leaves the inbox. */
void conflation_forget(subscriber_t *self, inbox_entry_t *entry);
void conflation_free(subscriber_t *self);

/* Call it for each frame of messages, unless on_slow is block. */
void catch_up_note_frame(subscriber_t *self, publisher_link_t *link, int64_t published_ms);
/* The publisher has dropped messages. If the link is catching up, those from before the gap are dropped too. */
void catch_up_note_gap(subscriber_t *self, const publisher_link_t *link);
/* Call it when the publisher has nothing newer. */
void catch_up_end(subscriber_t *self, publisher_link_t *link);

zjms_err_t publisher_links_init(subscriber_t *self);
/* Tell the publishers that the subscriber has closed. The inbox must be empty. */
void publisher_links_free(subscriber_t *self);
/* Ask the publishers on other hosts for a mark, now and on each new connection. */
void publisher_links_greet(subscriber_t *self);
void publisher_links_send_head(subscriber_t *self, const topic_head_t *head);
void publisher_links_on_frame(void *subscriber, zmq_msg_t *frame);
void publisher_links_on_disconnection(subscriber_t *self, int fd);
/* Call it when the application takes a message while `is_credit_low`. */
void publisher_links_note_progress(subscriber_t *self);

void publisher_links_count(subscriber_t *self);
publisher_link_t *publisher_link_find(subscriber_t *self, uid128_t publisher);
/* NULL without memory. */
publisher_link_t *publisher_link_add(subscriber_t *self, const topic_head_t *mark);
/* Count the messages before `position` that have not arrived as a gap. */
void publisher_link_skip_to(subscriber_t *self, publisher_link_t *link, uint64_t position);
void publisher_link_set_ended(subscriber_t *self, publisher_link_t *link);
/* Remove the link. It is freed once its last batch has left the inbox. */
void publisher_link_forget(publisher_link_t *link);
void publisher_link_send_credit(subscriber_t *self, publisher_link_t *link);
/* Call it when one of its batches has left the inbox. */
void publisher_link_drop_entry(publisher_link_t *link);

/* Handle a TOPIC_POOL. */
void publisher_link_map_pool(subscriber_t *self, publisher_link_t *link, const topic_head_t *head);
/* Copy out the frame that `head` refers to, and replace `head` with that frame's. False if its messages are lost. */
bool publisher_link_copy_frame(subscriber_t *self, publisher_link_t *link, topic_head_t *head, zmq_msg_t *frame,
                               scan_t *batches);
void subscriber_init_copies(subscriber_t *self);
void subscriber_free_copies(subscriber_t *self);

/* Read end records, and notice pending publishers that died. It costs a few loads when there are none. */
void publisher_links_read_home(subscriber_t *self);
/* Find out how a disconnected publisher left. It restarts the upkeep timer until that is known. */
void publisher_link_settle_departure(subscriber_t *self, publisher_link_t *link, int64_t now_ms);

/* Whether it may be out of credit. On a slow network it can be while most of its window is still on the way. */
static inline bool publisher_link_may_be_waiting(const publisher_link_t *link)
{
    return !link->has_ended && link->received - link->reported >= SUBSCRIBER_WINDOW / 64;
}

static inline void publisher_link_release(subscriber_t *self, publisher_link_t *link, uint64_t cost)
{
    link->released += cost;
    if (link->released - link->reported >= SUBSCRIBER_WINDOW / 4)
        publisher_link_send_credit(self, link);
}

#endif
