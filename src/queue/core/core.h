/*
 * The state that all parts of the engine share.
 *
 * A queue's messages are named by position (backlog/queue.h). Memory is only a cache of them (backlog/backlog.h), so
 * all that refers to messages does so by position: sets of places still to look at (backlog/queue_scan.h), and spans
 * that someone holds (delivery/delivery_range.h). Whatever can outlive a queue or a client names it by number, and does
 * nothing when it has gone.
 */
#ifndef QUEUE_CORE_CORE_H
#define QUEUE_CORE_CORE_H

#include "base/list.h"
#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "queue/engine.h"
#include "queue/util/commit_delay.h"
#include "queue/util/memory.h"
#include "queue/util/ranges.h"
#include "queue/util/timer.h"

typedef struct connection connection_t;
typedef struct consumer consumer_t;
typedef struct host host_t;
typedef struct queue queue_t;
typedef struct record engine_record_t;
typedef struct subscription subscription_t;
typedef struct cursor selector_cursor_t;

/* Where an answer goes. */
typedef struct {
    uint64_t client;
    uint64_t request;
} reply_address_t;

/* State that is stored whole, once a batch, however often it changed. */
struct record {
    list_t link;
    void (*write)(engine_record_t *record);
};

typedef struct {
    write_batch_t open;
    uint64_t submitted; /* the number of the last batch that the store was given */
    uint64_t synced;    /* and of the last that it finished */
    size_t submitted_size;
    bool is_urgent;
    int64_t opened_ms;
    list_t dirty_records;
    list_t callbacks;
    uint64_t callback_count;
    commit_delay_t commit_delay;
    list_t reads;
    uint64_t free_space;
    uint64_t returning_space; /* what the store holds only until it has finished its writes */
    failure_t no_space;
} write_state_t;

struct engine {
    engine_config_t config;
    engine_driver_t driver;
    int64_t now_ms;
    int64_t wall_ms;
    uint64_t last_serial;
    timers_t timers;
    write_state_t writes;
    buffer_t discarded_replies; /* takes the replies that nobody awaits */
    bool is_started;
    bool is_stopping;

    engine_record_t record;
    uint64_t last_number;
    uint64_t position_base; /* rises at each start, past every position that may have been used */

    struct {
        uint64_t begun;  /* the number of the latest fan-out to be worked on */
        uint64_t served; /* how many subscriptions have had that one */
    } fanout_progress;

    /* How many more messages this round of work, or the commands before the next, may look at. */
    uint32_t work_budget;
    zhashx_t *clients;
    zhashx_t *tickets;

    /* The state of each later folder, which its state.h defines and only that folder writes. */
    struct backlog_state *backlog;
    struct delivery_state *delivery;
    struct hosts_state *hosts;
    struct binding_state *binding;
    struct ingest_state *ingest;
    struct admin_state *admin;
};

/* A callback's arguments are a struct, which is copied when the callback is registered. */
#define ARGS(type, ...) ((slice_t){(const char *)&(type){__VA_ARGS__}, sizeof(type)})
#define NO_ARGS ((slice_t){0})
#define ARGS_AS(type, args) (*(const type *)(const void *)(args).data)
/* The bytes that were appended after the struct. */
#define ARGS_TAIL(type, args) ((slice_t){(args).data + sizeof(type), (args).size - sizeof(type)})

static inline void args_copy(buffer_t *copy, slice_t args)
{
    if (args.size > 0)
        buffer_append(copy, args.data, args.size);
    if (copy->failed)
        abort();
}

static inline void engine_spend_work_budget(engine_t *self, uint64_t messages)
{
    self->work_budget = (uint32_t)less_or_zero(self->work_budget, messages);
}

static inline uint64_t engine_serial(engine_t *self)
{
    return ++self->last_serial;
}

/* How many there may be of each thing that clients can make: queues, consumers, browses, transactions, retries. */
static inline uint64_t engine_count_limit(const engine_t *self)
{
    return MAX(self->config.max_memory / (4 * KIB), 16 * KIB);
}

/* Whether there may be one more than `count` of `what`. */
zjms_err_t engine_check_count(const engine_t *self, uint64_t count, const char *what);
/* An id that no other engine draws. */
uid128_t engine_unique_id(engine_t *self);
/* A number that this store never uses again. */
uint64_t engine_number(engine_t *self);
/* At a start. */
void engine_raise_position_base(engine_t *self);
/* The store has this number in use, so engine_number must not give it. */
void engine_note_number(engine_t *self, uint64_t number);
/* One more subscription has had its copy of the fan-out with this number. */
void engine_note_fanout_step(engine_t *self, uint64_t number);
/* A lane now reaches this position. */
void engine_note_position(engine_t *self, uint64_t position);
/* For a record with times on the boot clock. Reading gives what to add to those times now. */
void engine_pack_clocks(const engine_t *self, buffer_t *out);
int64_t engine_scan_clocks(const engine_t *self, scan_t *scan);
/* Store the engine's own record with the next batch. */
void engine_save(engine_t *self);
zjms_err_t engine_restore_own_record(engine_t *self, slice_t value);
void engine_warn(engine_t *self, const char *format, ...) __attribute__((format(printf, 2, 3)));

typedef struct {
    char text[64];
} record_key_t;

record_key_t record_key(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define error_malformed() error_set(ZJMS_EPROTOCOL, "the command's fields are malformed")

#endif
