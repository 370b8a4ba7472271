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
} unacked_location_t;

void unacked_location_pack(buffer_t *out, const unacked_location_t *self);
unacked_location_t unacked_location_scan(scan_t *scan);
/* That of a busy stretch's first message. The stretch is cut down to those that share it. */
unacked_location_t unacked_location_of(const queue_t *queue, page_slice_t *slice);

/* Append the page as held. It is at `position` of that host's queue `source`. */
void unacked_import_add(queue_t *queue, page_t *page, uid128_t host, uint64_t source, uint64_t position,
                        unacked_location_t location);
/* These positions of the source were given back with this mark, or with MARK_GONE settled. */
void unacked_imports_resolve(engine_t *engine, uid128_t host, uint64_t source, range_t range, uint16_t mark);
/* On a new link, say what this host has of the other's. */
void unacked_imports_note_link(host_t *host);
/* The host is retired, so they come again, marked. */
void unacked_imports_reclaim(host_t *host);

/* Bring the queue's consumers up to date. It must precede any delivery. */
void unacked_imports_tell_consumers(queue_t *queue);
/* Whether a message that the consumer's host gave back to a former owner has yet to reach the present one. */
bool unacked_import_is_awaited_by(consumer_t *consumer);

zjms_err_t unacked_import_restore(engine_t *engine, slice_t value);
void unacked_imports_destroy(queue_t *queue, bool from_store_too);

handler_fn handle_resolve, handle_unacked_location;

#endif
