#include "client/held.h"

#include "client/target.h"

typedef struct {
    target_t *target;
    run_t run;
} held_run_t;

static held_run_t *runs_of(const held_t *self, size_t *count_p)
{
    *count_p = self->runs.size / sizeof(held_run_t);
    return (held_run_t *)(void *)self->runs.data;
}

static zjms_err_t reserve(held_t *self, size_t run_bytes, size_t item_bytes)
{
    bool has_room = buffer_reserve(&self->runs, run_bytes) && buffer_reserve(&self->items, item_bytes);
    self->runs.failed = self->items.failed = false;
    return has_room ? ZJMS_OK : error_no_memory();
}

/* It must not be empty. */
static zjms_err_t add_to_spill(held_t *self, slice_t items)
{
    size_t count;
    return spill_append(&self->spill, runs_of(self, &count)->target->connection->home->path, items);
}

static zjms_err_t spill_items(held_t *self)
{
    zjms_err_t err = add_to_spill(self, buffer_slice(&self->items));
    if (err == ZJMS_OK)
        buffer_clear(&self->items);
    return err;
}

zjms_err_t held_reserve(held_t *self, size_t item_size, uint64_t limit)
{
    zjms_err_t err = self->items.size > 0 && self->items.size + item_size > limit ? spill_items(self) : ZJMS_OK;
    return err != ZJMS_OK ? err : reserve(self, sizeof(held_run_t), sizeof item_size + item_size);
}

void held_add(held_t *self, target_t *target, const outgoing_t *message, size_t item_size)
{
    size_t count;
    held_run_t *runs = runs_of(self, &count);
    if (count > 0 && runs[count - 1].target == target && run_continues(&runs[count - 1].run, &message->run)) {
        runs[count - 1].run.count++;
    } else {
        held_run_t run = {target, message->run};
        run.run.count = 1;
        target->references++;
        buffer_append(&self->runs, &run, sizeof run);
    }
    buffer_append(&self->items, &item_size, sizeof item_size);
    message_pack(message->message, &self->items);
}

static void held_free(held_t *self)
{
    buffer_free(&self->runs);
    buffer_free(&self->items);
    spill_close(&self->spill);
    *self = (held_t){0};
}

static zjms_err_t copy_spill(held_t *self, const spill_t *other)
{
    slice_t items;
    zjms_err_t err = spill_map(other, &items);
    if (err == ZJMS_OK)
        err = spill_items(self);
    if (err == ZJMS_OK)
        err = add_to_spill(self, items);
    spill_unmap(items);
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
    zjms_err_t err = reserve(self, other->runs.size, other->items.size);
    if (err == ZJMS_OK && other->spill.size > 0)
        err = copy_spill(self, &other->spill);
    if (err != ZJMS_OK)
        return err;
    buffer_append(&self->runs, other->runs.data, other->runs.size);
    buffer_append(&self->items, other->items.data, other->items.size);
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
    held_run_t *runs = runs_of(self, &count);
    if (result != ZJMS_OK)
        count = 0;
    for (size_t i = 0; i < count && !runs[i].target->connection->is_exiting; i++) {
        outgoing_t message = {.run = runs[i].run};
        for (uint32_t left = runs[i].run.count; left > 0; left--) {
            const char *next_item = at < spilled.size ? spilled.data + at : self->items.data + (at - spilled.size);
            memcpy(&message.item.size, next_item, sizeof message.item.size);
            message.item.data = next_item + sizeof message.item.size;
            at += sizeof message.item.size + message.item.size;
            zjms_err_t err = publish(runs[i].target->route, &message, patience);
            result = err != ZJMS_OK ? err : result;
            message.run.envelope.sequence++;
        }
    }
    spill_unmap(spilled);
    held_discard(self);
    return result;
}

void held_discard(held_t *self)
{
    size_t count;
    held_run_t *runs = runs_of(self, &count);
    for (size_t i = 0; i < count; i++)
        target_release(&runs[i].target);
    held_free(self);
}
