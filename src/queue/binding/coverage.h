/*
 * Tracks which hosts feed a subscription that this host owns, that is, copy their publishers' messages to it.
 *
 * In a cluster, a new subscription is pending until every member has confirmed that it feeds it, and its VERB_CONSUME
 * is not answered until then. A non-durable subscription waits only for the reachable hosts, and so does a durable one
 * without require_all_hosts. A host that confirms later leaves a gap, which is flagged in the next message.
 */
#ifndef QUEUE_BINDING_COVERAGE_H
#define QUEUE_BINDING_COVERAGE_H

#include "queue/binding/subscription.h"
#include "queue/util/page.h"

/* Return whether such a subscription may be created only when every member has confirmed it. */
bool coverage_must_be_whole(engine_t *engine, const definition_t *definition);
/* Start tracking a subscription that has just been created and is not yet announced. */
void coverage_begin(subscription_t *self);
/* Start tracking a subscription taken over from a retired host. All that is known is whether any hosts were late. */
void coverage_adopt(subscription_t *self, bool has_late_hosts);
/* End the pending state, and accept the subscription with the hosts that have confirmed so far. */
void coverage_accept(subscription_t *self);
/*
 * Call this before appending a page to the queue. `sender` is NULL for this host. Returns the page to append instead.
 */
page_t *coverage_note_arrival(queue_t *queue, const host_t *sender, page_t *page);

void coverage_pack(buffer_t *out, const subscription_t *self);
void coverage_restore(subscription_t *self, scan_t *scan);

handler_fn handle_feeding;

#endif
