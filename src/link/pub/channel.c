/* The stream that subscribers with one topic and selector share. */
#include "link/pub/publisher_state.h"

#include "base/policy.h"

/* More than the heads of a frame and of a run can take. */
enum { HEADS_SIZE = NAME_BUFFER_SIZE + 192 };

zjms_err_t interest_init(interest_t *self, slice_t topic, slice_t selector)
{
    *self = (interest_t){0};
    char *texts = malloc(topic.size + selector.size);
    if (!texts)
        return error_no_memory();
    memcpy(texts, topic.data, topic.size);
    if (selector.size > 0)
        memcpy(texts + topic.size, selector.data, selector.size);
    self->topic = (slice_t){texts, topic.size};
    self->selector_text = (slice_t){texts + topic.size, selector.size};
    return ZJMS_OK;
}

void interest_free(interest_t *self)
{
    selector_destroy(&self->selector);
    free((void *)self->topic.data);
}

void channel_update_room(channel_t *self)
{
    self->room = INT64_MAX;
    LIST_EACH (outlet_t, outlet, &self->outlets, link)
        if (outlet_may_block(outlet))
            self->room = MIN(self->room, outlet_credit(outlet));
}

static void send_batched(void *channel, zmq_msg_t *frame)
{
    channel_t *self = channel;
    uint64_t count = self->batched_count;
    uint64_t cost = (uint64_t)self->batched_cost;
    self->batched_count = 0;
    self->batched_cost = 0;
    LIST_EACH (outlet_t, outlet, &self->outlets, link)
        outlet_offer(outlet, frame, count, cost);
    channel_update_room(self);
}

static channel_t *find(publisher_t *publisher, slice_t topic, slice_t selector)
{
    LIST_EACH (channel_t, channel, &publisher->channels, link)
        if (slice_equals(channel->interest.topic, topic) && slice_equals(channel->interest.selector_text, selector))
            return channel;
    return NULL;
}

zjms_err_t channel_join(outlet_t *outlet, slice_t topic, slice_t selector)
{
    publisher_t *publisher = outlet->publisher;
    channel_t *self = find(publisher, topic, selector);
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self || interest_init(&self->interest, topic, selector) != ZJMS_OK) {
            free(self);
            return error_no_memory();
        }
        self->publisher = publisher;
        self->room = INT64_MAX;
        list_init(&self->outlets);
        frame_writer_init(&self->writer, publisher->reactor, send_batched, self);
        list_append(&publisher->channels, &self->link);
        publisher->epoch++;
    }
    outlet->channel = self;
    list_append(&self->outlets, &outlet->link);
    self->has_unopened = true;
    return ZJMS_OK;
}

void channel_leave(outlet_t *outlet)
{
    channel_t *self = outlet->channel;
    if (!self)
        return;
    outlet_close(outlet);
    list_remove(&outlet->link);
    outlet->channel = NULL;
    channel_update_room(self);
    if (!list_is_empty(&self->outlets))
        return;
    self->publisher->epoch++;
    list_remove(&self->link);
    frame_writer_discard(&self->writer);
    interest_free(&self->interest);
    free(self);
}

zjms_err_t channel_open(channel_t *self, int64_t stall_timeout_ms)
{
    /* What is batched was sent before these joined. */
    frame_writer_flush(&self->writer);
    zjms_err_t err = frame_writer_is_empty(&self->writer) ? ZJMS_OK : error_no_memory();
    self->writer.fanout = 0;
    LIST_EACH (outlet_t, outlet, &self->outlets, link) {
        self->writer.fanout++;
        if (err != ZJMS_OK || outlet->socket || outlet_check_gone(outlet))
            continue;
        /* Either end may have been given a stall timeout. Where both were, the one that waits decides. */
        if (stall_timeout_ms != POLICY_DEFAULTS.stall_timeout_ms)
            outlet->stall_timeout_ms = stall_timeout_ms;
        err = outlet_open(outlet);
        self->has_remote |= outlet->address != NULL;
    }
    self->has_unopened = err != ZJMS_OK;
    channel_update_room(self);
    return err;
}

outlet_t *channel_find_full(channel_t *self)
{
    frame_writer_flush(&self->writer);
    LIST_EACH (outlet_t, outlet, &self->outlets, link)
        if (outlet_may_block(outlet) && outlet_credit(outlet) <= 0)
            return outlet;
    return NULL;
}

bool channel_reserve(channel_t *self, size_t encoded_size)
{
    buffer_t *bytes = &self->writer.bytes;
    if (bytes->capacity - bytes->size >= encoded_size + HEADS_SIZE)
        return true;
    /* Sending what is there is cheaper than moving it. */
    if (bytes->size + encoded_size > BATCH_TARGET_SIZE)
        frame_writer_flush(&self->writer);
    bool has_room = buffer_reserve(bytes, encoded_size + HEADS_SIZE);
    bytes->failed = false;
    return has_room;
}

void channel_add(channel_t *self, const outgoing_t *message, size_t encoded_size)
{
    frame_writer_t *writer = &self->writer;
    if (!frame_writer_continues(writer, &message->batch)) {
        buffer_t *out = frame_writer_bytes(writer);
        if (frame_writer_is_empty(writer))
            topic_head_pack(out, &(topic_head_t){.verb = TOPIC_DATA,
                                                 .publisher = self->publisher->connection,
                                                 .position = self->position,
                                                 .clock_ms = clock_boot_ms()});
        frame_writer_open_batch(writer, &message->batch);
    }
    frame_writer_add(writer, message);
    self->position++;
    self->batched_count++;
    self->batched_cost += (int64_t)topic_cost(1, encoded_size);
}

void channel_send_shared(channel_t *self, zmq_msg_t *frame, size_t encoded_size)
{
    self->position++;
    self->batched_count = 1;
    self->batched_cost = (int64_t)topic_cost(1, encoded_size);
    send_batched(self, frame);
}
