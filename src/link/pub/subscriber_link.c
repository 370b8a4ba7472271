/* A publisher's link to one subscriber: marks, credit and resends. Its handler never frees a link; check_links does. */
#include "link/pub/publisher_state.h"

#include "base/numbers.h"
#include "link/os/inherited.h"
#include "link/shm/offer.h"
#include "registry/lock.h"

/* Redialling is needed when a subscriber's listen backlog is full. */
enum { FIRST_REDIAL_MS = 50, LONGEST_REDIAL_MS = 30000, SKIPPED_CHECK_MS = 1000 };
enum { MOST_RESENDS = 20 };

/* A tail may always be this large, since its file takes a block of the disk anyway. */
enum { SMALL_TAIL_SIZE = 4000 };

/* Returns the position before which every message has been sent or dropped. */
static uint64_t flushed_position(const subscriber_link_t *self)
{
    const replay_frame_t *held = held_first(&self->held);
    return held ? held->position : self->recipients->position - self->recipients->batched_count;
}

static topic_head_t mark_of(const subscriber_link_t *self, uint64_t position, uint64_t sent, topic_ask_t ask)
{
    /* The host id is read from a file, so it is sent only until the subscriber has confirmed something. */
    uid128_t host = {0};
    if (self->address && self->confirmed == self->start)
        host = home_host(self->publisher->home);
    return (topic_head_t){.verb = TOPIC_MARK,
                          .publisher = self->publisher->connection,
                          .link = self->number,
                          .start = self->start,
                          .position = position,
                          .cost = sent,
                          .released = self->released,
                          .ask = ask,
                          .is_remote = self->address != NULL,
                          .host = host,
                          .clock_ms = clock_boot_ms()};
}

static slice_t pack_mark(subscriber_link_t *self, uint64_t position, uint64_t sent, topic_ask_t ask)
{
    buffer_t *out = &self->publisher->head;
    topic_head_t mark = mark_of(self, position, sent, ask);
    buffer_clear(out);
    topic_head_pack(out, &mark);
    return buffer_slice(out);
}

static bool awaits_greeting(const subscriber_link_t *self)
{
    return self->address && !self->is_greeted;
}

/* A remote link sends no mark before the subscriber's greeting, since the greeting causes a new one. */
static bool send_mark(subscriber_link_t *self, uint64_t position, topic_ask_t ask)
{
    if (!awaits_greeting(self) && !socket_send_bytes(self->socket, pack_mark(self, position, self->sent, ask)))
        return false;
    self->expected_position = position;
    return true;
}

/* The answer to this mark replaces any credit or answer that was lost. */
static void probe(subscriber_link_t *self)
{
    send_mark(self, flushed_position(self), MAX(self->asked, TOPIC_ASK_ACK));
}

/* A mark goes before the first frame, and wherever frames were skipped. */
static void resend(subscriber_link_t *self, uint64_t received)
{
    uint64_t expected = TOPIC_NEXT_POSITION;
    LIST_EACH (replay_frame_t, kept, &self->replay, link) {
        if (kept->sent_after <= received)
            continue;
        if (kept->position != expected)
            socket_send_bytes(self->socket, pack_mark(self, kept->position, kept->sent_before, TOPIC_ASK_NOTHING));
        socket_send_unhurried(self->socket, &kept->frame);
        expected = kept->position + kept->count;
    }
    probe(self);
}

static bool send_head(subscriber_link_t *self, topic_head_t head)
{
    buffer_t *out = &self->publisher->head;
    head.publisher = self->publisher->connection;
    buffer_clear(out);
    topic_head_pack(out, &head);
    return !out->failed && socket_send_bytes(self->socket, buffer_slice(out));
}

void subscriber_link_send_gap(subscriber_link_t *self)
{
    self->owes_gap = awaits_greeting(self) || !send_head(self, (topic_head_t){.verb = TOPIC_GAP});
}

static void on_greeting(subscriber_link_t *self)
{
    bool is_first = !self->is_greeted;
    self->is_greeted = true;
    if (is_first)
        liveness_note_answer(self);
    if (is_first)
        resend(self, 0);
    else
        probe(self);
    if (self->owes_gap)
        subscriber_link_send_gap(self);
}

