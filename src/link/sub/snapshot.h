/*
 * The last values that a new subscriber starts with, merged from every host. It has no socket and needs no home.
 *
 * They are read after the subscriber has begun to get live messages, so nothing is in neither. A live message may be in
 * both, or be older than the value for its key. So the snapshot remembers which message each key had.
 */
#ifndef LINK_SUB_SNAPSHOT_H
#define LINK_SUB_SNAPSHOT_H

#include "message/block.h"
#include "wire/last_value.h"

typedef struct snapshot snapshot_t;

/* A message to deliver. `block` keeps its bytes alive. */
typedef struct {
    batch_t batch;
    block_t *block;
} snapshot_value_t;

/* Values that the connection `excluded` sent are left out. */
zjms_err_t snapshot_new(uid128_t excluded, snapshot_t **self_p);
void snapshot_destroy(snapshot_t **self_p);

/* Add the values of one reply, which lie in `block`. `offset_ms` puts their times on this host's clock. */
zjms_err_t snapshot_add(snapshot_t *self, uid128_t host, int64_t offset_ms, slice_t values, block_t *block);
/* Note that some values may be missing. */
void snapshot_set_incomplete(snapshot_t *self);
bool snapshot_is_incomplete(const snapshot_t *self);

/* Return the values in the order in which they were sent. Nothing may be added afterwards. */
const snapshot_value_t *snapshot_values(snapshot_t *self, size_t *count_p);
/* Free those values. What follows still works. */
void snapshot_release_values(snapshot_t *self);

/* A quick test, which rules out every batch that was sent after the newest value. */
bool snapshot_may_cover(const snapshot_t *self, const envelope_t *envelope);
/*
 * Whether a live message must be dropped, because it or a later one for its key was among the values. `index` is added
 * to the envelope's sequence. `published_ms` is when it left its publisher, on this host's clock.
 */
bool snapshot_covers(snapshot_t *self, const envelope_t *envelope, uint32_t index, const encoded_message_t *encoded,
                     int64_t published_ms);

#endif
