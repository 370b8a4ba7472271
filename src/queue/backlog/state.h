/* The backlog folder's part of the engine: the queues, and the cache of their messages. */
#ifndef QUEUE_BACKLOG_STATE_H
#define QUEUE_BACKLOG_STATE_H

#include "base/containers/key_table.h"
#include "queue/core/definition.h"

/* This tracks the reads of delayed and expiring rows from the store. */
typedef struct {
    engine_timer_t due_timer;
    engine_timer_t expiry_timer;
    bool is_reading_due;
    bool due_read_is_stale;
    bool is_reading_expired;
} schedule_t;

/* This is the newest CHANGE_PUT_SHARED, which takes more places while nothing follows it in the open write batch. */
typedef struct {
    uint64_t id;
    uint64_t write_batch;
    size_t places; /* These two are offsets in the write batch's changes. */
    size_t end;
    row_place_t last;
} open_put_t;

/* This is the newest failure log (failure_log.h). Its file is valid only while that write batch is open. */
typedef struct {
    delivery_log_t *file;
    uint64_t write_batch;
    size_t size;
} failure_log_t;

/* What later folders do for this one. queue/hooks.c fills it in. */
typedef struct {
    /* Give a new queue the parts that later folders own, and return its operations. */
    const struct queue_ops *(*queue_new)(queue_t *queue);
    /* End its consumers, and remove those parts' records from the store. */
    void (*queue_delete)(queue_t *queue);
    void (*queue_destroy)(queue_t *queue);
    /* Pack and read the fields of the queue's record that follow the priority levels. */
    void (*queue_pack)(buffer_t *out, const queue_t *queue);
    void (*queue_restore)(queue_t *queue, scan_t *scan);

    /* The `count` delayed messages at position `from` have come due, and are now at position `to`. */
    void (*came_due)(queue_t *queue, uint64_t from, uint64_t to, uint32_t count);

    /* Add the subscription that the queue holds or forwards to, if there is one, to the announcement. */
    void (*describe_subscription)(const queue_t *queue, announcement_t *announcement);
    /* Return the name of a subscription's queue, or NULL if there is no such subscription. */
    const char *(*subscription_queue_name)(engine_t *engine, const subscription_key_t *key);

    /* Make an outbox for a name that another host owns. Otherwise return NULL. */
    queue_t *(*open_outbox)(engine_t *engine, slice_t name);
    /* Stop an outbox from forwarding, so that it can serve consumers. Returns false if it has forwarded anything. */
    bool (*reclaim_outbox)(queue_t *queue);
} backlog_hooks_t;

typedef struct backlog_state {
    engine_t *engine;
    const backlog_hooks_t *hooks;
    list_t queues;
    zhashx_t *queues_by_number;
    key_table_t queues_by_name; /* This has the newest queue of each name. */
    queue_t *likely_queue;      /* This is the one that was last found by number or served, or NULL. */
    list_t awake_queues;
    schedule_t schedule;
    struct {
        list_t queues; /* These have dropped messages that are not yet logged. */
        engine_timer_t timer;
        int64_t next_round_ms;
    } drop_log;

    list_t cache;
    uint64_t cached_bytes;
    list_t segments; /* See message_index.h. */
    uint64_t segment_bytes;
    uint32_t load_count;
    uint64_t load_row_bytes;
    list_t queues_to_load;

    uint64_t last_shared_id; /* See shared_body.h. */
    open_put_t open_put;
    failure_log_t failure_log;
    uint64_t last_dead_letter_queue; /* This numbers the queue that got a subscription's dead letter last. */
} backlog_state_t;

backlog_state_t *backlog_state_new(engine_t *engine, const backlog_hooks_t *hooks);
/* Its lists and maps must be empty. */
void backlog_state_destroy(backlog_state_t *self);

#endif
