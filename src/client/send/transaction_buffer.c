#include "client/send/transaction_buffer.h"

#include "client/send/relayed_commit.h"
#include "client/send/send_route.h"

typedef struct {
    send_route_t *route;
    batch_t batch;
} buffered_batch_t;

static buffered_batch_t *batches_of(const transaction_buffer_t *self, size_t *count_p)
{
    *count_p = self->batches.size / sizeof(buffered_batch_t);
    return (buffered_batch_t *)(void *)self->batches.data;
}

static zjms_err_t reserve(transaction_buffer_t *self, size_t batch_bytes, size_t encoded_bytes)
{
    bool fits = buffer_reserve(&self->batches, batch_bytes) && buffer_reserve(&self->messages, encoded_bytes);
    self->batches.failed = self->messages.failed = false;
    return fits ? ZJMS_OK : error_no_memory();
}

/* The buffer must have a batch, through which the home's path is found. */
static zjms_err_t add_to_spill(transaction_buffer_t *self, slice_t messages)
{
    size_t count;
    return spill_append(&self->spill, batches_of(self, &count)->route->scope->home->path, messages);
}

static zjms_err_t spill_messages(transaction_buffer_t *self)
{
    zjms_err_t err = add_to_spill(self, buffer_slice(&self->messages));
    if (err == ZJMS_OK)
        buffer_clear(&self->messages);
    return err;
}

zjms_err_t transaction_buffer_reserve(transaction_buffer_t *self, size_t encoded_size, uint64_t limit)
{
    zjms_err_t err =
        self->messages.size > 0 && self->messages.size + encoded_size > limit ? spill_messages(self) : ZJMS_OK;
    return err != ZJMS_OK ? err : reserve(self, sizeof(buffered_batch_t), sizeof encoded_size + encoded_size);
}

void transaction_buffer_add(transaction_buffer_t *self, send_route_t *route, const outgoing_t *message,
                            size_t encoded_size)
{
    size_t count;
    buffered_batch_t *batches = batches_of(self, &count);
    if (count > 0 && batches[count - 1].route == route && batch_continues(&batches[count - 1].batch, &message->batch)) {
        batches[count - 1].batch.count++;
    } else {
        buffered_batch_t batch = {route, message->batch};
        batch.batch.count = 1;
        route->references++;
        buffer_append(&self->batches, &batch, sizeof batch);
    }
    buffer_append(&self->messages, &encoded_size, sizeof encoded_size);
    message_pack(message->message, &self->messages);
}

static void transaction_buffer_free(transaction_buffer_t *self)
{
    buffer_free(&self->batches);
    buffer_free(&self->messages);
    spill_close(&self->spill);
    *self = (transaction_buffer_t){0};
}

static zjms_err_t copy_spill(transaction_buffer_t *self, const spill_t *other)
{
    slice_t messages;
    zjms_err_t err = spill_map(other, &messages);
    if (err == ZJMS_OK)
        err = spill_messages(self);
    if (err == ZJMS_OK)
        err = add_to_spill(self, messages);
    spill_unmap(messages);
    return err;
}

zjms_err_t transaction_buffer_move(transaction_buffer_t *self, transaction_buffer_t *other)
{
    if (transaction_buffer_is_empty(self)) {
        transaction_buffer_free(self);
        *self = *other;
        *other = (transaction_buffer_t){0};
        return ZJMS_OK;
    }
    zjms_err_t err = reserve(self, other->batches.size, other->messages.size);
    if (err == ZJMS_OK && other->spill.size > 0)
        err = copy_spill(self, &other->spill);
    if (err != ZJMS_OK)
        return err;
    buffer_append(&self->batches, other->batches.data, other->batches.size);
    buffer_append(&self->messages, other->messages.data, other->messages.size);
    transaction_buffer_free(other);
    return ZJMS_OK;
}

static zjms_err_t publish(route_t *live_route, const outgoing_t *message, const deadline_t *deadline)
{
    zjms_err_t err;
    bool may_wait = deadline != NULL;
    while ((err = route_admit(live_route, message)) == ZJMS_EFULL && may_wait && !deadline_is_cancelled(deadline))
        may_wait = route_wait(live_route, &deadline->guard->changed, deadline_effective_ms(deadline));
    return err == ZJMS_OK || err == ZJMS_EFULL ? route_publish(live_route, message) : err;
}

zjms_err_t transaction_buffer_publish(transaction_buffer_t *self, const deadline_t *deadline)
{
    slice_t spilled;
    zjms_err_t result = spill_map(&self->spill, &spilled);
    size_t count, at = 0;
    buffered_batch_t *batches = batches_of(self, &count);
    if (result != ZJMS_OK)
        count = 0;
    relayed_commit_t relayed = {.deadline = deadline};
    for (size_t i = 0; i < count && !batches[i].route->scope->is_exiting; i++) {
        send_route_t *route = batches[i].route;
        outgoing_t message = {.batch = batches[i].batch};
        for (uint32_t left = batches[i].batch.count; left > 0; left--) {
            const char *next_encoded_message =
                at < spilled.size ? spilled.data + at : self->messages.data + (at - spilled.size);
            memcpy(&message.encoded.size, next_encoded_message, sizeof message.encoded.size);
            message.encoded.data = next_encoded_message + sizeof message.encoded.size;
            at += sizeof message.encoded.size + message.encoded.size;
            zjms_err_t err = route->is_relayed ? relayed_commit_add(&relayed, route->scope, &message)
                                               : publish(route->live_route, &message, deadline);
            result = err != ZJMS_OK ? err : result;
            message.batch.envelope.sequence++;
        }
    }
    zjms_err_t err = relayed_commit_end(&relayed);
    result = err != ZJMS_OK ? err : result;
    spill_unmap(spilled);
    transaction_buffer_discard(self);
    return result;
}

void transaction_buffer_discard(transaction_buffer_t *self)
{
    size_t count;
    buffered_batch_t *batches = batches_of(self, &count);
    for (size_t i = 0; i < count; i++)
        send_route_release(&batches[i].route);
    transaction_buffer_free(self);
}
