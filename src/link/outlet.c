/* One link, at the publisher's end. Its handler frees nothing: an outlet that is gone waits for the patrol. */
#include "link/publisher_state.h"

#include "registry/lock.h"

/* Dialling again covers a subscriber whose backlog of connections is full. */
enum { FIRST_REDIAL_MS = 50, LONGEST_REDIAL_MS = 30000, SKIPPED_PATROL_MS = 1000 };

static uint64_t flushed_position(const outlet_t *self)
{
    return self->channel->position - self->channel->batched_count;
}

static slice_t pack_mark(outlet_t *self, uint64_t position, topic_ask_t ask)
{
    buffer_t *out = &self->publisher->head;
    buffer_clear(out);
    topic_head_pack(out, &(topic_head_t){.verb = TOPIC_MARK,
                                         .publisher = self->publisher->connection,
                                         .start = self->start,
                                         .position = position,
                                         .cost = self->sent,
                                         .ask = ask});
    return buffer_slice(out);
}

static bool send_mark(outlet_t *self, uint64_t position, topic_ask_t ask)
{
    if (!socket_send_bytes(self->socket, pack_mark(self, position, ask)))
        return false;
    self->told = position;
    return true;
}

void outlet_mark(outlet_t *self, topic_ask_t ask)
{
    send_mark(self, flushed_position(self), ask);
    if (ask != TOPIC_ASK_NOTHING) {
        self->asked = ask;
        self->asked_position = flushed_position(self);
    }
}

void outlet_leave_farewell(outlet_t *self)
{
    const uid128_t key[] = {self->id, self->publisher->connection};
    record_t record = {.key = {(const char *)key, sizeof key},
                       .connection = self->connection,
                       .value = pack_mark(self, self->channel->position, TOPIC_ASK_END)};
    record_put(self->publisher->home, REGISTRY_FAREWELLS, &record);
}

static void set_gone(outlet_t *self)
{
    self->is_gone = true;
    publisher_patrol_by(self->publisher, 0);
    condition_signal(&self->publisher->confirmations);
}

bool outlet_check_gone(outlet_t *self)
{
    const home_t *home = self->publisher->home;
    if (!self->is_gone && (!connection_is_alive(home, self->connection) || !subscriber_record_exists(home, self->id)))
        set_gone(self);
    return self->is_gone;
}

static void on_credit(outlet_t *self, uint64_t released)
{
    self->released = MAX(self->released, MIN(released, self->sent));
    self->is_stalled = false;
    self->full_since_ms = clock_boot_ms();
    channel_update_room(self->channel);
    /* It learns of a gap now, even if nothing more is ever published. */
    if (self->told != flushed_position(self) && self->asked != TOPIC_ASK_END)
        outlet_mark(self, TOPIC_ASK_NOTHING);
    if (self->is_awaited && outlet_credit(self) > 0) {
        self->is_awaited = false;
        publisher_report_room(self->publisher);
    }
}

static void on_frame(void *outlet, zmq_msg_t *frame)
{
    outlet_t *self = outlet;
    scan_t scan = scan_of(frame_bytes(frame));
    topic_head_t head;
    if (!topic_head_scan(&scan, &head))
        return;
    if (head.verb == TOPIC_BYE)
        set_gone(self);
    if (!uid_equals(head.publisher, self->publisher->connection))
        return;
    if (head.verb == TOPIC_CREDIT) {
        on_credit(self, head.cost);
    } else if (head.verb == TOPIC_ACK) {
        self->confirmed = MAX(self->confirmed, head.position);
        self->has_ended |= head.ask == TOPIC_ASK_END;
        condition_signal(&self->publisher->confirmations);
    }
}

zjms_err_t outlet_open(outlet_t *self)
{
    zjms_err_t err = socket_open(self->publisher->reactor, ZMQ_XPUB, on_frame, self, &self->socket);
    if (err != ZJMS_OK)
        return err;
    /* With no subscription to invert, frames are queued from the moment of connecting, so there is no handshake. */
    socket_set_option(self->socket, ZMQ_INVERT_MATCHING, 1);
    socket_set_option(self->socket, ZMQ_RECONNECT_IVL, FIRST_REDIAL_MS);
    socket_set_option(self->socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_REDIAL_MS);
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(self->publisher->home, subscriber_socket_name(self->id).text, endpoint);
    self->start = self->confirmed = flushed_position(self);
    err = socket_connect(self->socket, endpoint);
    if (err == ZJMS_OK) {
        subscriber_sign_in(self->publisher->home, self->id, self->publisher->connection);
        err = send_mark(self, self->start, TOPIC_ASK_NOTHING) ? ZJMS_OK : error_no_memory();
    }
    if (err != ZJMS_OK)
        socket_close(&self->socket);
    return err;
}

void outlet_offer(outlet_t *self, zmq_msg_t *frame, uint64_t count, uint64_t cost)
{
    if (!self->socket || self->is_gone)
        return;
    bool had_credit = outlet_credit(self) > 0;
    if (!had_credit && !outlet_may_block(self)) {
        publisher_patrol_by(self->publisher, clock_boot_ms() + SKIPPED_PATROL_MS);
        return;
    }
    uint64_t first = self->channel->position - count;
    if (self->told != first && !send_mark(self, first, TOPIC_ASK_NOTHING))
        return;
    self->told = first + count;
    self->sent += cost;
    bool needs_answer = outlet_credit(self) < (int64_t)self->window / 2 || self->confirmed < self->asked_position;
    if (needs_answer)
        socket_send(self->socket, frame);
    else
        socket_send_unhurried(self->socket, frame);
    if (had_credit && outlet_credit(self) <= 0)
        self->full_since_ms = clock_boot_ms();
}