static bool expects_answer(const subscriber_link_t *self)
{
    return subscriber_link_credit(self) < (int64_t)self->window / 2 || self->confirmed < self->asked_position;
}

static void offer_ring(subscriber_link_t *self)
{
    publisher_t *publisher = self->publisher;
    offer_token_t token = offer_token_new(publisher->connection);
    int fds[RING_FDS];
    ring_fds_create(fds);
    if (!socket_open_ring_output(self->socket, fds) ||
        !offer_send(publisher->home, subscriber_offer_port_name(self->id).text, token, fds, RING_FDS) ||
        !send_head(self, (topic_head_t){.verb = TOPIC_RING,
                                        .link = self->number,
                                        .frames = socket_frames_sent(self->socket),
                                        .offer = token.number}))
        socket_close_rings(self->socket);
    else
        self->short_frames = RING_OFFERED;
    offer_close_fds(fds, RING_FDS);
}

static void count_short_frame(subscriber_link_t *self)
{
    if (ring_offer_is_due(&self->short_frames) && settings_share_memory(self->publisher->settings))
        offer_ring(self);
}

static void transmit(subscriber_link_t *self, zmq_msg_t *frame, uint64_t first, uint64_t count, uint64_t cost)
{
    bool had_credit = subscriber_link_credit(self) > 0;
    if (self->expected_position != first && !send_mark(self, first, TOPIC_ASK_NOTHING))
        return;
    const replay_frame_t details = {
        .position = first, .count = count, .sent_before = self->sent, .sent_after = self->sent + cost};
    if ((self->address || self->on_slow != ZJMS_ON_SLOW_BLOCK) && !replay_keep(&self->replay, details, frame))
        return;
    self->expected_position = first + count;
    self->sent += cost;
    zmq_msg_t reference;
    if (self->pool.state == POOL_MAPPED && subscriber_link_refer(self, frame, details, &reference))
        frame = &reference;
    if (self->is_greeted || (!self->address && expects_answer(self)))
        socket_send(self->socket, frame);
    else if (!self->address)
        socket_send_unhurried(self->socket, frame);
    if (!self->address && zmq_msg_size(frame) <= RING_FRAME_MOST)
        count_short_frame(self);
    if (frame == &reference)
        zmq_msg_close(frame);
    if (had_credit && subscriber_link_credit(self) <= 0)
        self->full_since_ms = clock_boot_ms();
}

static void send_held(subscriber_link_t *self, bool ignores_credit)
{
    for (replay_frame_t *held;
         (held = held_first(&self->held)) && (ignores_credit || subscriber_link_credit(self) > 0);) {
        transmit(self, &held->frame, held->position, held->count, replay_frame_cost(held));
        held_drop_first(&self->held);
    }
}

void subscriber_link_mark(subscriber_link_t *self, topic_ask_t ask)
{
    if (ask == TOPIC_ASK_END)
        send_held(self, true);
    send_mark(self, flushed_position(self), ask);
    if (ask != TOPIC_ASK_NOTHING) {
        self->asked = ask;
        self->asked_position = flushed_position(self);
        liveness_await_answer(self);
    }
}

/*
 * The more end records there are, the less the next may have. So however many publishers come and go while a subscriber
 * is stopped, all the records together still fit one frame between hosts.
 */
static size_t most_tail_size(const subscriber_link_t *self)
{
    const publisher_t *publisher = self->publisher;
    size_t most = REGISTRY_MAX_TAIL_SIZE, records = record_count_files(publisher->home, REGISTRY_END_RECORDS) + 1;
    if (self->address && publisher->settings)
        most = MIN(most, MAX(publisher->settings->max_message_size / 2, MIB));
    return MAX(most / records / records, SMALL_TAIL_SIZE);
}

