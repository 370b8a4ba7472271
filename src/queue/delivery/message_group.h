/*
 * Message groups. A group stays with the consumer that first saw one of its messages until that consumer closes, or
 * until the group has been idle for longer than thousands of others. It never changes hands while a message is held.
 * It also waits for a consumer that is only away (group_affinity.h).
 */
#ifndef QUEUE_DELIVERY_MESSAGE_GROUP_H
#define QUEUE_DELIVERY_MESSAGE_GROUP_H

#include "queue/delivery/group_affinity.h"

typedef enum { GROUP_SETTLED, GROUP_RETURNED } group_release_t;

/*
 * A view has found this stretch of a group. Returns whether any of its consumers may have it; if not, the stretch is
 * now set aside for the group's consumer, or until the group is free.
 */
bool group_is_free(queue_t *queue, uint64_t key, page_slice_t slice);
/* Whether its next message can go straight to the consumer: it has no owner, or nothing of it was set aside. */
bool group_is_open_to(const consumer_t *consumer, uint64_t key);
bool group_belongs_to(const consumer_t *consumer, uint64_t key);
/* Whether it would stay the consumer's even if its messages were taken back. */
bool group_is_settled_on(const consumer_t *consumer, uint64_t key);
/* The span is now held, by `consumer` if that is not NULL. */
void group_hold(queue_t *queue, const delivery_range_t *range, consumer_t *consumer);
/* The application has seen the span. */
void group_note_seen(engine_t *engine, const delivery_range_t *range);
void group_release(queue_t *queue, const delivery_range_t *range, group_release_t how);
/* The span waits for a retry, and so must the rest of its group. */
void group_pause(queue_t *queue, const delivery_range_t *range);
/* The consumer is back, after a restart or a cut, and still holds the span: its group is that consumer's again. */
void group_resume(consumer_t *consumer, const delivery_range_t *range);
/* Whether messages wait only until it is known whose their groups are. */
bool groups_are_in_doubt(const queue_t *queue);
/* Between these two, a message group that has no owner is given to no consumer. */
void groups_freeze(queue_t *queue);
void groups_unfreeze(queue_t *queue);

/* For group_affinity.c. This finds the group, or makes it as an idle one. */
affinity_t *group_affinity(queue_t *queue, uint64_t key);
bool group_is_held(const affinity_t *affinity);
void group_return_to(affinity_t *affinity, consumer_t *consumer);
void group_disown(affinity_t *affinity);

void groups_leave(consumer_t *consumer);
void groups_destroy(queue_t *queue);

#endif
