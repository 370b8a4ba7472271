/* A job is one pass over a queue for a browser or an administrator. It may take many reads from the store. */
#ifndef QUEUE_DELIVERY_JOB_H
#define QUEUE_DELIVERY_JOB_H

#include "queue/backlog/queue_scan.h"
#include "queue/core/client.h"

typedef struct job job_t;

typedef struct {
    /* Fill `unscanned`. This runs once all that was sent before the job is visible. It may be NULL. */
    void (*start)(job_t *job);
    /* Handle the slice, and remove what was handled from `unscanned`. Returning false ends the job. */
    bool (*take)(job_t *job, page_slice_t slice);
    /* If the queue is deleted first, this is called with `is_abandoned`. */
    void (*finish)(job_t *job, bool is_abandoned);
    on_busy_t on_busy;
    bool is_exclusive; /* The job recalls all prefetch, and nothing is delivered while it runs. */
} job_kind_t;

struct job {
    const job_kind_t *kind;
    list_t link;
    queue_t *queue;
    reply_address_t reply_to;
    uint64_t write_batch;
    bool has_started;
    ranges_t unscanned;
    selector_t *selector;
    bool follows_delayed; /* It also scans delayed messages that come due, and so move, before it reaches them. */
    ranges_t came_due;    /* These are their new positions. */

    /* Each kind of job uses these as it likes. They are freed with the job. */
    ranges_t noted;
    buffer_t out;
    char *text;
    uint64_t number;
    uint64_t count;
    int64_t time_ms;
    void *state; /* The kind's `finish` frees this. */
};

job_t *job_new(queue_t *queue, const job_kind_t *kind, reply_address_t reply_to);
/* This `start` operation selects every message, including delayed ones. */
void job_start_with_all(job_t *job);

typedef enum { MESSAGE_WAITING, MESSAGE_DELAYED, MESSAGE_HELD } message_state_t;

/*
 * Narrow the slice to its first messages that are in one state, and return that. A delayed message waits for its
 * delivery time or for a redelivery. Positions in `noted` count as waiting, so put the prefetched ones there.
 */
message_state_t job_narrow_to_one_state(const job_t *job, page_slice_t *slice);
/* Advance the queue's jobs. Returns whether the queue may deliver messages now. */
bool jobs_work(queue_t *queue);
void jobs_note_due(queue_t *queue, uint64_t from, uint64_t to, uint32_t count);
void jobs_abandon(queue_t *queue);
/* Tell the job's client that the queue was deleted. */
void job_reply_abandoned(job_t *job);

#endif
