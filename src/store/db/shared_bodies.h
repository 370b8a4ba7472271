/*
 * A database's shared bodies (wire/change.h), each with a count of the references to it. The counts change in the same
 * transaction as the heads that refer to them. Changes collect in a cache, since a thousand rows may refer to one body.
 */
#ifndef STORE_DB_SHARED_BODIES_H
#define STORE_DB_SHARED_BODIES_H

#include "store/db/head.h"

/* A check adds up a weight for each reference in the heads, and compares that with this sum over the stored counts. */
#define SHARED_WEIGHT_SUM "coalesce(sum(CASE WHEN refs > 0 THEN refs * (id % 65521 + 1) ELSE -1 END), 0)"
#define SHARED_WEIGHT_FINDING "the shared bodies in %s are not counted as often as rows refer to them"

uint64_t shared_weight_of(const head_t *head);
uint32_t shared_body_checksum(uint64_t id, slice_t body);

bool shared_bodies_have(database_t *database, uint64_t id);
uint64_t shared_bodies_references(database_t *database, uint64_t id);
/* Stores a packed batch that is not there yet. Unless a row refers to it, the next shared_bodies_collect deletes it. */
void shared_bodies_add(database_t *database, uint64_t id, slice_t body);
/* The result is valid until the next fetch. It is absent if the body is missing or damaged, or the query failed. */
slice_t shared_bodies_fetch(database_t *database, uint64_t id);
/* Counts the references that a row has gained and lost. */
void shared_bodies_count(database_t *database, const head_t *head, live_t before, live_t after);
/* Needed before a commit. */
void shared_bodies_save(database_t *database);
/* Saves, and deletes the bodies that have no reference. No row writer may have an open row. */
void shared_bodies_collect(database_t *database);

#endif
