/*
 * The new owner's side of messages that were unacknowledged when their queue moved (unacked_export.h).
 *
 * They take their place in the queue, but stay busy until the host that sent them reports their outcome. So they keep
 * their message groups. If a consumer gives one back, it comes here by way of that host, and later messages must not
 * overtake it meanwhile. Each consumer's host is therefore told which of these messages it is expected to hold, and it
 * delivers nothing while it lacks one of them.
 */
#ifndef QUEUE_CLUSTER_UNACKED_IMPORT_H
#define QUEUE_CLUSTER_UNACKED_IMPORT_H

#include "queue/delivery/consumer.h"
#include "queue/hosts/host.h"

/* A location says where held messages are, however often their queue has moved since they were delivered. */
typedef struct {
    uid128_t holder; /* This is the consumer's host. */
    uid128_t owner;  /* This is the host that delivered them. */
    uint64_t queue;  /* This is that host's queue. */
    uint64_t position;
} unacked_location_t;

void unacked_location_pack(buffer_t *out, const unacked_location_t *self);
unacked_location_t unacked_location_scan(scan_t *scan);
/* Return the location of a busy slice's first message, and shorten the slice to the messages that continue from it. */
unacked_location_t unacked_location_of(const queue_t *queue, page_slice_t *slice);

/* Append the page as held. It comes from `position` of that host's queue `source`. */
void unacked_import_add(queue_t *queue, page_t *page, uid128_t host, uint64_t source, uint64_t position,
                        unacked_location_t location);
/* These positions of the source were given back with this mark, or were settled if it is MARK_GONE. */
void unacked_imports_resolve(engine_t *engine, uid128_t host, uint64_t source, range_t range, uint16_t mark);
/* A delivery log shows that a local consumer has the range, so any restored hold on it had ended before the crash. */
void unacked_imports_overrule(engine_t *engine, const delivery_range_t *range);
/* On a new link, tell the host which of its messages this host has as held. */
void unacked_imports_note_link(host_t *host);
/* The host is retired, so its held messages are delivered again, marked as redelivered. */
void unacked_imports_reclaim(host_t *host);

/* Tell the queue's consumers which messages their hosts are expected to hold. This must come before any delivery. */
void unacked_imports_tell_consumers(queue_t *queue);
/* Return whether a message that the consumer's host gave back to a former owner has yet to reach the present one. */
bool unacked_import_is_awaited_by(consumer_t *consumer);

zjms_err_t unacked_import_restore(engine_t *engine, slice_t value);
void unacked_imports_destroy(queue_t *queue, bool from_store_too);

handler_fn handle_resolve, handle_unacked_location;

#endif
