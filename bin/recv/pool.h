/*
 * Runs up to --jobs commands at once, and settles each one's message when it ends.
 *
 * Where a source can have several consumers, each job has its own, so the dispatcher keeps message groups in order as
 * it does between workers. A live topic or an unshared subscription has only one. A message then stays there, not yet
 * received, while another of its group is in progress.
 */
#ifndef RECV_POOL_H
#define RECV_POOL_H

#include <poll.h>

#include "recv/job.h"

typedef struct pool pool_t;

enum { POOL_MOST_WAITS = MOST_JOBS + 1 };

/* `consumers` has one for each job, or else only a first. `job` is the pattern of the jobs. */
zjms_err_t pool_new(const job_t *job, zjms_consumer_t *const *consumers, pool_t **self_p);
/* No message may be in progress. */
void pool_destroy(pool_t **self_p);
/* How many messages are in progress: their commands run, or their acknowledgements are not yet on disk. */
size_t pool_busy(const pool_t *self);

/* Receive a message, if one is ready and a job is free. Give it to pool_start, or destroy it. */
zjms_err_t pool_receive(pool_t *self, zjms_message_t **message_p);
/* Takes over the message last received. */
zjms_err_t pool_start(pool_t *self, zjms_message_t *message);

typedef struct {
    /* An acknowledgement has ended, with this thread's last failure unless `err` is ZJMS_OK. */
    zjms_err_t (*on_acknowledged)(void *user, zjms_err_t err);
    void *user;
} pool_observer_t;

/* Do what can be done without waiting for a command. It goes on after an error, and gives the first. */
zjms_err_t pool_advance(pool_t *self, pool_observer_t observer);
/* List what to poll before the next pool_advance, or pool_receive if `may_receive`. Returns how many. */
size_t pool_list_waits(const pool_t *self, bool may_receive, struct pollfd waits[POOL_MOST_WAITS]);
/* When the next command times out, or NEVER. */
int64_t pool_deadline_ms(const pool_t *self);

#endif
