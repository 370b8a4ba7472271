/*
 * Which hosts feed one of this host's subscriptions.
 *
 * In a group a new subscription is pending, and its opener unanswered, until every member has confirmed that it feeds
 * it. A shared one that is not durable waits only for the hosts that can be reached, as does a durable one without
 * require_all_hosts. A host that confirms later than that leaves a gap, which the next message carries in its item.
 */
#ifndef QUEUE_BINDING_COVERAGE_H
#define QUEUE_BINDING_COVERAGE_H

#include "queue/binding/subscription.h"
#include "queue/util/page.h"

/* Whether such a subscription may be made only with every member. */
bool coverage_must_be_whole(engine_t *engine, const definition_t *definition);
/* It has just been made, and is not yet announced. */
void coverage_begin(subscription_t *self);
/* It has just been inherited, with word only of whether any hosts were late. */
void coverage_adopt(subscription_t *self, bool has_late_hosts);
/* End its being pending, with the hosts that have confirmed so far. */
void coverage_accept(subscription_t *self);
/* A page is about to join the queue, from another host or for NULL this one. Returns the page to append instead. */
page_t *coverage_note_arrival(queue_t *queue, const host_t *sender, page_t *page);

void coverage_pack(buffer_t *out, const subscription_t *self);
void coverage_restore(subscription_t *self, scan_t *scan);

handler_fn handle_feeding;

#endif
