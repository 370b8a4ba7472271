/* Puts what arrives in a subscriber's inbox, and keeps the inbox within its limit as on_slow says. */
#include "link/sub/subscriber_state.h"

#include "base/name.h"
#include "base/numbers.h"

/* A batch that is a smaller part of a large frame is copied, so that it does not keep the whole frame in memory. */
enum { SMALLEST_SHARE = 4, SMALL_FRAME_SIZE = 1024 };

typedef struct {
    publisher_link_t *link;
    int64_t published_ms;
} source_t;

/* `encoded` has the batch's destination, messages and user. */
static inbox_entry_t *add_copy(subscriber_t *self, batch_t batch, slice_t encoded)
{
    slice_t copy;
    block_t *block = block_new_copy(encoded, &copy);
    if (!block)
        return NULL;
    batch.envelope.destination.data = copy.data + (batch.envelope.destination.data - encoded.data);
    batch.messages.data = copy.data + (batch.messages.data - encoded.data);
    if (batch.envelope.user.data)
        batch.envelope.user.data = copy.data + (batch.envelope.user.data - encoded.data);
    inbox_entry_t *entry = inbox_add(&self->inbox, &batch, block);
    block_release(block);
    return entry;
}

static void charge(subscriber_t *self, inbox_entry_t *entry, source_t source)
{
    uint64_t cost = inbox_entry_cost(entry);
    bool is_delayed = entry->batch.due_ms != BATCH_AT_ONCE;
    entry->published_ms = source.published_ms;
    counter_add(&self->counters->waiting, entry->batch.count);
    if (is_delayed && self->uncharged_cost + cost <= SUBSCRIBER_DELAYED_LIMIT) {
        entry->charge = CHARGE_DELAYED;
        self->uncharged_cost += cost;
    } else if (is_delayed || self->on_slow == ZJMS_ON_SLOW_BLOCK) {
        entry->charge = CHARGE_CREDIT;
        entry->credit_link = source.link;
        source.link->entry_count++;
        self->charged_cost += cost;
        return;
    } else {
        entry->charge = CHARGE_DROPPABLE;
        self->droppable_cost += cost;
    }
    publisher_link_release(self, source.link, cost);
}

static void refuse(subscriber_t *self, publisher_link_t *link, uint64_t count, size_t size)
{
    subscriber_note_gap(self, (gap_t){.missed = count});
    publisher_link_release(self, link, topic_cost(count, size));
}

static void store_alone(subscriber_t *self, source_t source, batch_t batch, const encoded_message_t *encoded)
{
    slice_t destination = batch.envelope.destination, user = batch.envelope.user;
    if (self->snapshot && snapshot_covers(self->snapshot, &batch.envelope, 0, encoded, source.published_ms)) {
        publisher_link_release(self, source.link, topic_cost(1, encoded->whole.size));
        return;
    }
    buffer_t *joined = &self->conflation.key;
    buffer_clear(joined);
    buffer_append(joined, destination.data, destination.size);
    buffer_append(joined, user.data, user.size);
    buffer_append(joined, encoded->whole.data, encoded->whole.size);
    inbox_entry_t *entry = NULL;
    if (!joined->failed) {
        batch.count = 1;
        batch.envelope.destination.data = joined->data;
        batch.envelope.user.data = user.data ? joined->data + destination.size : NULL;
        batch.messages = slice_after(buffer_slice(joined), destination.size + user.size);
        entry = add_copy(self, batch, buffer_slice(joined));
    }
    if (!entry) {
        refuse(self, source.link, 1, encoded->whole.size);
        return;
    }
    charge(self, entry, source);
    conflation_note_entry(self, entry);
}

static void store_one_by_one(subscriber_t *self, source_t source, batch_t batch)
{
    scan_t messages = scan_of(batch.messages), rest = messages;
    encoded_message_t encoded;
    for (; batch.count > 0 && encoded_message_scan(&messages, &encoded); batch.count--, batch.envelope.sequence++) {
        store_alone(self, source, batch, &encoded);
        rest = messages;
    }
    if (batch.count > 0 || scan_more(&rest))
        refuse(self, source.link, batch.count, scan_rest(&rest).size);
}

