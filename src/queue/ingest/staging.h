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

typedef struct spool spool_t;

/* With `is_cached` it keeps a copy of its rows in memory, which spares its commit from reading them. */
spool_t *spool_new(engine_t *engine, bool is_cached);
/* Take the page. `client_id` is its sender's. */
void spool_add(spool_t *self, page_t *page, const char *client_id);
/* Store what a restart needs to know of a spool that will outlast it. */
void spool_save(spool_t *self);
uint64_t spool_number(const spool_t *self);
uint64_t spool_count(const spool_t *self);
/* Discard it with its rows. */
void spool_delete(spool_t *self);
/* It is the engine's from here on. Returns NULL if it has been placed already. */
spool_t *spool_commit(spool_t *self);
/* Confirm a commit: once the spool, which may be NULL, is placed, or else soon enough for the asker's patience. */
void spool_confirm(engine_t *engine, spool_t *self, asker_t asker);

/* Take the page if a committed spool has messages that it must follow. */
bool spools_divert(engine_t *engine, page_t *page, const char *client_id);
/* The queue is that of a new subscription, which is not owed what was committed before it. */
void spools_note_subscription(const queue_t *queue);
/* Whether the page that is being placed was committed before this queue's subscription was made. */
bool spools_predate(const engine_t *engine, const queue_t *queue);
/* Whether senders to the destination must pause, so that a spool can catch up with them. */
bool spools_are_behind(const engine_t *engine, slice_t destination);
/* Whether the queue may be owed committed messages that its consumers cannot see yet. It is woken when that ends. */
bool spools_are_awaited(const queue_t *queue);
bool spools_can_work(const engine_t *engine);
void spools_work(engine_t *engine);

/* At a start, a prepared branch claims its spool. One that is neither claimed nor committed is rolled back. */
spool_t *spool_claim(engine_t *engine, uint64_t number);
zjms_err_t spool_restore(engine_t *engine, slice_t value);
/* False when the totals are not a spool's. */
bool spool_restore_totals(engine_t *engine, const totals_t *totals);
/* Free their memory and leave the store as it is. */
void spools_destroy(engine_t *engine);

#endif
