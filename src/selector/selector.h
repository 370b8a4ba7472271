/* Message selectors: compiled once, then evaluated on encoded messages from any thread. */
#ifndef SELECTOR_SELECTOR_H
#define SELECTOR_SELECTOR_H

#include "message/encoded_message.h"

typedef struct selector selector_t;

/* What a selector reads. */
typedef struct {
    const envelope_t *envelope; /* its `sequence` is that of the batch's first message */
    uint32_t index;             /* added to that sequence */
    const encoded_message_t *encoded;
    uint32_t delivery_count; /* JMSXDeliveryCount: 1 for a first delivery */
} selector_input_t;

/* An absent or blank text gives NULL, which matches everything. Errors give the position and what was expected. */
zjms_err_t selector_compile(slice_t text, selector_t **self_p);
/* The same, but it refuses a comparison such as TRUE = 0, which a stored subscription may have. */
zjms_err_t selector_compile_strictly(slice_t text, selector_t **self_p);
void selector_destroy(selector_t **self_p);
bool selector_matches(const selector_t *self, const selector_input_t *input);
/* The same for a selector that is not NULL. It also estimates the work, in steps of about a nanosecond. */
bool selector_matches_counting(const selector_t *self, const selector_input_t *input, uint64_t *steps_p);
/* Whether they differ only in spelling, so that they match the same messages. Either may be NULL. */
zjms_err_t selector_compare(const selector_t *a, const selector_t *b, bool *is_same_p);
/* ZJMS_ESELECTOR for a valid selector that compares JMSDeliveryMode with a value that it never has. */
zjms_err_t selector_check_delivery_mode(const selector_t *self);
/* Append why the input does not match, such as "qty > 10 is false: qty is the string '12'". */
void selector_explain(const selector_t *self, const selector_input_t *input, buffer_t *out);

/*
 * For indexing many selectors. True when the selector can only match where one identifier equals one literal, as in
 * "shard = 7 AND qty > 1"; `identifier` is lent. Every input that matches has that same selector_key_of().
 */
bool selector_key(const selector_t *self, slice_t *identifier, uint64_t *key);
uint64_t selector_key_of(slice_t identifier, const selector_input_t *input);

#endif
