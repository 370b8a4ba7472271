#include "client/receive/ack_request.h"

#include <stdlib.h>

static void ack_request_free(request_t *self)
{
    request_end(self);
    free(self);
}

request_t *ack_request_new(session_receiver_t *receiver, verb_t verb, uint32_t field_count, on_loss_t on_loss)
{
    request_t *self = malloc(sizeof *self);
    if (self)
        request_begin(self, &receiver->scope->rpc, verb, field_count, on_loss);
    return self;
}

zjms_err_t ack_request_send(request_t *self)
{
    if (!self)
        return error_no_memory();
    zjms_err_t err = request_send(self);
    if (err != ZJMS_OK)
        ack_request_free(self);
    return err;
}

zjms_err_t ack_request_finish(request_t *self, const deadline_t *deadline)
{
    zjms_err_t err = request_await(self, deadline);
    if (request_is_pending(self))
        self->on_answer = ack_request_free;
    else
        ack_request_free(self);
    return err;
}
