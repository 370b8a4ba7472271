/*
 * Subscribes to a live topic through the dispatcher, for a network connection. It feeds a subscriber, which orders and
 * buffers the messages as it does for a local one. When the link breaks, that reports a gap of unknown size, and this
 * subscribes again on the next link. Call everything here with the mutex held.
 */
#ifndef CLIENT_RECEIVE_RELAY_CLIENT_H
#define CLIENT_RECEIVE_RELAY_CLIENT_H

#include "client/receive/source.h"
#include "link/sub/subscriber.h"

typedef struct relay_client relay_client_t;

/*
 * Subscribe, and wait until the other hosts know of it. Where
 * `policy` has its defaults, the dispatcher's replaces it. `source` is woken for each arrival, and ended if the
 * dispatcher ends the subscription. Destroy it even after a failure.
 */
zjms_err_t relay_client_new(session_receiver_t *receiver, source_t *source, slice_t topic, criteria_t criteria,
                            policy_t *policy, relay_client_t **self_p);
void relay_client_destroy(relay_client_t **self_p);
/* The subscriber lasts as long as it does. */
subscriber_t *relay_client_subscriber(const relay_client_t *self);
/* Whether any of its topics may have last values. */
bool relay_client_has_keys(const relay_client_t *self);

/* Wait briefly until a message is ready, or the dispatcher has said that it has none. It must outlast the wait. */
void relay_client_poll(relay_client_t *self, close_guard_t *guard);

/* VERB_RELAYED and VERB_ENDED. The second ignores a consumer of another kind. */
void relay_clients_deliver(receivers_t *receivers, scan_t *fields);
void relay_clients_end(receivers_t *receivers, scan_t fields);
void relay_clients_lose_link(receivers_t *receivers);
void relay_clients_resume(receivers_t *receivers);

#endif
