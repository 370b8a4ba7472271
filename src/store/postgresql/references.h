/*
 * A host's shared bodies (wire/change.h), and the counts of the references to them. A count is in a table of its own,
 * so that changing it does not write the body again. The host's row has the size of all the bodies that are referred
 * to.
 */
#ifndef STORE_POSTGRESQL_REFERENCES_H
#define STORE_POSTGRESQL_REFERENCES_H

#include "store/postgresql/tables.h"

/* The references that a transaction adds and removes. All zeros is an empty list. */
typedef struct {
    buffer_t changes;
} references_t;

/* Counts the references that a row has gained and lost. */
void references_count(references_t *self, const head_t *head, live_t before, live_t after);
/* Notes a pending operation that has the bytes of a shared body. */
void references_note_body(references_t *self, const operation_t *operation);
/*
 * Queues the statements that store the noted bodies, change the counts, and delete the bodies whose count reaches 0.
 * The list is then empty. Returns whether it had anything.
 */
bool references_send(references_t *self, sql_t *sql, int64_t host, const pending_t *pending);

/* Queues a statement that stores a packed batch with no references, unless it is there already. */
void references_insert_body(sql_t *sql, int64_t host, uint64_t id, slice_t body);
/* Queues a query for a body. After sql_commit, references_take_body appends it to `out`, or returns false for damage.
 */
void references_ask_body(sql_t *sql, int64_t host, uint64_t id);
/* The same, but the body counts as missing if it has more references than this. */
void references_ask_rare_body(sql_t *sql, int64_t host, uint64_t id, uint64_t most_references);
bool references_take_body(sql_t *sql, uint64_t id, buffer_t *out);

#endif
