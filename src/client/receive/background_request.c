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

/*
 * When to stop waiting for a link. A network consumer's last acknowledgements are nowhere else, so a restart is worth
 * waiting for, and so is a login, which takes long when a restart brings all clients back at once.
 */
static int64_t give_up_ms(const scope_t *scope)
{
    const rpc_channel_t *rpc = &scope->rpc;
    if (rpc->is_ready)
        return NEVER;
    if (!scope_is_network(scope))
        return 0;
    return rpc_is_logging_in(rpc) ? NEVER : rpc->lost_ms + RPC_RESTART_MS;
}

void background_requests_await(session_receiver_t *receiver, const deadline_t *deadline)
{
    while (!list_is_empty(&receiver->background_requests)) {
        deadline_t bounded = *deadline;
        bounded.at_ms = MIN(bounded.at_ms, give_up_ms(receiver->scope));
        if (clock_boot_ms() >= deadline_effective_ms(&bounded))
            return;
        deadline_wait(&bounded, rpc_socket(&receiver->scope->rpc));
    }
}

void background_requests_abandon(session_receiver_t *receiver)
{
    LIST_EACH (background_request_t, background, &receiver->background_requests, link)
        background_request_leave_session(background);
}
