/* A job: one pass over a queue for a browser or an administrator, which may take many reads. */
#ifndef QUEUE_DELIVERY_JOB_H
#define QUEUE_DELIVERY_JOB_H

#include "queue/backlog/queue_scan.h"
#include "queue/core/client.h"

typedef struct job job_t;

typedef struct {
    /* Fill `places`. It runs once all that was sent before the job can be seen. */
    void (*start)(job_t *job);
    /* Deal with the stretch and remove from `places` what was dealt with. False ends the job. */
    bool (*take)(job_t *job, page_slice_t slice);
    /* Also called, with `is_abandoned`, when the queue goes first. */
    void (*finish)(job_t *job, bool is_abandoned);
    on_busy_t on_busy;
    bool is_exclusive; /* it takes prefetch back, and nothing is delivered while it runs */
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

    /* For the kind's own use; the job frees them. */
    ranges_t noted;
    buffer_t out;
    char *text;
    uint64_t number;
    uint64_t count;
    int64_t time_ms;
};

job_t *job_new(queue_t *queue, const job_kind_t *kind, reply_address_t reply_to);
/* A `start` that takes in every message, delayed ones too. */
void job_start_with_all(job_t *job);
/* Returns whether the queue may go on to deliver. */
bool jobs_work(queue_t *queue);
void jobs_abandon(queue_t *queue);
/* Tell the asker of an abandoned job. */
void job_reply_abandoned(job_t *job);

#endif
