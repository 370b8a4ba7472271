/*
 * Keeps each message group (JMSXGroupID) with one consumer.
 *
 * A message group stays with the consumer that first received one of its messages. That ends when the consumer closes,
 * or when the message group is the longest idle among thousands of idle ones. It never changes consumer while one of
 * its messages is held, and it waits for a consumer that is only away (group_affinity.h).
 */
#ifndef QUEUE_DELIVERY_MESSAGE_GROUP_H
#define QUEUE_DELIVERY_MESSAGE_GROUP_H

#include "queue/delivery/group_affinity.h"

typedef enum { GROUP_SETTLED, GROUP_RETURNED } group_release_t;

/*
 * A cursor has found this slice of a message group. Return whether any of the cursor's consumers may have it. If not,
 * the slice is now reserved for the message group's consumer, or blocked until the message group is free.
 */
bool group_is_free(queue_t *queue, uint64_t key, page_slice_t slice);
/*
 * Return whether the message group's next message can go straight to the consumer. It can if no consumer owns the
 * message group, or if this one does and none of its messages is reserved.
 */
bool group_is_open_to(const consumer_t *consumer, uint64_t key);
bool group_belongs_to(const consumer_t *consumer, uint64_t key);
/* Return whether the consumer would keep the message group even if its prefetch were taken back. */
bool group_is_settled_on(const consumer_t *consumer, uint64_t key);
/* Note that the range is now held. `consumer` is its holder, or NULL. */
void group_hold(queue_t *queue, const delivery_range_t *range, consumer_t *consumer);
/* Note that the application has received the range. */
void group_note_seen(engine_t *engine, const delivery_range_t *range);
void group_release(queue_t *queue, const delivery_range_t *range, group_release_t how);
/* The range is waiting for redelivery, so the rest of its message group must wait too. */
void group_pause(queue_t *queue, const delivery_range_t *range);
/* Its delay has ended. After the last one, an owner that still holds other messages of the message group carries on. */
void group_end_pause(queue_t *queue, const delivery_range_t *range);
/* The consumer is back after a restart or a cut link, and still holds the range. Give it the message group again. */
void group_resume(consumer_t *consumer, const delivery_range_t *range);
/* Return whether messages are waiting only until it is known who owns their message groups. */
bool groups_are_in_doubt(const queue_t *queue);
/* While the message groups are frozen, one that has no owner is given to no consumer. */
void groups_freeze(queue_t *queue);
void groups_unfreeze(queue_t *queue);

/* These four are for group_affinity.c. The first finds the message group, or creates it as an idle one. */
affinity_t *group_affinity(queue_t *queue, uint64_t key);
bool group_is_held(const affinity_t *affinity);
void group_return_to(affinity_t *affinity, consumer_t *consumer);
void group_disown(affinity_t *affinity);

void groups_leave(consumer_t *consumer);
void groups_destroy(queue_t *queue);

#endif
