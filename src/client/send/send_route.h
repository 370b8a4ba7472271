/*
 * A send route is a connection's state for one destination, shared by its producers: the dispatcher's credit, the route
 * to live subscribers, and a block of message ids. Call everything here with the mutex held.
 */
#ifndef CLIENT_SEND_SEND_ROUTE_H
#define CLIENT_SEND_SEND_ROUTE_H

#include "base/name.h"
#include "client/rpc/scope.h"
#include "link/pub/publisher.h"
#include "registry/record.h"

#define SEND_ROUTE_ANY_SENDER UINT64_MAX

/* The right to send to one destination. `written`, `limit` and `renew_at` count bytes of encoded messages. */
typedef struct {
    uint64_t written;
    uint64_t limit;
    uint64_t renew_at; /* at this count, ask for more before it runs out */
    int64_t lease_end_ms;
    int64_t renew_at_ms;
    uint64_t wanted;          /* the size that the dispatcher last refused as full */
    bool has_permanent_error; /* the last reply was an error that waiting will not fix */
    request_t renewal;        /* the credit request that no caller waits for */
    uint64_t written_at_renewal;
    int64_t renewed_ms;
    reactor_timer_t retry;
    bool has_line_moved;       /* the last request waited behind large messages that got their turn */
    uint64_t max_message_size; /* the dispatcher's, when it granted this */
    uint64_t relayed_at_ask;   /* the routes' `relayed_written` at its last request */
} credit_t;

/* All of a connection's send routes. */
typedef struct {
    scope_t *scope;
    publisher_t *publisher; /* NULL over the network, where every message goes to the dispatcher */
    struct _zhashx_t *by_name;
    list_t idle; /* the routes that nothing refers to, oldest first */
    size_t idle_count;
    uint64_t next_sequence;
    /* The bytes for all relayed topics: written, written before the last request for credit, and known to be read. */
    uint64_t relayed_written;
    uint64_t relayed_asked;
    uint64_t relayed_read;
    void (*on_credit)(void *user); /* the credit of a route with watchers may have changed */
    void *user;
} send_routes_t;

typedef struct send_route {
    scope_t *scope;
    send_routes_t *routes;
    unsigned references;
    list_t idle;
    slice_t name;
    route_t *live_route; /* NULL for a queue, and over the network */
    credit_t credit;
    unsigned watchers;      /* how many producers have a descriptor for it */
    uint64_t sender_number; /* the session that sent non-persistent messages here, or SEND_ROUTE_ANY_SENDER */
    /* Ids are allocated in blocks, so that sends which alternate between destinations still form batches. */
    uint64_t next_sequence;
    uint64_t end_sequence;
    bool is_relayed; /* a topic, over the network */
    bool is_temporary;
    bool may_be_unjoined; /* this host may never have reached the peers that know the subscriptions */
    uint64_t checked_generation;
    int64_t recheck_ms;
    char text[];
} send_route_t;

/* Find or make the route, and take a reference. `name` is canonical and followed by a NUL. */
zjms_err_t send_route_acquire(send_routes_t *routes, uint64_t sender_number, slice_t name, send_route_t **self_p);
void send_route_release(send_route_t **self_p);
/* Check that the destination exists. The dispatcher creates a missing queue if it may. A full queue passes. */
zjms_err_t send_route_validate(send_route_t *self, close_guard_t *guard);
/* Fail with ZJMS_EDESTINATION if a temporary destination is gone. This may wait for the other hosts. */
zjms_err_t send_route_check_temporary(send_route_t *self, const deadline_t *deadline);

static inline bool send_route_needs_check(const send_route_t *self, int64_t now_ms)
{
    return self->is_temporary &&
           (now_ms >= self->recheck_ms || self->checked_generation != scope_temporaries_generation(self->scope));
}

void send_route_take_sequences(send_route_t *self);

/* The next message's sequence number. The caller that uses it increments `next_sequence`. */
static inline uint64_t send_route_sequence(send_route_t *self)
{
    if (self->next_sequence == self->end_sequence)
        send_route_take_sequences(self);
    return self->next_sequence;
}

/* Drop the credit of a destination that refused a message, and return its `sender_number`. */
uint64_t send_routes_refuse(send_routes_t *routes, slice_t destination);
void send_routes_drop_credit(send_routes_t *routes);
/* Free the idle routes. By then there are no others. */
void send_routes_close(send_routes_t *routes);
/* These two need no mutex. The owner makes and destroys the publisher. */
void send_routes_init(send_routes_t *routes, scope_t *scope, void (*on_credit)(void *user), void *user);
void send_routes_free(send_routes_t *routes);

/* The rest is implemented in credit.c. A route has credit only while the RPC channel is ready. */
static inline bool credit_covers(const credit_t *self, size_t size, int64_t now_ms)
{
    return self->written + size <= self->limit && size <= self->max_message_size && now_ms < self->lease_end_ms;
}

/*
 * A topic gets no credit while one of its stored subscriptions is full. A message that this subscription's selector
 * rejects can still be sent, so a credit request carries the message as a sample.
 */
typedef struct {
    const outgoing_t *outgoing;
    bool fits;
} sample_t;

/*
 * Wait until the credit covers `size`, or the sample, which may be NULL, fits. A size of 0 only asks once. It also
 * succeeds when it sets `has_line_moved`: the caller then restarts its timeout, and calls again if need be.
 */
zjms_err_t credit_await(send_route_t *route, size_t size, sample_t *sample, const deadline_t *deadline);
void credit_renew(send_route_t *route);
void credit_drop(credit_t *self);
/* Whether a send would not have to wait for credit. After false, `on_credit` is called when that may have changed. */
bool send_route_is_writable(send_route_t *self);

/* Each topic has credit of its own. This bounds their sum, which a single slow subscriber could be sent. */
void credit_count_relayed(send_route_t *route, size_t size);

static inline void credit_spend(send_route_t *route, size_t size, int64_t now_ms)
{
    credit_t *self = &route->credit;
    self->written += size;
    if (route->is_relayed)
        credit_count_relayed(route, size);
    if (self->written >= self->renew_at || now_ms >= self->renew_at_ms)
        credit_renew(route);
}

#endif
