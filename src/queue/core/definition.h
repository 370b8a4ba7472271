/* A definition describes the queue or subscription that a consumer asks for. */
#ifndef QUEUE_CORE_DEFINITION_H
#define QUEUE_CORE_DEFINITION_H

#include "queue/core/core.h"

typedef struct {
    char *name;
    char *client_id; /* This may be NULL. */
    bool is_durable;
} subscription_key_t;

/* The consumer asks for a queue or, if `key.name` is set, for a subscription to a topic. */
typedef struct {
    char *destination;
    char *selector;
    subscription_key_t key;
    subscription_kind_t kind;
    bool no_local;
    char *user; /* This is who made the subscription, or NULL (binding/ownership.h). */
    /* These two matter only while a subscription is being opened. */
    intent_t intent;
    int64_t wait_ms; /* This is how long to wait for the other hosts. */
} definition_t;

/* Read and check the last three fields of VERB_CONSUME. The caller frees the result, even on failure. */
zjms_err_t definition_scan(scan_t *fields, const char *client_id, definition_t *self);
void definition_pack(buffer_t *out, const definition_t *self);
void definition_free(definition_t *self);
/* Fill in the fields of an announcement that describe a subscription. */
void definition_describe(const definition_t *definition, announcement_t *announcement);
/* Return whether both are of the same kind and would get the same messages, however their selectors are spelt. */
bool definition_is_same(const definition_t *a, const definition_t *b);
/* Append each difference, such as "its topic is topic:a, not topic:b". */
void definition_explain_difference(const definition_t *existing, const definition_t *wanted, buffer_t *out);
bool subscription_keys_equal(const subscription_key_t *a, const subscription_key_t *b);

#endif