zjms_err_t subscriber_link_leave_end_record(subscriber_link_t *self)
{
    const home_t *home = self->publisher->home;
    buffer_t tail = {0}, value = {0};
    if (self->on_slow != ZJMS_ON_SLOW_BLOCK)
        held_pack_tail(&self->held, &self->replay, self->confirmed, most_tail_size(self), &tail);
    topic_head_t mark = mark_of(self, self->recipients->position, self->sent, TOPIC_ASK_END);
    mark.tail = tail.failed ? (slice_t){0} : buffer_slice(&tail);
    topic_head_pack(&value, &mark);
    const uid128_t key[] = {self->id, self->publisher->connection};
    record_t record = {
        .key = {(const char *)key, sizeof key}, .connection = self->connection, .value = buffer_slice(&value)};
    zjms_err_t err = value.failed ? ZJMS_ENOMEM : record_put(home, REGISTRY_END_RECORDS, &record);
    /* On a full disk, the count alone may still fit. */
    if (err != ZJMS_OK && (value.failed || mark.tail.size > 0)) {
        record.value = pack_mark(self, mark.position, self->sent, TOPIC_ASK_END);
        err = record_put(home, REGISTRY_END_RECORDS, &record);
    }
    if (err == ZJMS_OK && mark.tail.size > 0 && !self->address)
        subscriber_count_end_record(home, self->id);
    buffer_free(&tail);
    buffer_free(&value);
    return err;
}

static void set_gone(subscriber_link_t *self)
{
    self->is_gone = true;
    publisher_check_links_by(self->publisher, 0);
    condition_signal(&self->publisher->confirmations);
}

bool subscriber_link_check_gone(subscriber_link_t *self)
{
    const home_t *home = self->publisher->home;
    /* A subscriber on another host has no lock here, so only its record shows whether it is gone. */
    if (!self->is_gone &&
        ((!self->address && !connection_is_alive(home, self->connection)) || !subscriber_record_exists(home, self->id)))
        set_gone(self);
    return self->is_gone;
}

static void on_credit(subscriber_link_t *self, uint64_t released)
{
    self->released = MAX(self->released, MIN(released, self->sent));
    replay_trim(&self->replay, self->released);
    self->is_stalled = false;
    self->full_since_ms = clock_boot_ms();
    send_held(self, false);
    recipient_list_update_credit(self->recipients);
    /* Tell it of any gap now, since nothing more may ever be published. */
    if (self->expected_position != flushed_position(self) && self->asked != TOPIC_ASK_END)
        subscriber_link_mark(self, TOPIC_ASK_NOTHING);
    if (self->is_awaited && subscriber_link_credit(self) > 0) {
        self->is_awaited = false;
        publisher_report_credit(self->publisher);
    }
}

static uint64_t end_of_frame_at(subscriber_link_t *self, uint64_t cost)
{
    LIST_EACH (replay_frame_t, kept, &self->replay, link)
        if (kept->sent_after > cost)
            return kept->sent_after;
    return cost;
}

/* A frame that never gets through, such as one past the other host's size limit, is given up and becomes a gap. */
static void on_resend(subscriber_link_t *self, uint64_t received)
{
    self->resends = received == self->resent_from ? self->resends + 1 : 1;
    self->resent_from = received;
    if (self->resends <= MOST_RESENDS) {
        resend(self, received);
        return;
    }
    self->released = MAX(self->released, MIN(end_of_frame_at(self, received), self->sent));
    resend(self, self->released);
    on_credit(self, self->released);
}

/* The subscriber's frames to a publisher are dropped only when many are queued, so a probe follows every such loss. */
static void make_up_for_dropped_frames(subscriber_link_t *self)
{
    if (++self->frames_heard % (TOPIC_UNREAD_LIMIT / 4) != 0 || self->has_ended)
        return;
    bool may_owe_resend = self->address && self->released < self->sent;
    if (expects_answer(self) || self->asked == TOPIC_ASK_END || may_owe_resend)
        probe(self);
}

