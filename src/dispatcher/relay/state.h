/*
 * The private state of this folder.
 *
 *   publishers ──▶ upstream ──▶ feed ──▶ member ──▶ link
 *
 * A member is one network subscriber. The members that want the same messages share a feed, which keeps one list of
 * frames, in which each has its own place. The feeds of one topic share an upstream, which is a live subscriber in the
 * registry. What a network client publishes goes straight to the upstreams' feeds, and through the publisher to the
 * rest.
 */
#ifndef DISPATCHER_RELAY_STATE_H
#define DISPATCHER_RELAY_STATE_H

#include "dispatcher/relay/relay.h"
#include "link/pub/publisher.h"
#include "link/pub/replay.h"
#include "link/sub/subscriber.h"
#include "queue/core/client.h"
#include "queue/util/memory.h"
#include "registry/key_rules.h"
#include "registry/lock.h"
#include "selector/selector.h"
#include "wire/relay.h"
#include "wire/topic.h"

typedef struct upstream upstream_t;
typedef struct feed feed_t;

/* One client's tcp link. It is made for the client's first use of a live topic. */
typedef struct {
    relay_t *relay;
    uint64_t key;
    list_t in_relay;
    peer_t *peer;
    client_t *client;

    zhashx_t *members;    /* by number, or NULL */
    list_t ready_members; /* those that have something to send, and credit for it */
    list_t in_output;     /* in the relay's `ready_links` or `backed_up_links` */
    int64_t retry_ms;     /* while it is backed up */
    int64_t retry_pause_ms;

    zhashx_t *topics; /* those that it has published to, or NULL */
    bool has_unlisted_topics;
    uint64_t overdraft; /* what it has published to topics that were full */
    bool is_told_full;  /* since it last got credit */
    bool is_repeating;  /* an earlier dispatcher may have published the send that is being handled */
    size_t waiting_size;
} relay_link_t;

typedef struct {
    uint64_t number;
    relay_link_t *link;
    feed_t *feed;
    list_t in_feed;
    list_t in_ready;

    replay_frame_t *next; /* in the feed, or NULL if it has had them all */
    uint64_t position;    /* of the first message that it has neither been sent nor been told of as missed */
    zmq_msg_t current;    /* the frame that is being sent in pieces; otherwise empty */
    size_t current_sent;
    /* The first and the last position with a gap of unknown size that it has not been told of, or NO_POSITION. */
    uint64_t first_unknown;
    uint64_t last_unknown;

    uint64_t sent; /* this and the next are totals of topic_cost */
    uint64_t released;
    int64_t stall_timeout_ms;
    int64_t awaited_since_ms; /* since when it has held publishers up with no progress, or NEVER */
    bool is_stalled;
} relay_member_t;

#define NO_POSITION UINT64_MAX

struct feed {
    upstream_t *upstream;
    char *name; /* its key in the upstream */
    list_t members;
    selector_t *selector;
    uid128_t excluded; /* the connection whose messages no_local leaves out, or none */

    /* filter.c */
    list_t in_upstream; /* in `whole_feeds` or `selective_feeds`, unless it is in the index */
    uint64_t key;
    feed_t *next_with_key;
    list_t in_selection;
    batch_t run; /* the selected messages that are not yet packed */
    buffer_t selection;
    uint64_t selected_count;
    uint64_t selected_cost;
    int64_t selector_paid_ns; /* when the time that its selector took will have been made up for */

    list_t frames;             /* of replay_frame_t */
    replay_frame_t *first_new; /* the first that the members have not been shown, or NULL */
    uint64_t position;         /* of the next message */
    uint64_t cost;             /* of all the frames so far */
    uint64_t awaited_cost;     /* the same, up to the slowest member that publishers wait for; or NO_POSITION */
    uint64_t conflated_cost;   /* what was left when the frames were last conflated */
    uint64_t memory;           /* its part of the relay's `memory` */
    uint64_t frame_count;
    bool has_news;
    bool is_full;
    list_t in_changed;
    list_t in_full;
};

struct upstream {
    relay_t *relay;
    char *topic;
    char *selector; /* or NULL; publishers run it */
    zjms_on_slow_t on_slow;
    upstream_t *next_on_topic;
    list_t in_wildcards;
    subscriber_t *subscriber;
    uint64_t subscribed; /* the generation of REGISTRY_SUBSCRIBERS that first had it */
    key_rules_t key_rules;
    size_t member_count;
    size_t full_count; /* of feeds */
    bool is_losing_publisher;
    list_t in_relay;

