/*
 * Keeps each key on only one host.
 *
 * A host keeps the values that its own publishers sent, so publishing never waits for another host. When it gains a
 * key, it sends the others a notice, and one that has an older value drops it. One that has a newer value answers with
 * a notice of its own. A key that stays on one host causes no more traffic.
 *
 * A host that is being retired sends one other host its values in full. That host keeps them with a later stamp, so its
 * own notices then remove the originals.
 */
#ifndef QUEUE_VALUES_NOTICE_H
#define QUEUE_VALUES_NOTICE_H

#include "queue/core/client.h"

/* Call it after a value has got a notice, and when a host is linked. */
void notices_send_soon(engine_t *engine);
/* Whether another host may have last values. */
bool notices_are_needed(const engine_t *engine);
/*
 * Return the highest notice that every other host confirmed some seconds ago. A subscriber reads one host after
 * another, so a tombstone must outlast the older value that it hides.
 */
uint64_t notices_settled(engine_t *engine);

handler_fn handle_supersede;

#endif
