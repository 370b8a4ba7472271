/*
 * A host poll repeats a question about a queue to the other hosts, until each has given a final answer. It waits for a
 * host that is cut off only if that host is required, or while links may still be coming up.
 */
#ifndef QUEUE_HOSTS_HOST_POLL_H
#define QUEUE_HOSTS_HOST_POLL_H

#include "queue/backlog/queue.h"
#include "queue/hosts/host.h"

typedef struct host_poll host_poll_t;

typedef struct {
    unsigned verb;
    uint32_t field_count;
    void (*ask)(const queue_t *queue, buffer_t *out);
    /*
     * Handle an answer, and return whether it is final. `is_news` is false if the host's previous answer was final too.
     * This may destroy the poll.
     */
    bool (*hear)(queue_t *queue, host_t *host, scan_t *results, bool is_news);
    host_poll_t **(*place)(queue_t *queue);
} host_poll_kind_t;

/* Start the queue's poll of this kind, unless it has one. For `grace_ms`, every host counts as required. */
host_poll_t *host_poll_open(queue_t *queue, const host_poll_kind_t *kind, int64_t grace_ms);
void host_poll_destroy(host_poll_t **self_p);
/* Require an answer from the host, even if it has answered before. This host's own id is ignored. */
void host_poll_require(host_poll_t *self, uid128_t host);
/* Ask the hosts that are due. Returns whether all have answered; if not, the queue is woken when that may change. */
bool host_poll_work(host_poll_t *self);
/* Wake the queue again shortly, since it is waiting for something on this host. */
void host_poll_look_again(host_poll_t *self);
/* Return a host that the poll is still waiting for, or NULL. */
const host_t *host_poll_awaited(const host_poll_t *self);
/* Pack an array of the required hosts that have not given a final answer. */
void host_poll_pack_required(buffer_t *out, const host_poll_t *self);

#endif
