/*
 * A spool: a transaction's sends, kept in the store as the rows of a queue number that no queue has.
 *
 * One small record commits it. Its rows are then placed in their queues a step at a time, and each step removes them
 * from the spool in the same batch, so that a restart goes on where it stopped. Meanwhile, what is sent to the same
 * destinations joins the spool's end, and so keeps its place behind the transaction.
 */
#ifndef QUEUE_INGEST_STAGING_H
#define QUEUE_INGEST_STAGING_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

typedef struct staging staging_t;

/* With `is_cached` it keeps a copy of its rows in memory, which spares its commit from reading them. */
staging_t *staging_new(engine_t *engine, bool is_cached);
/* Take the page. `client_id` is its sender's. */
void staging_add(staging_t *self, page_t *page, const char *client_id);
/* Store what a restart needs to know of a spool that will outlast it. */
void staging_save(staging_t *self);
uint64_t staging_number(const staging_t *self);
uint64_t staging_count(const staging_t *self);
/* Discard it with its rows. */
void staging_delete(staging_t *self);
/* It is the engine's from here on. Returns NULL if it has been placed already. */
staging_t *staging_commit(staging_t *self);
/* Confirm a commit: once the spool, which may be NULL, is placed, or else soon enough for the asker's patience. */
void staging_confirm(engine_t *engine, staging_t *self, reply_address_t reply_to);

/* Take the page if a committed spool has messages that it must follow. */
bool staging_areas_divert(engine_t *engine, page_t *page, const char *client_id);
/* The queue is that of a new subscription, which is not owed what was committed before it. */
void staging_areas_note_subscription(const queue_t *queue);
/* Whether the page that is being placed was committed before this queue's subscription was made. */
bool staging_areas_predate(const engine_t *engine, const queue_t *queue);
/* Whether senders to the destination must pause, so that a spool can catch up with them. */
bool staging_areas_are_behind(const engine_t *engine, slice_t destination);
/* Whether the queue may be owed committed messages that its consumers cannot see yet. It is woken when that ends. */
bool staging_areas_are_awaited(const queue_t *queue);
bool staging_areas_can_work(const engine_t *engine);
void staging_areas_work(engine_t *engine);

/* At a start, a prepared branch claims its spool. One that is neither claimed nor committed is rolled back. */
staging_t *staging_claim(engine_t *engine, uint64_t number);
zjms_err_t staging_restore(engine_t *engine, slice_t value);
/* False when the totals are not a spool's. */
bool staging_restore_totals(engine_t *engine, const totals_t *totals);
/* Free their memory and leave the store as it is. */
void staging_areas_destroy(engine_t *engine);

#endif
