/*
 * Another host forwards a publish once for each subscription that this host holds. The persistent pages that came last
 * are kept for a moment, so that those subscriptions get views of one page and the store gets one shared body.
 */
#ifndef QUEUE_INGEST_RECENT_PAGES_H
#define QUEUE_INGEST_RECENT_PAGES_H

#include "queue/backlog/queue.h"
#include "queue/util/page.h"

/* Like page_new with no marks, but the result may be a view. `queue` is the one that will get it. */
page_t *recent_pages_open(const queue_t *queue, const batch_t *batch);
void recent_pages_clear(engine_t *engine);

#endif