    zhashx_t *feeds; /* by name */
    list_t whole_feeds;
    list_t selective_feeds;
    char *key_identifier;   /* what the selectors in the index compare with a literal, or NULL */
    zhashx_t *feeds_by_key; /* that index */
};

struct relay {
    relay_config_t config;
    const settings_t *first_settings; /* the publisher keeps them */
    uid128_t connection;
    home_lock_t *lock;
    reactor_t *reactor;
    bool has_events;
    publisher_t *publisher;
    int64_t now_ms;
    uint64_t revocations;

    zhashx_t *links_by_client;
    list_t links;
    size_t subscribing_count; /* of links */
    list_t ready_links;
    list_t backed_up_links; /* their sockets have yet to take what they were given */
    int64_t retry_ms;

    list_t upstreams;
    size_t upstream_count;
    reactor_timer_t upstream_review; /* runs while there are any */
    zhashx_t *upstreams_by_topic;    /* the first of each chain */
    list_t wildcard_upstreams;
    list_t changed_feeds;
    list_t full_feeds;
    int64_t review_ms;    /* of the full feeds */
    uint64_t memory;      /* of all frames and the feeds' lists of them */
    size_t lagging_count; /* of feeds that have frames */
    bool has_costly_feeds;

    list_t waiting_requests; /* for room in a topic */
    int64_t waiting_check_ms;
};

static inline const settings_t *relay_settings(const relay_t *self)
{
    return *self->config.settings;
}

#define error_malformed_fields() error_set(ZJMS_EPROTOCOL, "the command's fields are malformed")

/* subscribe.c */
zjms_err_t subscribe_handle(relay_link_t *link, command_t *command);
void members_destroy(relay_link_t *link);
/* End the subscriptions that their users may no longer have, and those whose selectors take too long. */
void members_review(relay_t *relay);

/* upstream.c. Each upstream_open needs a upstream_close. */
zjms_err_t upstream_open(relay_t *relay, slice_t topic, slice_t selector, zjms_on_slow_t on_slow, upstream_t **self_p);
void upstream_close(upstream_t *self);
void upstream_count_full(upstream_t *self, int change);
void upstream_note_gap(upstream_t *self, gap_t gap);
/* Visit the upstreams that match a topic, until `visit` returns true. Returns whether it did. */
bool upstreams_find(relay_t *relay, slice_t topic, bool (*visit)(upstream_t *upstream, const void *user),
                    const void *user);

/* filter.c */
void filter_add_feed(feed_t *feed);
void filter_remove_feed(feed_t *feed);
/* Give each feed what it wants of a batch. `is_selected` says that the upstream's own selector has been run. */
void filter_offer(upstream_t *upstream, const batch_t *batch, int64_t published_ms, bool is_selected);
bool filter_is_too_costly(const feed_t *feed);

/* feed.c. Joining takes ownership of `selector`. */
void feed_join(upstream_t *upstream, slice_t selector_text, selector_t *selector, uid128_t excluded,
               relay_member_t *member);
void feed_leave(relay_member_t *member);
/* Turn the bytes into a frame that counts towards the relay's memory, leaving the buffer empty. */
void feed_make_frame(relay_t *relay, buffer_t *bytes, zmq_msg_t *frame);
void feed_append(feed_t *self, zmq_msg_t *frame, uint64_t count, uint64_t cost);
void feed_note_gap(feed_t *self, gap_t gap);
/* Call it when a member has moved on or returned credit. */
void feed_note_progress(relay_member_t *member);
/* Show the members what is new. */
void feeds_announce(relay_t *relay);
/* Free the frames that need not be kept, and hold or release the publishers. Returns when to call again. */
int64_t feeds_review(relay_t *relay);

/* output.c */
void output_wake(relay_member_t *member);
/* Write what the link has room for, and return its size. */
size_t output_write_link(relay_link_t *link);
/* Returns when to call again. */
int64_t output_write(relay_t *relay);

/* publish.c. The first sets `is_handled_p` if the engine must not see the command yet. */
zjms_err_t publish_handle_credit(relay_link_t *link, command_t *command, bool *is_handled_p);
zjms_err_t publish_check_send(relay_link_t *link, command_t *command);
zjms_err_t publish_handle(relay_link_t *link, command_t *command);
/* The engine calls this for a send that it has accepted, so it must not call the engine. */
void publish_batch(void *relay_link, const batch_t *batch);
/* Forget what the link has published to. Unless it `is_orderly`, those topics' subscribers get a gap. */
void publish_end(relay_link_t *link, bool is_orderly);
/* Answer the requests whose topics have room, or whose time is up. Returns when to call again. */
int64_t publish_review_waiting(relay_t *relay);

#endif
