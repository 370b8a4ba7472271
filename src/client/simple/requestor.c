/*
 * The public requestor class, which sends a request and waits for its reply.
 *
 * When a request fails, the requestor deletes its reply destination, so that a late reply cannot arrive. Extra replies
 * to a request that succeeded, as from several servers on a topic, are recognised by their correlation id and dropped.
 */
#include <stdlib.h>
#include <zjms.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "client/api/session.h"
#include "client/util/argument.h"
#include "message/id.h"

struct zjms_requestor {
    zjms_session_t *session;
    zjms_producer_t *producer;
    bool is_queue;
    pthread_mutex_t busy; /* held during a request, so that destroy can wait for it */
    zjms_destination_t *reply_to;
    zjms_consumer_t *replies;
};

static zjms_err_t requestor_listen(zjms_requestor_t *self)
{
    zjms_err_t err = ZJMS_OK;
    if (!self->reply_to)
        err = self->is_queue ? zjms_session_new_temporary_queue(self->session, &self->reply_to)
                             : zjms_session_new_temporary_topic(self->session, &self->reply_to);
    if (err == ZJMS_OK && !self->replies)
        err = zjms_consumer_new(self->session, self->reply_to, NULL, &self->replies);
    return err;
}

static void requestor_stop_listening(zjms_requestor_t *self)
{
    failure_t last;
    error_save(&last, ZJMS_OK);
    zjms_consumer_destroy(&self->replies);
    if (self->reply_to)
        zjms_connection_delete_temporary(self->session->connection, self->reply_to);
    zjms_destination_destroy(&self->reply_to);
    error_restore(&last);
}

static void requestor_free(zjms_requestor_t *self)
{
    requestor_stop_listening(self);
    zjms_producer_destroy(&self->producer);
    session_release(self->session);
    pthread_mutex_destroy(&self->busy);
    free(self);
}

zjms_err_t zjms_requestor_new(zjms_session_t *session, const zjms_destination_t *destination, zjms_requestor_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    zjms_err_t err = session_check(session);
    if (err != ZJMS_OK)
        return err;
    if (!destination)
        return error_set(ZJMS_EDESTINATION, "a requestor needs a destination");
    if (!session_is_automatic(session))
        return error_set(ZJMS_ESTATE, "a requestor needs a ZJMS_AUTO_ACKNOWLEDGE or ZJMS_DUPS_OK_ACKNOWLEDGE session");
    zjms_requestor_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    pthread_mutex_init(&self->busy, NULL);
    self->session = session_retain(session);
    self->is_queue = zjms_destination_is_queue(destination);
    err = zjms_producer_new(session, destination, &self->producer);
    if (err == ZJMS_OK)
        err = requestor_listen(self);
    if (err == ZJMS_OK)
        *self_p = self;
    else
        requestor_free(self);
    return err;
}

zjms_err_t zjms_requestor_close(zjms_requestor_t *self)
{
    return self ? zjms_session_close(self->session) : argument_missing("the requestor");
}

void zjms_requestor_destroy(zjms_requestor_t **self_p)
{
    if (!self_p || !*self_p)
        return;
    zjms_requestor_t *self = *self_p;
    *self_p = NULL;
    if (scope_is_inherited(self->session->scope))
        return;
    session_dispose(self->session);
    pthread_mutex_lock(&self->busy);
    pthread_mutex_unlock(&self->busy);
    requestor_free(self);
}

zjms_producer_t *zjms_requestor_producer(zjms_requestor_t *self)
{
    return self ? self->producer : NULL;
}

static bool answers_earlier_request(zjms_message_t *reply, zjms_message_t *request)
{
    const char *correlation_id = NULL;
    const char *request_id = NULL;
    const char *request_correlation_id = NULL;
    zjms_message_get_correlation_id(reply, &correlation_id);
    zjms_message_get_id(request, &request_id);
    zjms_message_get_correlation_id(request, &request_correlation_id);
    if (!correlation_id || slice_is(slice_of(request_correlation_id), correlation_id))
        return false;
    uid128_t answered_origin, origin;
    uint64_t answered_sequence, sequence;
    return message_id_parse(slice_of(correlation_id), &answered_origin, &answered_sequence) &&
           message_id_parse(slice_of(request_id), &origin, &sequence) && uid_equals(answered_origin, origin) &&
           answered_sequence < sequence;
}

static zjms_err_t requestor_await(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                  zjms_message_t **reply_p)
{
    int64_t deadline_ms = time_after(clock_boot_ms(), timeout_ms);
    for (;;) {
        zjms_err_t err = zjms_consumer_receive(self->replies, timeout_ms, reply_p);
        if (err != ZJMS_OK || !answers_earlier_request(*reply_p, request))
            return err;
        zjms_message_destroy(reply_p);
        if (deadline_ms != NEVER)
            timeout_ms = time_left_ms(deadline_ms);
    }
}

static zjms_err_t exchange(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                           zjms_message_t **reply_p)
{
    zjms_err_t err = requestor_listen(self);
    if (err == ZJMS_OK)
        err = zjms_message_set_reply_to(request, self->reply_to);
    if (err != ZJMS_OK)
        return err;
    err = zjms_producer_send(self->producer, request);
    if (err == ZJMS_OK)
        err = requestor_await(self, request, timeout_ms, reply_p);
    if (err != ZJMS_OK)
        requestor_stop_listening(self);
    return err;
}

zjms_err_t zjms_requestor_request(zjms_requestor_t *self, zjms_message_t *request, int64_t timeout_ms,
                                  zjms_message_t **reply_p)
{
    if (!reply_p)
        return argument_missing("the place for the result");
    *reply_p = NULL;
    if (!self || !request)
        return argument_missing("the requestor or the request");
    zjms_err_t err = argument_check_timeout("timeout", timeout_ms);
    if (err == ZJMS_OK)
        err = session_check(self->session);
    if (err != ZJMS_OK)
        return err;
    pthread_mutex_lock(&self->busy);
    err = exchange(self, request, timeout_ms, reply_p);
    pthread_mutex_unlock(&self->busy);
    return err;
}
