/*
 * Parcels: runs that the session keeps a copy of, to resend to a restarted dispatcher, to give to send callbacks, or
 * both. A parcel with no run keeps the place of another call's callback among those. All of this needs the mutex.
 */
#ifndef CLIENT_PARCEL_H
#define CLIENT_PARCEL_H

#include <zjms/send_options.h>

#include "client/session.h"

/* Who is to hear how a send ended. */
typedef struct {
    zjms_completion_t completion; /* NULL for the caller itself */
    void *user;
    uint64_t producer;
    int64_t timeout_ms; /* for the answer */
} sender_t;

/* A call that returned before its answer. */
typedef struct {
    request_t *request; /* NULL when it was done at once */
    /* Runs on the callbacks' thread, once the request is answered or time is up, and gives the outcome. */
    zjms_err_t (*finish)(request_t *request, const patience_t *patience);
    zjms_done_t done; /* may be NULL */
    void *user;
} follower_t;

typedef struct parcel {
    block_t life; /* the callbacks' messages borrow from it */
    list_t link;
    zjms_session_t *session;
    request_t request; /* all zeros when the dispatcher gives no answer for it */
    zjms_completion_t completion;
    follower_t follower;
    bool is_given_up; /* its follower's request */
    uint64_t producer;
    int64_t deadline_ms; /* after which its callbacks are told that it is in doubt */
    batch_t batch;
    buffer_t messages;
    buffer_t users; /* a pointer for each message */
    char destination[];
} parcel_t;

/* Wait while too much awaits its callbacks, and start their thread. */
zjms_err_t parcels_await_room(zjms_session_t *session, const patience_t *patience);
bool parcels_have_room(const zjms_session_t *session);

/*
 * Make room for a message in the open parcel or a new one, so that parcel_add cannot fail. One that `is_answered` has
 * a request of its own at the dispatcher. Follow it with parcel_add or parcel_cancel, without releasing the mutex.
 */
zjms_err_t parcel_reserve(zjms_session_t *session, const outgoing_t *message, size_t size, const sender_t *sender,
                          bool is_answered, parcel_t **self_p);
void parcel_add(parcel_t *self, const outgoing_t *message, void *user);
void parcel_cancel(parcel_t *self);
/* Wait for the answer to a parcel that has no callback, and free it. */
zjms_err_t parcel_await(parcel_t *self, const patience_t *patience);

/* Make sure that parcels_follow cannot fail. */
zjms_err_t parcels_prepare_follower(zjms_session_t *session);
void parcels_follow(zjms_session_t *session, follower_t follower);

/* Wait for the callbacks of all earlier sends. Those with no answer in time are told that they are in doubt. */
void parcels_drain(zjms_session_t *session, const patience_t *patience);

#endif
