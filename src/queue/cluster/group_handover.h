/*
 * Hands message groups over when a queue moves. A former owner tells the new one which consumer owns each.
 *
 * A sender that has no earlier messages can reach the new owner first. So a new owner gives no message group to any
 * consumer until every host has said that it has nothing more to hand over. It delivers nothing at all until the
 * former owner has said whether the queue is paused, unless that host is cut off or slow.
 */
#ifndef QUEUE_CLUSTER_GROUP_HANDOVER_H
#define QUEUE_CLUSTER_GROUP_HANDOVER_H

#include "queue/backlog/queue.h"
#include "queue/hosts/host.h"

/* The queue has just moved to this host. `former` is the last owner, or NULL if that is not known. */
void group_handover_begin(queue_t *queue, const host_t *former);
/* Advance the handover, as part of the queue's round of work. */
void group_handover_work(queue_t *queue);
/* Return whether deliveries must wait for the former owner. The queue is woken when that may have changed. */
bool group_handover_awaits_pause(queue_t *queue);
/* Send the queue's message groups to its target, which has said that it serves consumers. */
void group_handover_send_groups(queue_t *queue, host_t *partner);
/* Do the same for a local queue on this host. */
void group_handover_pass_groups(queue_t *queue, queue_t *holder);

/* Pack and read the handover, for a queue's record. */
void group_handover_pack(buffer_t *out, const queue_t *queue);
void group_handover_restore(queue_t *queue, scan_t *scan);

handler_fn handle_groups, handle_group_handover;

#endif
