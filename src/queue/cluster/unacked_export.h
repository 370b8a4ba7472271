/*
 * The former owner's side of messages that were unacknowledged when their queue moved.
 *
 * They are forwarded in their turn as "held", so that nothing behind them waits for a consumer that may itself be
 * waiting for more. The consumer still settles them here. This host keeps its copies until it has told the receiver
 * their fate, which it reads from the queue: busy is still held, waiting was given back, and gone was settled.
 */
#ifndef QUEUE_CLUSTER_UNACKED_EXPORT_H
#define QUEUE_CLUSTER_UNACKED_EXPORT_H

#include "queue/delivery/delivery_range.h"
#include "queue/hosts/host.h"

/* The host, which may be this one, has these positions as held. */
void unacked_exports_add(queue_t *queue, uid128_t host, range_t range);
/* The first range of transferred positions that are at least `from`. */
range_t unacked_exports_next(const queue_t *queue, uint64_t from);
/* The span is no longer busy. */
void unacked_exports_note_released(queue_t *queue, const delivery_range_t *range);
void unacked_exports_note_link(queue_t *queue, const host_t *host);
/* The host was retired before it passed them on: add its positions to `places`, to be forwarded anew. */
void unacked_exports_take_back(queue_t *queue, uid128_t host, ranges_t *unscanned);
/* Tell the receivers of each fate that is known. */
void unacked_exports_work(queue_t *queue);

zjms_err_t unacked_export_restore(engine_t *engine, slice_t value);
void unacked_exports_destroy(queue_t *queue, bool from_store_too);

handler_fn handle_imported;

#endif
