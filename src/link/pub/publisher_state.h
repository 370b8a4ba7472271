/*
 * The publisher's private state.
 *
 * Subscribers with the same topic and selector form a recipient list. They get the same messages, so the list runs the
 * selector once, fills one frame, and sends it on each subscriber link. A route holds the lists that match one topic. A
 * subscriber is in only one list, so it gets messages in the order sent, even across the topics of a wildcard.
 */
#ifndef LINK_PUB_PUBLISHER_STATE_H
#define LINK_PUB_PUBLISHER_STATE_H

#include <czmq.h>

#include "base/name.h"
#include "link/io/network.h"
#include "link/io/socket.h"
#include "link/pub/held.h"
#include "link/pub/publisher.h"
#include "link/shm/frame_pool.h"
#include "registry/digest.h"
#include "registry/subscriber.h"
#include "selector/selector.h"
#include "wire/topic.h"

/*
 * A message of POOLED_ALONE_SIZE is packed straight into the frame pool. Smaller ones are batched first, and a frame of
 * POOLED_FRAME_SIZE is copied there if its messages average POOLED_MESSAGE_SIZE.
 */
enum { POOLED_ALONE_SIZE = 48 << 10, POOLED_FRAME_SIZE = 16 << 10, POOLED_MESSAGE_SIZE = 2 << 10 };

/* A subscription's topic and selector. */
typedef struct {
    slice_t topic; /* one allocation holds this and the next */
    slice_t selector_text;
    selector_t *selector; /* compiled when a route first needs it */
    bool is_compiled;
} topic_filter_t;

typedef struct {
    publisher_t *publisher;
    list_t link;
    topic_filter_t filter;
    list_t links;
    bool has_unopened; /* links have joined since the last message */
    bool has_remote;   /* a link to another host has been opened */
    bool owes_gap;
    senders_t senders; /* the sessions of every route that has matched it */
    frame_writer_t writer;
    uint64_t position; /* of the next message */
    uint64_t batched_count;
    int64_t batched_cost;
    int64_t credit; /* the least credit among the links that may block a send */
} recipient_list_t;

/* The link to one subscriber. Its socket is opened for the first message that it wants. */
typedef struct {
    publisher_t *publisher;
    recipient_list_t *recipients; /* NULL if it is gone, or wants nothing from this connection */
    list_t in_recipients;
    list_t in_publisher;
    char file[2 * DIGEST_SIZE + 1]; /* the file name of its record */
    bool is_listed;                 /* seen by the scan in progress */
    uid128_t id;
    uid128_t connection;
    uint64_t pid;
    zjms_on_slow_t on_slow;
    int64_t stall_timeout_ms;
    uint64_t window;
    network_address_t *address; /* NULL on this host */

    reactor_socket_t *socket;
    dialler_t *dialler;    /* for an address that has a name */
    uint64_t number;       /* of the link */
    unsigned short_frames; /* sent, until it offers a ring */
    bool is_greeted;
    bool owes_gap;
    uint64_t frames_heard; /* including those meant for other publishers */
    uint64_t resent_from;
    unsigned resends; /* how many times it has asked for `resent_from` */
    list_t replay;    /* of replay_frame_t; on this host, empty under on_slow = block */
    held_t held;
    struct {
        enum { POOL_UNOFFERED, POOL_OFFERED, POOL_MAPPED } state;
        int64_t next_offer_ms;
        list_t uncopied; /* of replay_frame_t, which it has been sent references to */
    } pool;
    uint64_t start;
    uint64_t expected_position; /* the position that the subscriber expects next */
    uint64_t sent;
    uint64_t released;
    int64_t full_since_ms; /* since when it has had no credit and made no progress */
    bool is_awaited;       /* a send has found it full */
    bool is_stalled;
    bool is_gone;

    topic_ask_t asked;
    uint64_t asked_position;
    uint64_t confirmed;
    bool has_ended;
    int64_t unanswered_since_ms; /* or NEVER */
    int64_t recorded_since_ms;   /* since when the home says it has not answered, or NEVER */
} subscriber_link_t;

typedef struct {
    list_t link;
    topic_filter_t filter;
} stored_subscription_t;

struct publisher {
    reactor_t *reactor;
    const home_t *home;
    const settings_t *settings; /* or NULL */
    uid128_t connection;
    void (*on_credit)(void *user);
    void *user;
    bool is_closed;
    uint64_t link_count;
    bool has_cluster_key;
    curve_key_t cluster_key;

    uint64_t subscribers_generation;
    uint64_t subscriptions_generation;
    uint64_t epoch; /* rises whenever routes may be out of date */
    list_t recipient_lists;
    list_t links;
    zhashx_t *links_by_file;
    list_t stored;
    bool stored_is_unknown; /* a record is damaged, so the dispatcher must see everything */
    key_rules_t key_rules;  /* it must also see what is published to a topic with last values */

    zhashx_t *routes;
    list_t idle_routes; /* least recently used first */
    size_t idle_route_count;

    reactor_timer_t check_links;
    bool is_checking_links;
    bool must_report_credit; /* check_links must call on_credit when it is done */
    condition_t confirmations;
    buffer_t scratch; /* the encoded message that selectors are reading */
    buffer_t head;
    frame_pool_t *pool; /* or NULL */
    reactor_timer_t trim_pool;
};

