/* Gives a new subscriber the last values: a live one a page at a time, and a stored subscription all at once. */
#ifndef QUEUE_VALUES_SNAPSHOT_H
#define QUEUE_VALUES_SNAPSHOT_H

#include "queue/binding/subscription.h"

/* The fields of VERB_LAST_VALUES. */
typedef struct {
    uid128_t host; /* This is all zeros for the host that was asked. */
    slice_t pattern;
    slice_t selector;
    bool is_first; /* It has no cursor, or one from before a restart. */
    uint64_t cursor;
} snapshot_request_t;

zjms_err_t snapshot_request_scan(const engine_t *engine, slice_t fields, snapshot_request_t *request);
/* Reply with this host's next page. `is_complete` is false if some publisher may have sent more than is here. */
void snapshot_reply(engine_t *engine, reply_address_t reply_to, const snapshot_request_t *request, bool is_complete);
/* Pass the request on to the host that it names, and that host's reply back. */
zjms_err_t snapshot_relay(engine_t *engine, reply_address_t reply_to, uid128_t host, slice_t fields);

/* Copy this host's values to a subscription, at the moment when this host starts to feed it. */
void snapshot_seed(subscription_t *subscription);

#endif
