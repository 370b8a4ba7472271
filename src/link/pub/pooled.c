/*
 * Sends large frames to the subscribers on this host as references to the publisher's frame pool.
 *
 * A frame in the pool is an ordinary ZeroMQ message, so it can also be held, kept for a tail, or sent whole to a
 * subscriber that has not mapped the pool. A link keeps each frame that it has referred to until the subscriber has
 * copied it. Whatever fails here only leaves the frame to the socket.
 */
#include "link/pub/publisher_state.h"

#include "link/shm/offer.h"
#include "message/pack.h"

enum { TRIM_PAUSE_MS = 1000, OFFER_PAUSE_MS = 1000 };

static bool is_offered_to_any(const publisher_t *self)
{
    LIST_EACH (subscriber_link_t, link, &self->links, in_publisher)
        if (link->pool.state != POOL_UNOFFERED)
            return true;
    return false;
}

static void schedule_trim(publisher_t *self);

static void trim(void *publisher)
{
    publisher_t *self = publisher;
    if (frame_pool_trim(self->pool))
        schedule_trim(self);
    else if (!is_offered_to_any(self))
        frame_pool_destroy(&self->pool);
}

static void schedule_trim(publisher_t *self)
{
    if (!self->pool || reactor_timer_is_running(&self->trim_pool))
        return;
    self->trim_pool = (reactor_timer_t){.fire = trim, .user = self};
    reactor_start_timer(self->reactor, &self->trim_pool, clock_boot_ms() + TRIM_PAUSE_MS);
}

void publisher_close_pool(publisher_t *self)
{
    reactor_stop_timer(&self->trim_pool);
    /* A stopped subscriber keeps the segment, so leave in it only what some subscriber has yet to copy. */
    if (self->pool && frame_pool_trim(self->pool))
        frame_pool_trim(self->pool);
    frame_pool_destroy(&self->pool);
}

static slice_t pack_head(subscriber_link_t *link, topic_head_t head)
{
    buffer_t *out = &link->publisher->head;
    head.publisher = link->publisher->connection;
    head.link = link->number;
    buffer_clear(out);
    topic_head_pack(out, &head);
    return buffer_slice(out);
}

static void offer_pool(subscriber_link_t *link)
{
    publisher_t *publisher = link->publisher;
    int64_t now_ms = clock_boot_ms();
    if (now_ms < link->pool.next_offer_ms)
        return;
    link->pool.next_offer_ms = now_ms + OFFER_PAUSE_MS;
    if (!publisher->pool && (!offer_is_affordable() || !(publisher->pool = frame_pool_new())))
        return;
    schedule_trim(publisher);
    int fd = frame_pool_fd(publisher->pool);
    offer_token_t token = offer_token_new(publisher->connection);
    if (offer_send(publisher->home, subscriber_offer_port_name(link->id).text, token, &fd, 1) &&
        socket_send_bytes(link->socket, pack_head(link, (topic_head_t){.verb = TOPIC_POOL, .offer = token.number})))
        link->pool.state = POOL_OFFERED;
}

/* Returns whether any of its subscribers has mapped the pool, and offers it to the others. */
static bool uses_pool(recipient_list_t *recipients)
{
    bool is_mapped = false;
    if (!settings_share_memory(recipients->publisher->settings))
        return false;
    LIST_EACH (subscriber_link_t, link, &recipients->links, in_recipients) {
        if (link->pool.state == POOL_UNOFFERED && link->socket && !link->address && !link->is_gone)
            offer_pool(link);
        is_mapped |= link->pool.state == POOL_MAPPED;
    }
    return is_mapped;
}

static bool allocate(publisher_t *self, size_t size, zmq_msg_t *frame)
{
    schedule_trim(self);
    return frame_pool_allocate(self->pool, size, frame);
}

