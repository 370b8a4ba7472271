/*
 * A pending send is the session's copy of a message batch. It is kept to resend to a restarted dispatcher, to pass to
 * send callbacks, or both. An async commit or acknowledge gets an entry with no messages, so that all callbacks run in
 * the order of their calls. Call these with the mutex held.
 */
#ifndef CLIENT_SEND_PENDING_SEND_H
#define CLIENT_SEND_PENDING_SEND_H

#include <zjms/send_options.h>

#include "client/send/sender.h"

/* How the outcome of a send is reported. */
typedef struct {
    zjms_completion_t completion; /* NULL for a blocking send */
    void *user;
    uint64_t producer;
    int64_t timeout_ms; /* how long to wait for the reply */
} send_callback_t;

/* An async commit or acknowledge, which returned before its reply. */
typedef struct {
    request_t *request; /* NULL when it needed no request */
    /* Returns the call's outcome. It runs on the callback thread, after the reply or the deadline. */
    zjms_err_t (*finish)(request_t *request, const deadline_t *deadline);
    zjms_done_t done; /* may be NULL */
    void *user;
} async_call_t;

typedef struct pending_send {
    block_t life; /* the messages that callbacks get point into this entry */
    list_t link;
    session_sender_t *sender;
    request_t request; /* zeroed when the send gets no reply */
    zjms_completion_t completion;
    async_call_t async_call;
    bool is_given_up; /* the deadline of `async_call` has passed */
    uint64_t producer;
    int64_t deadline_ms;  /* with no reply by then, the callbacks get ZJMS_EINDOUBT */
    uid128_t incarnation; /* of the dispatcher that it was first written to */
    batch_t batch;
    buffer_t messages;
    buffer_t users; /* one `user` pointer for each message */
    char destination[];
} pending_send_t;

/* Start the callback thread, and wait while too many bytes are pending. */
zjms_err_t pending_sends_await_space(session_sender_t *sender, const deadline_t *deadline);
bool pending_sends_have_space(const session_sender_t *sender);

/*
 * Allocate for a message in the open entry or a new one, so that pending_send_add cannot fail. `is_answered` says that
 * the dispatcher will reply to it. Follow this with pending_send_add or pending_send_cancel, without releasing the
 * mutex.
 */
zjms_err_t pending_send_reserve(session_sender_t *sender, const outgoing_t *message, size_t size,
                                const send_callback_t *callback, bool is_answered, pending_send_t **self_p);
void pending_send_add(pending_send_t *self, const outgoing_t *message, void *user);
void pending_send_cancel(pending_send_t *self);
/* Wait for the reply to a blocking send, and free its entry. */
zjms_err_t pending_send_await(pending_send_t *self, const deadline_t *deadline);

/* Allocate, so that pending_sends_add_call cannot fail. */
zjms_err_t pending_sends_reserve_call(session_sender_t *sender);
void pending_sends_add_call(session_sender_t *sender, async_call_t async_call);

/* Wait for the callbacks of all earlier sends. Those with no reply by the deadline get ZJMS_EINDOUBT. */
void pending_sends_drain(session_sender_t *sender, const deadline_t *deadline);

#endif
