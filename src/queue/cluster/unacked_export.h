/*
 * The former owner's side of messages that were unacknowledged when their queue moved.
 *
 * They are forwarded in their turn, flagged as held. So the messages behind them need not wait for a consumer that may
 * itself be waiting for more. The consumer still settles them on this host, which keeps its copies until it has told
 * the receiver their outcome. The outcome is read from the queue: a busy message is still held, a waiting one was given
 * back, and a removed one was settled.
 */
#ifndef QUEUE_CLUSTER_UNACKED_EXPORT_H
#define QUEUE_CLUSTER_UNACKED_EXPORT_H

#include "queue/delivery/delivery_range.h"
#include "queue/hosts/host.h"

/* Note that the host, which may be this one, has received these positions as held. */
void unacked_exports_add(queue_t *queue, uid128_t host, range_t range);
/* Return the first range of exported positions at or after `from`. */
range_t unacked_exports_next(const queue_t *queue, uint64_t from);
/* Note that the range is no longer busy. */
void unacked_exports_note_released(queue_t *queue, const delivery_range_t *range);
void unacked_exports_note_link(queue_t *queue, const host_t *host);
/* The host was retired before it passed the messages on. Add their positions to `unscanned`, to be forwarded again. */
void unacked_exports_take_back(queue_t *queue, uid128_t host, ranges_t *unscanned);
/* Tell the receivers each outcome that is known. */
void unacked_exports_work(queue_t *queue);

zjms_err_t unacked_export_restore(engine_t *engine, slice_t value);
void unacked_exports_destroy(queue_t *queue, bool from_store_too);

handler_fn handle_imported;

#endif