bool recipient_list_copy_to_pool(recipient_list_t *self, zmq_msg_t *frame, zmq_msg_t *copy)
{
    slice_t bytes = frame_bytes(frame);
    if (frame_pool_locate(self->publisher->pool, frame, &(pool_place_t){0}) || !uses_pool(self) ||
        !allocate(self->publisher, bytes.size, copy))
        return false;
    frame_pool_write(zmq_msg_data(copy), bytes);
    return true;
}

static int write_piece(void *cursor, const char *data, size_t size)
{
    char **at = cursor;
    *at = frame_pool_write(*at, (slice_t){data, size});
    return 0;
}

static bool pack_in_pool(publisher_t *self, uint64_t position, const outgoing_t *message, size_t size, zmq_msg_t *frame)
{
    batch_t batch = message->batch;
    batch.count = 1;
    batch.messages.size = size;
    buffer_t *ends = &self->scratch;
    buffer_clear(ends);
    topic_head_pack(ends, &(topic_head_t){.verb = TOPIC_DATA,
                                          .publisher = self->connection,
                                          .position = position,
                                          .clock_ms = clock_boot_ms()});
    batch_pack_head(ends, &batch);
    size_t heads_size = ends->size;
    batch_pack_tail(ends, &batch);
    if (ends->failed || !allocate(self, ends->size + size, frame))
        return false;
    char *at = frame_pool_write(zmq_msg_data(frame), (slice_t){ends->data, heads_size});
    if (message->message)
        message_pack_through(message->message, write_piece, (void *)&at);
    else
        at = frame_pool_write(at, message->encoded);
    frame_pool_write(at, slice_after(buffer_slice(ends), heads_size));
    return true;
}

bool recipient_lists_send_pooled(recipient_list_t *const *lists, size_t count, const outgoing_t *message, size_t size)
{
    bool is_wanted = false;
    for (size_t i = 0; i < count; i++) {
        frame_writer_flush(&lists[i]->writer);
        /* A frame to another host must state its position, which differs from list to list. */
        if (!frame_writer_is_empty(&lists[i]->writer) || (count > 1 && lists[i]->has_remote))
            return false;
        is_wanted |= uses_pool(lists[i]);
    }
    zmq_msg_t frame;
    if (!is_wanted || !pack_in_pool(lists[0]->publisher, count == 1 ? lists[0]->position : TOPIC_NEXT_POSITION, message,
                                    size, &frame))
        return false;
    for (size_t i = 0; i < count; i++)
        recipient_list_send_shared(lists[i], &frame, size);
    zmq_msg_close(&frame);
    return true;
}

bool subscriber_link_refer(subscriber_link_t *self, zmq_msg_t *frame, replay_frame_t details, zmq_msg_t *reference)
{
    topic_head_t head = {
        .verb = TOPIC_REFERENCE, .position = details.position + details.count, .cost = details.sent_after};
    if (!frame_pool_locate(self->publisher->pool, frame, &head.place))
        return false;
    slice_t bytes = pack_head(self, head);
    if (zmq_msg_init_size(reference, bytes.size) != 0)
        return false;
    memcpy(zmq_msg_data(reference), bytes.data, bytes.size);
    if (replay_keep(&self->pool.uncopied, details, frame))
        return true;
    zmq_msg_close(reference);
    return false;
}

/* A subscriber copies frames as they arrive, so credit and confirmations also show how far it has come. */
void subscriber_link_note_copied(subscriber_link_t *self, const topic_head_t *head)
{
    if (self->pool.state == POOL_OFFERED && head->verb == TOPIC_COPIED)
        self->pool.state = POOL_MAPPED;
    uint64_t cost = head->verb == TOPIC_COPIED ? head->cost : head->released;
    LIST_EACH (replay_frame_t, kept, &self->pool.uncopied, link) {
        if (kept->sent_after > cost && kept->position + kept->count > self->confirmed)
            return;
        replay_frame_destroy(kept);
    }
}

void subscriber_link_leave_pool(subscriber_link_t *self)
{
    replay_trim(&self->pool.uncopied, UINT64_MAX);
    self->pool.state = POOL_UNOFFERED;
    schedule_trim(self->publisher);
}
