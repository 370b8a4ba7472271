/* A producer, as the send path and its connection see it. */
#ifndef CLIENT_API_PRODUCER_H
#define CLIENT_API_PRODUCER_H

#include <zjms/producer.h>

#include "client/api/session.h"
#include "client/send/send_route.h"
#include "client/util/readiness.h"
#include "client/util/send_options.h"

struct zjms_producer {
    child_t child;
    atomic_uint references; /* the handle, and any thread that is closing it */
    zjms_session_t *session;
    uint64_t number;
    zjms_destination_t *destination; /* or NULL */
    send_route_t *route;             /* with no `destination`, the route of the last send */
    atomic_bool is_closed;           /* also set when its session closes */
    unsigned calls;

    /* Only the thread that is using the session touches these. */
    delivery_t delivery;
    int64_t send_timeout_ms;
    bool has_send_timeout;
    bool disable_message_id;
    bool disable_message_timestamp;
    zjms_message_t *overrides; /* or NULL */

    /* The last reading of both clocks. A send rereads the boot clock only when the wall clock has changed. */
    int64_t wall_ms;
    int64_t boot_ms;

    readiness_t writable;
    list_t watched;
    bool watches_uplink;
};

/* Fail if the producer is NULL, inherited or closed. Needs no mutex. */
zjms_err_t producer_check(const zjms_producer_t *self);
/* Set the producer's own properties and headers on a message. Needs no mutex. */
zjms_err_t producer_override(zjms_producer_t *self, zjms_message_t *message);
void producer_update_descriptor(zjms_producer_t *self);
void producers_update_descriptors(zjms_connection_t *connection);

#endif
