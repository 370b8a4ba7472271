/*
 * Parcels: runs that the session keeps a copy of, to resend to a restarted dispatcher, to give to send callbacks, or
 * both. A parcel with no run keeps the place of another call's callback among those. All of this needs the mutex.
 */
#ifndef CLIENT_SEND_PENDING_SEND_H
#define CLIENT_SEND_PENDING_SEND_H

#include <zjms/send_options.h>

#include "client/send/sender.h"

/* Who is to hear how a send ended. */
typedef struct {
    zjms_completion_t completion; /* NULL for the caller itself */
    void *user;
    uint64_t producer;
    int64_t timeout_ms; /* for the answer */
} send_callback_t;

/* A call that returned before its answer. */
typedef struct {
    request_t *request; /* NULL when it was done at once */
    /* Runs on the callbacks' thread, once the request is answered or time is up, and gives the outcome. */
    zjms_err_t (*finish)(request_t *request, const deadline_t *deadline);
    zjms_done_t done; /* may be NULL */
    void *user;
} async_call_t;

typedef struct pending_send {
    block_t life; /* the callbacks' messages borrow from it */
    list_t link;
    session_sender_t *sender;
    request_t request; /* all zeros when the dispatcher gives no answer for it */
    zjms_completion_t completion;
    async_call_t async_call;
    bool is_given_up; /* its follower's request */
    uint64_t producer;
    int64_t deadline_ms; /* after which its callbacks are told that it is in doubt */
    batch_t batch;
    buffer_t messages;
    buffer_t users; /* a pointer for each message */
    char destination[];
} pending_send_t;

/* Wait while too much awaits its callbacks, and start their thread. */
zjms_err_t pending_sends_await_space(session_sender_t *sender, const deadline_t *deadline);
bool pending_sends_have_space(const session_sender_t *sender);

/*
 * Make room for a message in the open parcel or a new one, so that pending_send_add cannot fail. One that `is_answered`
 * has a request of its own at the dispatcher. Follow it with pending_send_add or pending_send_cancel, without releasing
 * the mutex.
 */
zjms_err_t pending_send_reserve(session_sender_t *sender, const outgoing_t *message, size_t size,
                                const send_callback_t *callback, bool is_answered, pending_send_t **self_p);
void pending_send_add(pending_send_t *self, const outgoing_t *message, void *user);
void pending_send_cancel(pending_send_t *self);
/* Wait for the answer to a parcel that has no callback, and free it. */
zjms_err_t pending_send_await(pending_send_t *self, const deadline_t *deadline);

/* Make sure that pending_sends_add_call cannot fail. */
zjms_err_t pending_sends_reserve_call(session_sender_t *sender);
void pending_sends_add_call(session_sender_t *sender, async_call_t async_call);

/* Wait for the callbacks of all earlier sends. Those with no answer in time are told that they are in doubt. */
void pending_sends_drain(session_sender_t *sender, const deadline_t *deadline);

#endif
