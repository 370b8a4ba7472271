/* A recipient list: the subscribers with the same topic and selector, which share each frame. */
#include "link/pub/publisher_state.h"

#include "base/policy.h"

/* This is more than the headers of a frame and a batch can take. */
enum { HEADS_SIZE = NAME_BUFFER_SIZE + 192 };
/* Each frame wakes three threads for each subscriber, which costs more than its messages unless it is this large. */
enum { LARGE_FRAME_SIZE = 256 << 10 };

zjms_err_t topic_filter_init(topic_filter_t *self, slice_t topic, slice_t selector)
{
    *self = (topic_filter_t){0};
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

void topic_filter_free(topic_filter_t *self)
{
    selector_destroy(&self->selector);
    free((void *)self->topic.data);
}

void recipient_list_update_credit(recipient_list_t *self)
{
    self->credit = INT64_MAX;
    LIST_EACH (subscriber_link_t, link, &self->links, in_recipients)
        if (subscriber_link_may_block(link))
            self->credit = MIN(self->credit, subscriber_link_credit(link));
}

static void send_batched(void *recipients, zmq_msg_t *frame)
{
    recipient_list_t *self = recipients;
    uint64_t count = self->batched_count;
    uint64_t cost = (uint64_t)self->batched_cost;
    self->batched_count = 0;
    self->batched_cost = 0;
    zmq_msg_t copy;
    if (cost >= POOLED_FRAME_SIZE && cost >= count * POOLED_MESSAGE_SIZE &&
        recipient_list_copy_to_pool(self, frame, &copy))
        frame = &copy;
    LIST_EACH (subscriber_link_t, link, &self->links, in_recipients)
        subscriber_link_offer(link, frame, count, cost);
    if (frame == &copy)
        zmq_msg_close(frame);
    recipient_list_update_credit(self);
}

static recipient_list_t *find(publisher_t *publisher, slice_t topic, slice_t selector)
{
    LIST_EACH (recipient_list_t, recipients, &publisher->recipient_lists, link)
        if (slice_equals(recipients->filter.topic, topic) && slice_equals(recipients->filter.selector_text, selector))
            return recipients;
    return NULL;
}

zjms_err_t recipient_list_join(subscriber_link_t *link, slice_t topic, slice_t selector)
{
    publisher_t *publisher = link->publisher;
    recipient_list_t *self = find(publisher, topic, selector);
    if (!self) {
        self = calloc(1, sizeof *self);
        if (!self || topic_filter_init(&self->filter, topic, selector) != ZJMS_OK) {
            free(self);
            return error_no_memory();
        }
        self->publisher = publisher;
        self->credit = INT64_MAX;
        list_init(&self->links);
        frame_writer_init(&self->writer, publisher->reactor, send_batched, self);
        list_append(&publisher->recipient_lists, &self->link);
        publisher->epoch++;
    }
    link->recipients = self;
    list_append(&self->links, &link->in_recipients);
    self->has_unopened = true;
    return ZJMS_OK;
}

void recipient_list_leave(subscriber_link_t *link)
{
    recipient_list_t *self = link->recipients;
    if (!self)
        return;
    subscriber_link_close(link);
    list_remove(&link->in_recipients);
    link->recipients = NULL;
    recipient_list_update_credit(self);
    if (!list_is_empty(&self->links))
        return;
    self->publisher->epoch++;
    list_remove(&self->link);
    frame_writer_discard(&self->writer);
    topic_filter_free(&self->filter);
    free(self);
}

zjms_err_t recipient_list_open(recipient_list_t *self, int64_t stall_timeout_ms)
{
    /* What the writer holds was published before the new links joined, so they must not get it. */
    frame_writer_flush(&self->writer);
    zjms_err_t err = frame_writer_is_empty(&self->writer) ? ZJMS_OK : error_no_memory();
    self->writer.fanout = 0;
    self->writer.bulk_size = LARGE_FRAME_SIZE;
    LIST_EACH (subscriber_link_t, link, &self->links, in_recipients) {
        self->writer.fanout++;
        /* Frames for these are kept, dropped and resent whole. */
        if (link->address || link->on_slow != ZJMS_ON_SLOW_BLOCK)
            self->writer.bulk_size = BATCH_TARGET_SIZE;
        if (err != ZJMS_OK || link->socket || subscriber_link_check_gone(link))
            continue;
        /* The publisher and the subscriber may both set a stall timeout. If both did, the publisher's wins. */
        if (stall_timeout_ms != POLICY_DEFAULTS.stall_timeout_ms)
            link->stall_timeout_ms = stall_timeout_ms;
        err = subscriber_link_open(link);
        self->has_remote |= link->address != NULL;
    }
    self->has_unopened = err != ZJMS_OK;
    recipient_list_update_credit(self);
    return err;
}

subscriber_link_t *recipient_list_find_full(recipient_list_t *self)
{
    frame_writer_flush(&self->writer);
    LIST_EACH (subscriber_link_t, link, &self->links, in_recipients)
        if (subscriber_link_may_block(link) && subscriber_link_credit(link) <= 0)
            return link;
    return NULL;
}

bool recipient_list_reserve(recipient_list_t *self, size_t encoded_size)
{
    buffer_t *bytes = &self->writer.bytes;
    if (bytes->capacity - bytes->size >= encoded_size + HEADS_SIZE)
        return true;
    /* Sending what the buffer holds is cheaper than copying it to a larger one. */
    if (bytes->size + encoded_size > self->writer.bulk_size)
        frame_writer_flush(&self->writer);
    bool is_reserved = buffer_reserve(bytes, encoded_size + HEADS_SIZE);
    bytes->failed = false;
    return is_reserved;
}

void recipient_list_add(recipient_list_t *self, const outgoing_t *message, size_t encoded_size)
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

void recipient_list_send_shared(recipient_list_t *self, zmq_msg_t *frame, size_t encoded_size)
{
    self->position++;
    self->batched_count = 1;
    self->batched_cost = (int64_t)topic_cost(1, encoded_size);
    send_batched(self, frame);
}

void publisher_send_gaps(publisher_t *self, bool is_for_all)
{
    LIST_EACH (recipient_list_t, recipients, &self->recipient_lists, link) {
        bool is_owed = recipients->owes_gap || (is_for_all && !name_is_temporary(recipients->filter.topic));
        recipients->owes_gap = false;
        if (!is_owed)
            continue;
        recipient_list_open(recipients, POLICY_DEFAULTS.stall_timeout_ms);
        LIST_EACH (subscriber_link_t, link, &recipients->links, in_recipients)
            if (link->socket)
                subscriber_link_send_gap(link);
    }
}