/* Read the registry again if it has changed. */
zjms_err_t publisher_refresh(publisher_t *self);

static inline bool publisher_is_current(const publisher_t *self)
{
    return registry_generation(self->home, REGISTRY_SUBSCRIBERS) == self->subscribers_generation &&
           registry_generation(self->home, REGISTRY_SUBSCRIPTIONS) == self->subscriptions_generation;
}

/* Check the links that are awaited or gone, no later than `due_ms`. */
void publisher_check_links_by(publisher_t *self, int64_t due_ms);
/* Call `on_credit`. That may read the registry again, and so free any link. */
void publisher_report_credit(publisher_t *self);
void publisher_free_idle_routes(publisher_t *self, size_t keep);

zjms_err_t topic_filter_init(topic_filter_t *self, slice_t topic, slice_t selector);
void topic_filter_free(topic_filter_t *self);

/* Add the link to the list for this topic and selector, and create the list if need be. */
zjms_err_t recipient_list_join(subscriber_link_t *link, slice_t topic, slice_t selector);
/* Remove the link from its list, if any, and close its socket. An empty list is freed. */
void recipient_list_leave(subscriber_link_t *link);
/* Open the links that have joined. `stall_timeout_ms` is the publisher's own setting. */
zjms_err_t recipient_list_open(recipient_list_t *self, int64_t stall_timeout_ms);
void recipient_list_update_credit(recipient_list_t *self);
/* Flush, and return a link that still has no credit and must be waited for, or NULL. */
subscriber_link_t *recipient_list_find_full(recipient_list_t *self);
/* After the reservation, adding cannot fail. The caller then holds or flushes the writer. */
bool recipient_list_reserve(recipient_list_t *self, size_t encoded_size);
void recipient_list_add(recipient_list_t *self, const outgoing_t *message, size_t encoded_size);
/* Send a frame of one message. It must state no position if other lists get it too. The writer must be empty. */
void recipient_list_send_shared(recipient_list_t *self, zmq_msg_t *frame, size_t encoded_size);

zjms_err_t subscriber_link_open(subscriber_link_t *self);
void subscriber_link_close(subscriber_link_t *self);
/* Send the list's latest frame, of `count` messages. If there is no credit, it is held or skipped. */
void subscriber_link_offer(subscriber_link_t *self, zmq_msg_t *frame, uint64_t count, uint64_t cost);
/* Send a mark, which tells the subscriber the position after the last flushed message. */
void subscriber_link_mark(subscriber_link_t *self, topic_ask_t ask);
/* Report a gap of unknown size. To another host, that waits for the greeting. */
void subscriber_link_send_gap(subscriber_link_t *self);
zjms_err_t subscriber_link_leave_end_record(subscriber_link_t *self);
/* Check the subscriber's record and lock, and set `is_gone`. */
bool subscriber_link_check_gone(subscriber_link_t *self);

/* Pack one message into the frame pool, and send it to these lists. False if it must go the usual way. */
bool recipient_lists_send_pooled(recipient_list_t *const *lists, size_t count, const outgoing_t *message, size_t size);
/* Make `copy` in the frame pool, unless the frame is there already, there is no room, or no subscriber would gain. */
bool recipient_list_copy_to_pool(recipient_list_t *self, zmq_msg_t *frame, zmq_msg_t *copy);
/* Make the reference to send in the frame's place, if it lies in the pool. The subscriber must have mapped that. */
bool subscriber_link_refer(subscriber_link_t *self, zmq_msg_t *frame, replay_frame_t details, zmq_msg_t *reference);
/* Call it for each frame from the subscriber, once `confirmed` is up to date. */
void subscriber_link_note_copied(subscriber_link_t *self, const topic_head_t *head);
void subscriber_link_leave_pool(subscriber_link_t *self);
/* Call it before the links are closed, while they still keep what their subscribers have not copied. */
void publisher_close_pool(publisher_t *self);

/* Read whether an earlier publisher found the subscriber unresponsive. */
void liveness_init(subscriber_link_t *link);
/* Call it when the subscriber has been asked for an answer. */
void liveness_await_answer(subscriber_link_t *link);
/* Call it when the subscriber has been heard from. */
void liveness_note_answer(subscriber_link_t *link);
/* When to skip the subscriber if it has not answered, or NEVER if no answer is due. */
int64_t liveness_deadline(const subscriber_link_t *link);
/* If the subscriber has not answered for a while, record that in the home for later publishers. */
void liveness_record_unresponsive(subscriber_link_t *link, int64_t now_ms);

/* The arguments for a "%s%s" that names its host, unless that is this host. */
#define LINK_LOCATION(link) (link)->address ? " at " : "", (link)->address ? (link)->address->endpoint : ""

static inline int64_t subscriber_link_credit(const subscriber_link_t *self)
{
    return (int64_t)(self->released + self->window - self->sent);
}

static inline bool subscriber_link_is_unconfirmed(const subscriber_link_t *self)
{
    return self->asked == TOPIC_ASK_END ? !self->has_ended : self->confirmed < self->asked_position;
}

static inline bool subscriber_link_may_block(const subscriber_link_t *self)
{
    return self->socket && self->on_slow == ZJMS_ON_SLOW_BLOCK && !self->is_stalled && !self->is_gone;
}

#endif