static void drop_oldest(subscriber_t *self)
{
    uint64_t limit = self->on_slow == ZJMS_ON_SLOW_CONFLATE
                         ? TOPIC_CONFLATED_LIMIT
                         : MIN(MAX(self->counters->publishers, 1) * SUBSCRIBER_WINDOW, SUBSCRIBER_LIMIT);
    /* The newest batch stays, however large it is. */
    for (inbox_entry_t *oldest; self->droppable_cost > limit && (oldest = inbox_oldest(&self->inbox)) &&
                                inbox_entry_cost(oldest) < self->droppable_cost;)
        subscriber_drop_entry(self, oldest, true);
}

void subscriber_store(subscriber_t *self, publisher_link_t *link, int64_t clock_ms, scan_t batches, zmq_msg_t *frame)
{
    if (self->sink) {
        subscriber_pass_on(self, link, clock_ms, batches);
        return;
    }
    bool is_full =
        self->on_slow == ZJMS_ON_SLOW_BLOCK ? subscriber_is_stalled(self) : self->charged_cost > SUBSCRIBER_LIMIT;
    source_t source = {link, clock_ms + (link->is_remote ? link->clock.clock.offset_ms : 0)};
    if (self->on_slow != ZJMS_ON_SLOW_BLOCK)
        catch_up_note_frame(self, link, source.published_ms);
    size_t batches_size = scan_rest(&batches).size;
    if (self->socket && self->on_slow == ZJMS_ON_SLOW_BLOCK && batches_size > BATCH_TARGET_SIZE / 2)
        socket_note_backlog(self->socket);
    slice_t bytes;
    block_t *block = frame ? frame_into_block(frame, &bytes) : NULL;
    if (block)
        batches = scan_of((slice_t){bytes.data + bytes.size - batches_size, batches_size});

    while (scan_more(&batches)) {
        slice_t encoded = scan_rest(&batches);
        batch_t batch;
        /* After a malformed batch, the next frame's position shows how many messages were lost. */
        if (!batch_scan(&batches, &batch) || !name_is_topic(batch.envelope.destination))
            break;
        encoded.size -= scan_rest(&batches).size;
        if (link->is_remote)
            clock_gauge_shift(&link->clock, &batch);
        link->position += batch.count;
        link->received += topic_cost(batch.count, batch.messages.size);
        bool is_ready = batch.due_ms == BATCH_AT_ONCE;
        if (is_ready && self->on_slow == ZJMS_ON_SLOW_CONFLATE) {
            store_one_by_one(self, source, batch);
            continue;
        }
        bool shares_frame =
            block && (batches_size <= SMALL_FRAME_SIZE || encoded.size >= batches_size / SMALLEST_SHARE);
        inbox_entry_t *entry = NULL;
        if (!is_full || (is_ready && self->on_slow == ZJMS_ON_SLOW_DROP))
            entry = shares_frame ? inbox_add(&self->inbox, &batch, block) : add_copy(self, batch, encoded);
        if (entry)
            charge(self, entry, source);
        else
            refuse(self, link, batch.count, batch.messages.size);
    }
    block_release(block);
    if (self->droppable_cost > SUBSCRIBER_WINDOW)
        drop_oldest(self);
    if (self->inbox.delayed_count > 0)
        subscriber_release_due(self);
}

void subscriber_start_with(subscriber_t *self, snapshot_t *snapshot)
{
    self->snapshot = snapshot;
    size_t count;
    const snapshot_value_t *values = snapshot_values(snapshot, &count);
    bool has_gap = snapshot_is_incomplete(snapshot);
    int64_t now_ms = clock_boot_ms();
    for (size_t i = 0; i < count; i++) {
        batch_t batch = values[i].batch;
        if (batch.due_ms < now_ms)
            batch.due_ms = BATCH_AT_ONCE;
        inbox_entry_t *entry = inbox_add_first(&self->inbox, &batch, values[i].block);
        has_gap |= !entry;
        counter_add(&self->counters->waiting, entry != NULL);
        if (entry && batch.due_ms == BATCH_AT_ONCE && self->on_slow == ZJMS_ON_SLOW_CONFLATE)
            conflation_note_entry(self, entry);
    }
    snapshot_release_values(snapshot);
    subscriber_release_due(self);
    inbox_entry_t *first = inbox_front(&self->inbox);
    if (has_gap && first) {
        first->gap.is_unknown = true;
        counter_add(&self->counters->gaps, 1);
        counter_add(&self->counters->unknown_gaps, 1);
    } else if (has_gap) {
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    }
}
