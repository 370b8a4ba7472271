/*
 * Keeps the latest message for each key of the topics that have a last_value_key. All of them are in memory, and the
 * persistent ones are records in the store too.
 */
#ifndef QUEUE_VALUES_LAST_VALUES_H
#define QUEUE_VALUES_LAST_VALUES_H

#include "queue/values/state.h"

typedef struct {
    char property[LAST_VALUE_KEY_SIZE]; /* This is empty for a destination that keeps no last values. */
    int64_t max_age_ms;
} value_policy_t;

value_policy_t last_values_policy(engine_t *engine, slice_t destination);

/* Return how much more memory keeping the batch would take, at most. */
uint64_t last_values_growth(engine_t *engine, const batch_t *batch, const value_policy_t *keeping);
/*
 * Keep the batch's messages. Returns false if it stopped at a malformed one. Unless `refused_p` is NULL, those that
 * would pass the limit on memory are counted there and left out, and their keys have no value.
 */
bool last_values_keep(engine_t *engine, const batch_t *batch, const value_policy_t *keeping, uint32_t *refused_p);
/* Remove the values of the topics that match the pattern, or only those for `key` if it is present. Returns how many.
 */
uint64_t last_values_clear(engine_t *engine, slice_t pattern, slice_t key);

/* Keep a value that another host has handed over, in place of any that the key has. */
void last_value_adopt(engine_t *engine, const last_value_t *value);
zjms_err_t last_value_restore(engine_t *engine, slice_t record);
/* At start-up and after a reload, drop the values of the topics whose last_value_key has gone or changed. */
void last_values_review(engine_t *engine);

#endif
