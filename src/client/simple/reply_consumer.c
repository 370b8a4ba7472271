#include "client/simple/reply_consumer.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/api/consumer.h"

bool reply_consumer_has_ended(const reply_consumer_t *self)
{
    scope_lock(self->session->scope);
    const source_t *source = self->consumer ? self->consumer->source : NULL;
    bool has_ended = source && source->end && source->end->code == ZJMS_EDESTINATION;
    scope_unlock(self->session->scope);
    return has_ended;
}

zjms_err_t reply_consumer_open(reply_consumer_t *self)
{
    if (reply_consumer_has_ended(self))
        reply_consumer_close(self);
    zjms_err_t err = ZJMS_OK;
    if (!self->reply_to)
        err = zjms_destination_is_queue(self->service)
                  ? zjms_session_new_temporary_queue(self->session, &self->reply_to)
                  : zjms_session_new_temporary_topic(self->session, &self->reply_to);
    if (err == ZJMS_OK && !self->consumer)
        err = zjms_consumer_new(self->session, self->reply_to, NULL, &self->consumer);
    if (err != ZJMS_OK)
        reply_consumer_close(self);
    return err;
}

void reply_consumer_close(reply_consumer_t *self)
{
    failure_t last;
    error_save(&last, ZJMS_OK);
    zjms_consumer_destroy(&self->consumer);
    if (self->reply_to)
        zjms_connection_delete_temporary(self->session->connection, self->reply_to);
    zjms_destination_destroy(&self->reply_to);
    error_restore(&last);
}

zjms_err_t reply_consumer_explain_timeout(const reply_consumer_t *self, int64_t timeout_ms)
{
    scope_t *scope = self->session->scope;
    scope_lock(scope);
    bool is_away = zjms_destination_is_queue(self->service) && !scope->rpc.is_ready;
    const char *hint = !self->session->connection->is_started ? ": the connection is not started"
                       : is_away                              ? ": the dispatcher is away"
                                                              : "";
    scope_unlock(scope);
    return error_set(ZJMS_ETIMEDOUT, "no reply came from %s within %" PRId64 " ms%s",
                     zjms_destination_text(self->service), timeout_ms, hint);
}

zjms_err_t reply_consumer_explain_receive(const reply_consumer_t *self, zjms_err_t err)
{
    const char *cause = err == ZJMS_ECLOSED        ? "the requestor or its connection was closed"
                        : err == ZJMS_EDESTINATION ? "the destination of its replies was deleted"
                                                   : zjms_strerror(err);
    return error_set(err, "no reply can come from %s: %s", zjms_destination_text(self->service), cause);
}

zjms_err_t reply_consumer_explain(const reply_consumer_t *self, zjms_err_t err)
{
    const char *service = zjms_destination_text(self->service);
    if (err == ZJMS_OK || strstr(zjms_error_detail(), service))
        return err;
    failure_t failure;
    error_save(&failure, err);
    snprintf(failure.detail, sizeof failure.detail, "the request to %s failed: %s", service, zjms_error_detail());
    return error_restore(&failure);
}
