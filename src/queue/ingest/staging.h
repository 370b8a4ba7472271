/*
 * A staging area keeps a large or prepared transaction's sends in the store, as rows under a queue number that no queue
 * uses.
 *
 * One small record commits it. Its rows are then placed in their queues a step at a time. Each step removes them from
 * the staging area in the same write batch, so a restart continues where it stopped. Meanwhile, new sends to the same
 * destinations are appended to the staging area, so that they stay behind the transaction.
 */
#ifndef QUEUE_INGEST_STAGING_H
#define QUEUE_INGEST_STAGING_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

typedef struct staging staging_t;

/* With `is_cached`, the staging area also keeps its rows in memory, so that its commit need not read them. */
staging_t *staging_new(engine_t *engine, bool is_cached);
/* Add the page and take ownership of it. `client_id` is the sender's. */
void staging_add(staging_t *self, page_t *page, const char *client_id);
/* Store the record that lets the staging area survive a restart. */
void staging_save(staging_t *self);
uint64_t staging_number(const staging_t *self);
uint64_t staging_count(const staging_t *self);
/* Delete the staging area and its rows. */
void staging_delete(staging_t *self);
/* Commit the staging area, which the engine then owns. Returns NULL if all its rows are placed already. */
staging_t *staging_commit(staging_t *self);
/*
 * Confirm a commit once the staging area, which may be NULL, has been placed. If that takes long, confirm it earlier,
 * so that the client does not time out.
 */
void staging_confirm(engine_t *engine, staging_t *self, reply_address_t reply_to);

/* If the page must follow a committed staging area's messages, append it to that area and return true. */
bool staging_areas_divert(engine_t *engine, page_t *page, const char *client_id);
/* Note the queue of a new subscription, which must not get what was committed before it existed. */
void staging_areas_note_subscription(const queue_t *queue);
/* Return whether the page that is being placed was committed before this queue's subscription was created. */
bool staging_areas_predate(const engine_t *engine, const queue_t *queue);
/* Return whether senders to the destination must pause, so that a staging area can catch up. */
bool staging_areas_are_behind(const engine_t *engine, slice_t destination);
/* Return whether the queue may be due committed messages that consumers cannot see yet. It is woken when that ends. */
bool staging_areas_are_awaited(const queue_t *queue);
bool staging_areas_can_work(const engine_t *engine);
void staging_areas_work(engine_t *engine);

/* At start-up, a prepared branch claims its staging area. One that is neither claimed nor committed is rolled back. */
staging_t *staging_claim(engine_t *engine, uint64_t number);
zjms_err_t staging_restore(engine_t *engine, slice_t value);
/* Returns false if the totals do not belong to a staging area. */
bool staging_restore_totals(engine_t *engine, const totals_t *totals);
/* Free the staging areas' memory and leave the store as it is. */
void staging_areas_destroy(engine_t *engine);

#endif
