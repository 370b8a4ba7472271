/*
 * Message groups across a move. A former owner sends the present one its word on whose each group is. A sender with
 * no earlier messages can get there first, so a new owner gives no group to anyone until no host has more to tell.
 */
#ifndef QUEUE_CLUSTER_GROUP_HANDOVER_H
#define QUEUE_CLUSTER_GROUP_HANDOVER_H

#include "queue/backlog/queue.h"
#include "queue/hosts/host.h"

/* The queue has become a holder by a move. `former` is NULL if the last owner is not known. */
void group_handover_begin(queue_t *queue, const host_t *former);
/* The queue's round of work. */
void group_handover_work(queue_t *queue);
/* Offer the queue's groups to its target, which has said that it serves. */
void group_handover_send_groups(queue_t *queue, host_t *partner);
/* The same for a holder on this host. */
void group_handover_pass_groups(queue_t *queue, queue_t *holder);

/* For a queue's record. */
void group_handover_pack(buffer_t *out, const queue_t *queue);
void group_handover_restore(queue_t *queue, scan_t *scan);

handler_fn handle_groups, handle_group_handover;

#endif
