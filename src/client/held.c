#include "client/held.h"

#include "client/target.h"

typedef struct {
    target_t *target;
    batch_t batch;
} held_batch_t;

static held_batch_t *batches_of(const held_t *self, size_t *count_p)
{
    *count_p = self->batches.size / sizeof(held_batch_t);
    return (held_batch_t *)(void *)self->batches.data;
}

static zjms_err_t reserve(held_t *self, size_t batch_bytes, size_t encoded_bytes)
{
    bool has_room = buffer_reserve(&self->batches, batch_bytes) && buffer_reserve(&self->messages, encoded_bytes);
    self->batches.failed = self->messages.failed = false;
    return has_room ? ZJMS_OK : error_no_memory();
}

/* It must not be empty. */
static zjms_err_t add_to_spill(held_t *self, slice_t messages)
{
    size_t count;
    return spill_append(&self->spill, batches_of(self, &count)->target->connection->home->path, messages);
}

static zjms_err_t spill_messages(held_t *self)
{
    zjms_err_t err = add_to_spill(self, buffer_slice(&self->messages));
    if (err == ZJMS_OK)
        buffer_clear(&self->messages);
    return err;
}

zjms_err_t held_reserve(held_t *self, size_t encoded_size, uint64_t limit)
{
    zjms_err_t err =
        self->messages.size > 0 && self->messages.size + encoded_size > limit ? spill_messages(self) : ZJMS_OK;
    return err != ZJMS_OK ? err : reserve(self, sizeof(held_batch_t), sizeof encoded_size + encoded_size);
}

void held_add(held_t *self, target_t *target, const outgoing_t *message, size_t encoded_size)
{
    size_t count;
    held_batch_t *batches = batches_of(self, &count);
    if (count > 0 && batches[count - 1].target == target &&
        batch_continues(&batches[count - 1].batch, &message->batch)) {
        batches[count - 1].batch.count++;
    } else {
        held_batch_t batch = {target, message->batch};
        batch.batch.count = 1;
        target->references++;
        buffer_append(&self->batches, &batch, sizeof batch);
    }
    buffer_append(&self->messages, &encoded_size, sizeof encoded_size);
    message_pack(message->message, &self->messages);
}

static void held_free(held_t *self)
{
    buffer_free(&self->batches);
    buffer_free(&self->messages);
    spill_close(&self->spill);
    *self = (held_t){0};
}

static zjms_err_t copy_spill(held_t *self, const spill_t *other)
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

zjms_err_t held_move(held_t *self, held_t *other)
{
    if (held_is_empty(self)) {
        held_free(self);
        *self = *other;
        *other = (held_t){0};
        return ZJMS_OK;
    }
    zjms_err_t err = reserve(self, other->batches.size, other->messages.size);
    if (err == ZJMS_OK && other->spill.size > 0)
        err = copy_spill(self, &other->spill);
    if (err != ZJMS_OK)
        return err;
    buffer_append(&self->batches, other->batches.data, other->batches.size);
    buffer_append(&self->messages, other->messages.data, other->messages.size);
    held_free(other);
    return ZJMS_OK;
}

static zjms_err_t publish(route_t *route, const outgoing_t *message, const patience_t *patience)
{
    zjms_err_t err;
    bool may_wait = patience != NULL;
    while ((err = route_admit(route, message)) == ZJMS_EFULL && may_wait && !patience_is_cancelled(patience))
        may_wait = route_wait(route, &patience->gate->changed, patience_deadline(patience));
    return err == ZJMS_OK || err == ZJMS_EFULL ? route_publish(route, message) : err;
}

zjms_err_t held_publish(held_t *self, const patience_t *patience)
{
    slice_t spilled;
    zjms_err_t result = spill_map(&self->spill, &spilled);
    size_t count, at = 0;
    held_batch_t *batches = batches_of(self, &count);
    if (result != ZJMS_OK)
        count = 0;
    for (size_t i = 0; i < count && !batches[i].target->connection->is_exiting; i++) {
        outgoing_t message = {.batch = batches[i].batch};
        for (uint32_t left = batches[i].batch.count; left > 0; left--) {
            const char *next_encoded_message =
                at < spilled.size ? spilled.data + at : self->messages.data + (at - spilled.size);
            memcpy(&message.encoded.size, next_encoded_message, sizeof message.encoded.size);
            message.encoded.data = next_encoded_message + sizeof message.encoded.size;
            at += sizeof message.encoded.size + message.encoded.size;
            zjms_err_t err = publish(batches[i].target->route, &message, patience);
            result = err != ZJMS_OK ? err : result;
            message.batch.envelope.sequence++;
        }
    }
    spill_unmap(spilled);
    held_discard(self);
    return result;
}

void held_discard(held_t *self)
{
    size_t count;
    held_batch_t *batches = batches_of(self, &count);
    for (size_t i = 0; i < count; i++)
        target_release(&batches[i].target);
    held_free(self);
}
