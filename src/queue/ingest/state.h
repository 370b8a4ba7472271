/* The ingest folder's parts of the engine, of each queue and of each connection: credit, and messages not yet queued.
 */
#ifndef QUEUE_INGEST_STATE_H
#define QUEUE_INGEST_STATE_H

#include "queue/core/core.h"

/* These are the published batches whose copies are not all made. */
typedef struct {
    list_t waiting;
    uint64_t bytes;
    uint64_t write_batch; /* Once this is synced, the copies of finished fan-outs are visible. */
} fanouts_t;

/* These are the transactions whose sends are in the store. */
typedef struct {
    zhashx_t *by_number;
    list_t committed; /* This is in the order of their commits. */
    uint64_t uncommitted_bytes;
    uint64_t write_batch; /* Once this is synced, the messages of finished staging areas are visible. */
    bool is_reading;
    const struct staging *placing; /* This and the next field identify the row that is being placed. */
    uint64_t placing_position;
} staging_areas_t;

/* These are the clients that publish last values, and the requests that wait for them to flush. */
typedef struct {
    list_t publishers;
    zhashx_t *by_client;
    list_t waiting;
    uint64_t waiting_count;
    uint64_t last; /* This is the number of the newest request. */
    engine_timer_t timer;
} flushes_t;

/* See recent_pages.h. */
typedef struct {
    list_t pages; /* The oldest is first. */
    zhashx_t *by_key;
    uint64_t bytes;
    int64_t used_ms;
    engine_timer_t timer;
} recent_pages_t;

typedef struct ingest_state {
    engine_t *engine;
    fanouts_t fanouts;
    flushes_t flushes;
    staging_areas_t staging_areas;
    recent_pages_t recent_pages;
    uint64_t transaction_bytes;
    zhashx_t *named_transactions;
    zhashx_t *branches;
    uint64_t branches_write_batch; /* This has the last change to a branch's record. */

    list_t credit_requests;
    uint32_t credit_request_count;
    engine_timer_t credit_timer;
    list_t arrivals;        /* These are the large messages that are expected. */
    uint64_t arrival_count; /* all that there have been */
    bool is_arrival_refused;
    uint64_t wanted_space; /* The last message that did not fit on the disk needed this much. */
    int64_t wanted_until_ms;
    /* Clients with a lower serial may have been told a max_message_size of up to this, before it was lowered. */
    uint64_t lowered_at_serial;
    uint64_t earlier_max_message_size;
} ingest_state_t;

ingest_state_t *ingest_state_new(engine_t *engine);
/* Its lists and maps must be empty. */
void ingest_state_destroy(ingest_state_t *self);

/* Return the memory used by messages that are accepted but not in a queue. */
static inline uint64_t ingest_memory(const engine_t *engine)
{
    return engine->ingest->transaction_bytes + engine->ingest->fanouts.bytes + engine->ingest->recent_pages.bytes +
           engine->key_bytes;
}

typedef struct queue_ingest {
    uint64_t uncommitted_bytes;
    list_t grants;
    uint64_t limited_at_serial; /* Clients with a lower serial may have credit from before it had a limit. */
} queue_ingest_t;

queue_ingest_t *queue_ingest_new(void);

/* See commit_log.h. */
typedef struct {
    delivery_log_t *file; /* This is NULL until it is needed. */
    char *name;
} commit_log_t;

typedef struct connection_ingest {
    list_t transactions;
    zhashx_t *transactions_by_number;
    commit_log_t commit_log;
    uint64_t staged_write_batch;   /* This has the last of its sends that went to a staging area. */
    uint64_t kept_place;           /* in the line for credit, while it has been told to ask again; otherwise 0 */
    uint32_t credit_request_count; /* too high if an earlier socket left some */
    ranges_t outboxes;             /* This has the numbers of those that it has sent to, and perhaps others. */
} connection_ingest_t;

connection_ingest_t *connection_ingest_new(void);
/* It must have no transactions. */
void connection_ingest_destroy(connection_ingest_t *self);

#endif
