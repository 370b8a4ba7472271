/*
 * Asking the other hosts a question about a queue until each has said that it need not be waited for. One that is cut
 * off is waited for only if it is required, or while links may still be coming up.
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
    /* Returns whether the host is done with. `is_news` unless its last answer said so too. It may end the canvass. */
    bool (*hear)(queue_t *queue, host_t *host, scan_t *results, bool is_news);
    host_poll_t **(*place)(queue_t *queue);
} host_poll_kind_t;

/* Start one in its place in the queue, unless it is there. For `grace_ms`, every host counts as required. */
host_poll_t *host_poll_open(queue_t *queue, const host_poll_kind_t *kind, int64_t grace_ms);
void host_poll_destroy(host_poll_t **self_p);
/* The host must answer, and do so again if it has already. This host's own id is ignored. */
void host_poll_require(host_poll_t *self, uid128_t host);
/* Ask whoever is due. Returns whether all are done with; if not, the queue is woken when that may have changed. */
bool host_poll_work(host_poll_t *self);
/* Wake the queue in a moment, for something that it waits for on this host. */
void host_poll_look_again(host_poll_t *self);
/* A host that is still waited for, or NULL. */
const host_t *host_poll_awaited(const host_poll_t *self);
/* Pack an array of the required hosts that are not done with. */
void host_poll_pack_required(buffer_t *out, const host_poll_t *self);

#endif