static void on_frame(void *link, zmq_msg_t *frame)
{
    subscriber_link_t *self = link;
    make_up_for_dropped_frames(self);
    if (self->address && slice_is(frame_bytes(frame), TOPIC_GREETING)) {
        on_greeting(self);
        return;
    }
    scan_t scan = scan_of(frame_bytes(frame));
    topic_head_t head;
    if (!topic_head_scan(&scan, &head))
        return;
    if (head.verb == TOPIC_BYE)
        set_gone(self);
    if (!uid_equals(head.publisher, self->publisher->connection) || head.link != self->number)
        return;
    if (head.verb == TOPIC_ACK) {
        self->confirmed = MAX(self->confirmed, head.position);
        self->has_ended |= head.ask == TOPIC_ASK_END;
        condition_signal(&self->publisher->confirmations);
    }
    liveness_note_answer(self);
    subscriber_link_note_copied(self, &head);
    if (head.verb == TOPIC_CATCH_UP) {
        send_held(self, true);
        send_head(self, (topic_head_t){.verb = TOPIC_CAUGHT_UP});
    }
    if (head.verb == TOPIC_RESEND && self->address)
        on_resend(self, head.cost);
    else if (head.verb == TOPIC_CREDIT || (head.verb == TOPIC_ACK && head.released > self->released))
        on_credit(self, head.released);
}

static zjms_err_t dial_this_host(subscriber_link_t *self)
{
    const publisher_t *publisher = self->publisher;
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(publisher->home, subscriber_socket_name(self->id).text, endpoint);
    socket_set_option(self->socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_REDIAL_MS);
    inherited_close_subscriber_links();
    zjms_err_t err = socket_connect(self->socket, endpoint);
    if (err != ZJMS_OK)
        return err;
    pending_publisher_add(publisher->home, self->id, publisher->connection);
    return send_mark(self, self->start, TOPIC_ASK_NOTHING) ? ZJMS_OK : error_no_memory();
}

static zjms_err_t dial_other_host(subscriber_link_t *self)
{
    publisher_t *publisher = self->publisher;
    const char *key_file = publisher->settings ? publisher->settings->key_file : NULL;
    zjms_err_t err = publisher->has_cluster_key ? ZJMS_OK : curve_key_load(key_file, &publisher->cluster_key);
    publisher->has_cluster_key = err == ZJMS_OK;
    /* Without this, libzmq would pass on only the first greeting. */
    socket_set_option(self->socket, ZMQ_XPUB_VERBOSE, 1);
    if (err == ZJMS_OK)
        err = network_dial(self->socket, self->address, &publisher->cluster_key, &self->dialler);
    if (err == ZJMS_OK)
        return ZJMS_OK;
    return error_set(err, "cannot reach the subscriber at %s: %s", self->address->endpoint, zjms_error_detail());
}

zjms_err_t subscriber_link_open(subscriber_link_t *self)
{
    zjms_err_t err = socket_open(self->publisher->reactor, ZMQ_XPUB, on_frame, self, &self->socket);
    if (err != ZJMS_OK)
        return err;
    /*
     * Inverted matching with no subscription matches everything. So frames are queued from the moment of connecting,
     * with no wait for the subscriber.
     */
    socket_set_option(self->socket, ZMQ_INVERT_MATCHING, 1);
    socket_set_option(self->socket, ZMQ_RECONNECT_IVL, FIRST_REDIAL_MS);
    self->number = ++self->publisher->link_count;
    self->short_frames = 0;
    self->start = self->expected_position = self->confirmed = flushed_position(self);
    liveness_init(self);
    err = self->address ? dial_other_host(self) : dial_this_host(self);
    if (err != ZJMS_OK)
        subscriber_link_close(self);
    else if (self->recorded_since_ms != NEVER)
        subscriber_link_mark(self, TOPIC_ASK_ACK);
    return err;
}

void subscriber_link_close(subscriber_link_t *self)
{
    dialler_destroy(&self->dialler);
    socket_close(&self->socket);
    subscriber_link_leave_pool(self);
    replay_trim(&self->replay, UINT64_MAX);
    while (held_first(&self->held))
        held_drop_first(&self->held);
}

void subscriber_link_offer(subscriber_link_t *self, zmq_msg_t *frame, uint64_t count, uint64_t cost)
{
    if (!self->socket || self->is_gone)
        return;
    uint64_t first = self->recipients->position - count;
    if (subscriber_link_credit(self) > 0 || subscriber_link_may_block(self)) {
        transmit(self, frame, first, count, cost);
        return;
    }
    if (self->on_slow != ZJMS_ON_SLOW_BLOCK)
        held_add(&self->held, (replay_frame_t){.position = first, .count = count, .sent_after = cost}, frame);
    publisher_check_links_by(self->publisher, clock_boot_ms() + SKIPPED_CHECK_MS);
}
