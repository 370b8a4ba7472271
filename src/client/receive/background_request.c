#include "client/receive/background_request.h"

#include <stdlib.h>

#include "base/numbers.h"

static void background_request_leave_session(background_request_t *self)
{
    zjms_session_t *session = self->session;
    self->session = NULL;
    list_remove(&self->link);
    if (!session)
        return;
    condition_signal(&session->guard.changed);
    if (self->request.verb != VERB_CANCEL && --session->pending_releases == 0)
        session_wake_consumers(session);
}

static void on_done(request_t *request)
{
    background_request_t *self = CONTAINER_OF(request, background_request_t, request);
    background_request_leave_session(self);
    request_end(request);
    free(self);
}

background_request_t *background_request_new(zjms_session_t *session, verb_t verb, uint32_t field_count)
{
    background_request_t *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    request_begin(&self->request, &session->connection->rpc, verb, field_count, ON_LOSS_RESEND);
    self->request.on_answer = on_done;
    self->session = session;
    list_append(&session->background_requests, &self->link);
    session->pending_releases += verb != VERB_CANCEL;
    return self;
}

void background_request_send(background_request_t *self)
{
    if (self && request_send(&self->request) != ZJMS_OK)
        on_done(&self->request);
}

void background_requests_await(zjms_session_t *session, const deadline_t *deadline)
{
    rpc_channel_t *rpc = &session->connection->rpc;
    while (!list_is_empty(&session->background_requests) && rpc->is_ready && deadline_wait(deadline, rpc_socket(rpc)))
        ;
}

void background_requests_abandon(zjms_session_t *session)
{
    LIST_EACH (background_request_t, background, &session->background_requests, link)
        background_request_leave_session(background);
}
