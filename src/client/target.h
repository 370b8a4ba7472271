/*
 * A connection's way to one destination, shared by its producers: the dispatcher's credit, the route to live
 * subscribers, and a block of message ids. All of this needs the mutex.
 */
#ifndef CLIENT_TARGET_H
#define CLIENT_TARGET_H

#include "base/name.h"
#include "client/connection.h"

#define TARGET_ANY_SENDER UINT64_MAX

/* Positions are in item bytes written to the dispatcher for this destination. */
typedef struct {
    uint64_t written;
    uint64_t limit;
    uint64_t renew_at; /* ask ahead of time from here */
    int64_t lease_end_ms;
    int64_t renew_at_ms;
    uint64_t wanted;   /* the size that was last refused for want of room */
    bool is_hopeless;  /* the last answer was an error that waiting will not mend */
    request_t renewal; /* asked with no caller waiting */
    uint64_t written_at_renewal;
    int64_t renewed_ms;
    reactor_timer_t retry;
} credit_t;

typedef struct target {
    zjms_connection_t *connection;
    unsigned references;
    list_t idle;
    slice_t name;
    route_t *route; /* NULL for a queue */
    credit_t credit;
    unsigned watchers; /* producers with descriptors */
    uint64_t sender;   /* the session that has sent non-persistent messages here, or TARGET_ANY_SENDER */
    /* Ids come in blocks, so that sends to several destinations in turn still form runs. */
    uint64_t next_sequence;
    uint64_t end_sequence;
    bool is_temporary;
    bool may_be_unjoined; /* this host may never have heard of the topic's subscriptions */
    uint64_t checked_generation;
    int64_t recheck_ms;
    char text[];
} target_t;

/* `name` is canonical and followed by a NUL. */
zjms_err_t target_acquire(zjms_session_t *session, slice_t name, target_t **self_p);
void target_release(target_t **self_p);
/* Check with the dispatcher that a queue exists, or have it made. Needs no room in it. */
zjms_err_t target_validate(target_t *self, gate_t *gate);
/* ZJMS_EDESTINATION once a temporary destination is gone. It may wait for the other hosts of a group. */
zjms_err_t target_check_temporary(target_t *self, const patience_t *patience);

static inline bool target_needs_check(const target_t *self, int64_t now_ms)
{
    return self->is_temporary &&
           (now_ms >= self->recheck_ms ||
            self->checked_generation != registry_generation(self->connection->home, REGISTRY_TEMPORARIES));
}

void target_take_sequences(target_t *self);

/* The next message's sequence number. Whoever uses it raises `next_sequence`. */
static inline uint64_t target_sequence(target_t *self)
{
    if (self->next_sequence == self->end_sequence)
        target_take_sequences(self);
    return self->next_sequence;
}

/* Drop the credit for a destination that refused a message, and return its `sender`. */
uint64_t targets_refuse(zjms_connection_t *connection, slice_t destination);
void targets_lose_link(zjms_connection_t *connection);
void targets_close(zjms_connection_t *connection);

/* The rest is in credit.c. Credit implies that the dialog is ready. */
static inline bool credit_covers(const credit_t *self, size_t size, int64_t now_ms)
{
    return self->written + size <= self->limit && now_ms < self->lease_end_ms;
}

/* While a stored subscription is full there is no credit, but there may be room for a message that it rejects. */
typedef struct {
    const outgoing_t *outgoing;
    bool has_room;
} sample_t;

/* Wait until the credit covers `size`, or the sample, which may be NULL, has room; a size of 0 only asks once. */
zjms_err_t credit_await(target_t *target, size_t size, sample_t *sample, const patience_t *patience);
void credit_renew(target_t *target);
void credit_drop(credit_t *self);
/* Whether a send would return without waiting for room. After false, the descriptors are updated when that changes. */
bool target_has_room(target_t *self);

static inline void credit_spend(target_t *target, size_t size, int64_t now_ms)
{
    credit_t *self = &target->credit;
    self->written += size;
    if (self->written >= self->renew_at || now_ms >= self->renew_at_ms)
        credit_renew(target);
}

#endif
