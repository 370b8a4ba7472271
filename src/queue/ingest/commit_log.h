/*
 * A commit log lets a transaction with nothing to store commit without a sync. It is a mapped file, kept among the
 * delivery logs, that has the request numbers of one connection's recent commits. So a dispatcher that crashes before
 * its reply can still tell the client afterwards what became of each.
 */
#ifndef QUEUE_INGEST_COMMIT_LOG_H
#define QUEUE_INGEST_COMMIT_LOG_H

#include "queue/delivery/connection.h"

/*
 * Note that the request is done, and forget `answered`, whose reply the client has had. Returns false if the store must
 * keep it instead.
 */
bool commit_log_add(connection_t *connection, uint64_t request, uint64_t answered);
void commit_log_restore(engine_t *engine, const char *name, delivery_log_t *file);
/* Remove the file if the connection has ended. Otherwise leave it for the next start. */
void commit_log_close(connection_t *connection);

#endif
