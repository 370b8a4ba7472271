/* The values folder's part of the engine: the last values that were published on this host. */
#ifndef QUEUE_VALUES_STATE_H
#define QUEUE_VALUES_STATE_H

#include "base/containers/key_table.h"
#include "queue/core/core.h"
#include "wire/last_value.h"

/* The latest message for one key. One with no message is a tombstone, kept until no host can have an older value. */
typedef struct {
    slice_t key;
    list_t link;
    uint64_t notice; /* This numbers the notice that tells the other hosts of it. */
    int64_t stamp_ms;

    /* These are the fields of its batch, which would take twice the room as a batch_t. */
    uid128_t origin;
    uint64_t sequence;
    int64_t timestamp_ms;
    int64_t expiration_ms;
    int64_t delivery_time_ms;
    int64_t born_ms;
    int64_t expires_ms;
    int64_t due_ms;
    uint8_t priority;
    bool persistent;
    uint8_t user_size;

    bool is_stored;
    uint32_t size;     /* of the message; 0 in a tombstone */
    uint32_t capacity; /* for the message and the user */
    char bytes[];      /* The key, the message and the user. */
} kept_value_t;

/* How far another host has been told of this host's keys. */
typedef struct {
    list_t link;
    host_t *host;
    uint64_t confirmed; /* It has dropped its older values for the notices up to this one. */
    list_t *last_sent;  /* This is the link of the last value that it was sent, or the head of the list. */
    bool is_awaited;
} notified_host_t;

typedef struct values_state {
    engine_t *engine;
    key_table_t table;
    list_t values; /* This is in the order of their notices. */
    buffer_t keys; /* This is scratch space. */
    engine_timer_t sweep_timer;
    uint64_t write_batch; /* Once this is synced, a crash can neither take a value back nor restore an older one. */

    uint64_t last_notice;
    list_t notified_hosts;
    engine_timer_t notice_timer;
    bool is_leaving;
    notified_host_t *successor; /* While this host is leaving, that one is sent the values themselves. */
    /* Every host had confirmed the notices up to `confirmed` at `confirmed_ms`, and up to `settled` well before that.
     */
    uint64_t confirmed;
    int64_t confirmed_ms;
    uint64_t settled;
} values_state_t;

values_state_t *values_state_new(engine_t *engine);
void values_state_destroy(values_state_t *self);

#endif
