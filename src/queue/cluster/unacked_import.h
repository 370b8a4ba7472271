/*
 * The new owner's side of messages that were unacknowledged when their queue moved (unacked_export.h). They take their
 * place in the queue but stay busy, and so keep their groups, until the host that sent them tells their fate.
 *
 * One that its consumer gives back comes here by way of that host, and later messages must not pass it meanwhile. So
 * each consumer's host is told which of them are thought to be with it, and delivers nothing while one is not.
 */
#ifndef QUEUE_CLUSTER_UNACKED_IMPORT_H
#define QUEUE_CLUSTER_UNACKED_IMPORT_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"

/* Where held messages are, however often their queue has moved since. */
typedef struct {
    uid128_t holder; /* the consumer's host */
    uid128_t owner;  /* the host that delivered them */
    uint64_t queue;  /* its queue */
    uint64_t position;
} custody_t;

void custody_pack(buffer_t *out, const custody_t *self);
custody_t custody_scan(scan_t *scan);
/* That of a busy stretch's first message. The stretch is cut down to those that share it. */
custody_t custody_of(const queue_t *queue, stretch_t *stretch);

/* Append the page as held. It is at `position` of that host's queue `source`. */
void inheritance_add(queue_t *queue, page_t *page, uid128_t host, uint64_t source, uint64_t position,
                     custody_t custody);
/* These positions of the source were given back with this mark, or with MARK_GONE settled. */
void inheritances_resolve(engine_t *engine, uid128_t host, uint64_t source, range_t range, uint16_t mark);
/* On a new link, say what this host has of the other's. */
void inheritances_note_link(host_t *host);
/* The host is retired, so they come again, marked. */
void inheritances_reclaim(host_t *host);

/* Bring the queue's consumers up to date. It must precede any delivery. */
void inheritances_tell_consumers(queue_t *queue);
/* Whether a message that the consumer's host gave back to a former owner has yet to reach the present one. */
bool inheritance_is_awaited_by(consumer_t *consumer);

zjms_err_t inheritance_restore(engine_t *engine, slice_t value);
void inheritances_destroy(queue_t *queue, bool from_store_too);

handler_fn handle_resolve, handle_custody;

#endif
