#include "client/receive/background_request.h"

#include <stdlib.h>

#include "base/numbers.h"

static void background_request_leave_session(background_request_t *self)
{
    session_receiver_t *receiver = self->receiver;
    self->receiver = NULL;
    list_remove(&self->link);
    if (!receiver)
        return;
    condition_signal(&receiver->guard->changed);
    if (self->request.verb != VERB_CANCEL && --receiver->pending_releases == 0)
        session_receiver_wake(receiver);
}

static void on_done(request_t *request)
{
    background_request_t *self = CONTAINER_OF(request, background_request_t, request);
    background_request_leave_session(self);
    request_end(request);
    free(self);
}

background_request_t *background_request_new(session_receiver_t *receiver, verb_t verb, uint32_t field_count)
{
    background_request_t *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    request_begin(&self->request, &receiver->scope->rpc, verb, field_count, ON_LOSS_RESEND);
    self->request.on_answer = on_done;
    self->receiver = receiver;
    list_append(&receiver->background_requests, &self->link);
    receiver->pending_releases += verb != VERB_CANCEL;
    return self;
}

void background_request_send(background_request_t *self)
{
    if (self && request_send(&self->request) != ZJMS_OK)
        on_done(&self->request);
}

void background_requests_await(session_receiver_t *receiver, const deadline_t *deadline)
{
    rpc_channel_t *rpc = &receiver->scope->rpc;
    for (bool has_time = true; has_time && !list_is_empty(&receiver->background_requests);) {
        deadline_t bounded = *deadline;
        /* A network consumer's last acknowledgements are nowhere else, so a restart is worth waiting for. */
        if (!rpc->is_ready)
            bounded.at_ms = scope_is_network(receiver->scope) ? MIN(bounded.at_ms, rpc->lost_ms + RPC_RESTART_MS) : 0;
        has_time = clock_boot_ms() < bounded.at_ms && deadline_wait(&bounded, rpc_socket(rpc));
    }
}

void background_requests_abandon(session_receiver_t *receiver)
{
    LIST_EACH (background_request_t, background, &receiver->background_requests, link)
        background_request_leave_session(background);
}
