#include "client/errand.h"

#include <stdlib.h>

#include "base/numbers.h"

static void errand_leave_session(errand_t *self)
{
    zjms_session_t *session = self->session;
    self->session = NULL;
    list_remove(&self->link);
    if (!session)
        return;
    condition_signal(&session->gate.changed);
    if (self->request.verb != VERB_CANCEL && --session->give_backs == 0)
        session_wake_consumers(session);
}

static void on_errand_done(request_t *request)
{
    errand_t *self = CONTAINER_OF(request, errand_t, request);
    errand_leave_session(self);
    request_end(request);
    free(self);
}

errand_t *errand_new(zjms_session_t *session, verb_t verb, uint32_t field_count)
{
    errand_t *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    request_begin(&self->request, &session->connection->dialog, verb, field_count, ON_LOSS_RESEND);
    self->request.on_answer = on_errand_done;
    self->session = session;
    list_append(&session->errands, &self->link);
    session->give_backs += verb != VERB_CANCEL;
    return self;
}

void errand_send(errand_t *self)
{
    if (self && request_send(&self->request) != ZJMS_OK)
        on_errand_done(&self->request);
}

void errands_await(zjms_session_t *session, const patience_t *patience)
{
    dialog_t *dialog = &session->connection->dialog;
    while (!list_is_empty(&session->errands) && dialog->is_ready && patience_wait(patience, dialog_socket(dialog)))
        ;
}

void errands_abandon(zjms_session_t *session)
{
    LIST_EACH (errand_t, errand, &session->errands, link)
        errand_leave_session(errand);
}
