#include "client/settlement.h"

#include <stdlib.h>

static void settlement_free(request_t *self)
{
    request_end(self);
    free(self);
}

request_t *settlement_new(zjms_session_t *session, verb_t verb, uint32_t field_count, on_loss_t on_loss)
{
    request_t *self = malloc(sizeof *self);
    if (self)
        request_begin(self, &session->connection->dialog, verb, field_count, on_loss);
    return self;
}

zjms_err_t settlement_send(request_t *self)
{
    if (!self)
        return error_no_memory();
    zjms_err_t err = request_send(self);
    if (err != ZJMS_OK)
        settlement_free(self);
    return err;
}

zjms_err_t settlement_finish(request_t *self, const patience_t *patience)
{
    zjms_err_t err = request_await(self, patience);
    if (request_is_pending(self))
        self->on_answer = settlement_free;
    else
        settlement_free(self);
    return err;
}
