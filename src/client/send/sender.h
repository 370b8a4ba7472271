/*
 * The sending side of one session. confirm.c keeps its `confirms` and pending_send.c its `pending_sends`.
 * Use it with the mutex held.
 */
#ifndef CLIENT_SEND_SENDER_H
#define CLIENT_SEND_SENDER_H

#include "client/send/send_route.h"

/* Non-persistent messages that count as confirmed once the dispatcher replies to `request` or a later one. */
typedef struct {
    uint64_t request;
    uint64_t count;
} confirm_window_t;

/* How many of the session's sends are confirmed, and which are not yet. */
typedef struct {
    uint64_t accepted;    /* confirmed so far */
    uint64_t published;   /* sent to live subscribers only, and not yet confirmed */
    bool has_live_copies; /* messages counted as sent to the dispatcher also have unconfirmed live copies */
    confirm_window_t older;
    confirm_window_t newer;
    failure_t *error;        /* the first loss that no call has returned yet */
    bool error_was_reported; /* a callback or the exception listener has had it */
} confirms_t;

/* The sends that wait for a reply or for their callback to run. */
typedef struct {
    list_t list;                /* those with callbacks, in the order of the sends */
    struct pending_send *open;  /* the last in the list, while more messages may join it */
    uint64_t issued;            /* how many have joined the list */
    uint64_t completed;         /* how many have left it */
    struct pending_send *spare; /* reserved for the next async call */
    size_t bytes;
    worker_t worker;
    uint64_t current_producer; /* the one whose callback is running */
} pending_sends_t;

typedef struct {
    scope_t *scope;
    close_guard_t *guard;  /* the session's */
    send_routes_t *routes; /* the connection's */
    uint64_t number;       /* the session's */
    confirms_t confirms;
    pending_sends_t pending_sends;
} session_sender_t;

void session_sender_init(session_sender_t *self, send_routes_t *routes, close_guard_t *guard, uint64_t number);
/* Needs no mutex. */
void session_sender_free(session_sender_t *self);

#endif
