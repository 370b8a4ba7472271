#include "send/requester.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/output.h"
#include "common/render.h"

typedef struct {
    requester_t *owner;
    bool has_ended;
    zjms_message_t *reply;
    failure_t failure;
} slot_t;

struct requester {
    const send_options_t *options;
    zjms_requestor_t *requestor;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t sent;
    uint64_t printed;
    failure_t failure; /* nothing is printed after it, so that line N is always the reply to request N */
    buffer_t output;
    slot_t slots[]; /* a ring of --in-flight */
};

zjms_err_t requester_new(const send_options_t *options, zjms_session_t *session, const zjms_destination_t *service,
                         requester_t **self_p)
{
    requester_t *self = *self_p = calloc(1, sizeof *self + options->in_flight * sizeof(slot_t));
    if (!self)
        return error_no_memory();
    self->options = options;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->changed, NULL);
    zjms_err_t err = zjms_requestor_new(session, service, &self->requestor);
    return err != ZJMS_OK ? err : zjms_requestor_set_require_consumer(self->requestor, options->require_consumer);
}

void requester_destroy(requester_t **self_p)
{
    requester_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    zjms_requestor_destroy(&self->requestor);
    for (size_t i = 0; i < self->options->in_flight; i++)
        zjms_message_destroy(&self->slots[i].reply);
    buffer_free(&self->output);
    free(self);
}

zjms_producer_t *requester_producer(requester_t *self)
{
    return zjms_requestor_producer(self->requestor);
}

void requester_close(requester_t *self)
{
    zjms_requestor_close(self->requestor);
}

static zjms_err_t print_reply(requester_t *self, zjms_message_t *reply)
{
    buffer_t *out = &self->output;
    zjms_err_t err = self->options->json ? render_json(reply, out) : render_body(reply, out);
    if (err != ZJMS_OK)
        return err;
    if (self->options->nul_separated)
        buffer_append(out, "", 1);
    else if (out->size == 0 || out->data[out->size - 1] != '\n')
        buffer_append(out, "\n", 1);
    return output_flush(out);
}

/* One at a time, a service need not set a correlation id. */
static zjms_err_t request_and_wait(requester_t *self, zjms_message_t *message, bool *was_sent)
{
    zjms_message_t *reply;
    zjms_err_t err = zjms_requestor_request(self->requestor, message, self->options->reply_timeout_ms, &reply);
    const char *id = NULL;
    *was_sent = err == ZJMS_OK || err == ZJMS_ETIMEDOUT ||
                (err == ZJMS_ECLOSED && zjms_message_get_id(message, &id) == ZJMS_OK && id);
    if (err == ZJMS_ETIMEDOUT)
        return error_set(err, "no reply within %s; is anything serving %s?", self->options->timeout,
                         self->options->destination);
    if (err == ZJMS_OK)
        err = print_reply(self, reply);
    zjms_message_destroy(&reply);
    return err;
}

static void on_reply(zjms_message_t *reply, zjms_err_t err, const char *detail, void *user)
{
    slot_t *slot = user;
    requester_t *self = slot->owner;
    pthread_mutex_lock(&self->mutex);
    slot->has_ended = true;
    slot->reply = reply;
    if (err != ZJMS_OK)
        error_save(&slot->failure, error_set(err, "%s", detail));
    while (self->failure.code == ZJMS_OK &&
           (slot = &self->slots[self->printed % self->options->in_flight])->has_ended) {
        err = slot->reply ? print_reply(self, slot->reply) : error_restore(&slot->failure);
        zjms_message_destroy(&slot->reply);
        slot->has_ended = false;
        self->printed++;
        if (err != ZJMS_OK)
            error_save(&self->failure, error_set(err, "request %" PRIu64 ": %s", self->printed, zjms_error_detail()));
    }
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->mutex);
}

/* False if a request has failed. */
static bool await_at_most(requester_t *self, uint64_t count)
{
    pthread_mutex_lock(&self->mutex);
    while (self->failure.code == ZJMS_OK && self->sent - self->printed > count)
        pthread_cond_wait(&self->changed, &self->mutex);
    bool is_well = self->failure.code == ZJMS_OK;
    pthread_mutex_unlock(&self->mutex);
    return is_well;
}

zjms_err_t requester_send(requester_t *self, zjms_message_t *message, bool *was_sent)
{
    if (self->options->in_flight == 1)
        return request_and_wait(self, message, was_sent);
    *was_sent = false;
    if (!await_at_most(self, self->options->in_flight - 1))
        return ZJMS_OK;
    slot_t *slot = &self->slots[self->sent % self->options->in_flight];
    slot->owner = self;
    zjms_err_t err =
        zjms_requestor_request_async(self->requestor, message, self->options->reply_timeout_ms, on_reply, slot);
    *was_sent = err == ZJMS_OK;
    self->sent += *was_sent;
    return err;
}

zjms_err_t requester_finish(requester_t *self)
{
    return await_at_most(self, 0) ? ZJMS_OK : error_restore(&self->failure);
}

bool requester_has_failed(requester_t *self)
{
    return !await_at_most(self, UINT64_MAX);
}
