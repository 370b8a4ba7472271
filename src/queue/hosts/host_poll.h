/*
 * Asking the other hosts a question about a queue until each has said that it need not be waited for. One that is cut
 * off is waited for only if it is required, or while links may still be coming up.
 */
#ifndef QUEUE_HOSTS_HOST_POLL_H
#define QUEUE_HOSTS_HOST_POLL_H

#include "queue/backlog/queue.h"
#include "queue/hosts/host.h"

typedef struct canvass canvass_t;

typedef struct {
    unsigned verb;
    uint32_t field_count;
    void (*ask)(const queue_t *queue, buffer_t *out);
    /* Returns whether the host is done with. `is_news` unless its last answer said so too. It may end the canvass. */
    bool (*hear)(queue_t *queue, host_t *host, scan_t *results, bool is_news);
    canvass_t **(*place)(queue_t *queue);
} canvass_kind_t;

/* Start one in its place in the queue, unless it is there. For `grace_ms`, every host counts as required. */
canvass_t *canvass_open(queue_t *queue, const canvass_kind_t *kind, int64_t grace_ms);
void canvass_destroy(canvass_t **self_p);
/* The host must answer, and do so again if it has already. This host's own id is ignored. */
void canvass_require(canvass_t *self, uid128_t host);
/* Ask whoever is due. Returns whether all are done with; if not, the queue is woken when that may have changed. */
bool canvass_work(canvass_t *self);
/* Wake the queue in a moment, for something that it waits for on this host. */
void canvass_look_again(canvass_t *self);
/* A host that is still waited for, or NULL. */
const host_t *canvass_awaited(const canvass_t *self);
/* Pack an array of the required hosts that are not done with. */
void canvass_pack_required(buffer_t *out, const canvass_t *self);

#endif
