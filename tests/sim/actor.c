/* An actor simulates an application and its library. It has one request open at a time. */
#include "sim/world.h"

enum { CONSUMER = ACTOR_CONSUMER, COLORS = 3, WRITE_BATCH_MOST = 40, KIND_BYTES = 2 };

static buffer_t *ask(actor_t *self, verb_t verb, uint32_t field_count)
{
    network_actor_flush(self);
    self->awaited = verb;
    command_pack(&self->up.bytes, verb, ++self->request, field_count);
    return &self->up.bytes;
}

static fact_t *fact_in(const actor_t *self, const deque_t *ids, uint32_t index)
{
    return &self->world->facts[*DEQUE_AT(uint32_t, ids, index)];
}

static void conclude_sends(actor_t *self, sent_t sent)
{
    for (uint32_t i = 0; i < self->sent.count; i++) {
        fact_t *fact = fact_in(self, &self->sent, i);
        world_require(self->world, sent != SENT_NO || fact->seen == 0, "message %u came though its commit failed",
                      *DEQUE_AT(uint32_t, &self->sent, i));
        fact->sent = sent;
    }
    if (sent != SENT_MAYBE)
        deque_free(&self->sent);
}

/* From here on, the dispatcher may give the actor's messages to another consumer. */
static void let_go(actor_t *self, bool may_settle)
{
    for (uint32_t i = 0; i < self->held.count; i++) {
        fact_t *fact = fact_in(self, &self->held, i);
        if (fact->holder == self)
            fact->holder = NULL;
        fact->may_be_settled |= may_settle;
    }
}

static void conclude_receives(actor_t *self, bool are_settled)
{
    let_go(self, false);
    for (uint32_t i = 0; i < self->held.count && are_settled; i++) {
        fact_t *fact = fact_in(self, &self->held, i);
        world_require(self->world, fact->may_repeat || (!fact->is_settled && !fact->holder),
                      "message %u was consumed twice", *DEQUE_AT(uint32_t, &self->held, i));
        fact->is_settled = true;
    }
    deque_free(&self->held);
    deque_free(&self->held_numbers);
}

static void pack_encoded_message(buffer_t *out, uint32_t id, const fact_t *fact, size_t size)
{
    char body[400] = {0};
    memcpy(body, &id, sizeof id);
    pack_array(out, 3);
    pack_uint(out, KIND_BYTES);
    pack_bin(out, body, size);
    pack_map(out, fact->group ? 2 : 1);
    pack_text(out, "color");
    pack_uint(out, fact->color);
    if (fact->group) {
        pack_text(out, "JMSXGroupID");
        pack_str(out, (slice_t){&"0123456789"[fact->group], 1});
    }
}

static bool is_subscribed(const actor_t *self, unsigned queue)
{
    return queue == QUEUE_ORDERED && self->world->has_subscription;
}

static const char *destination_of(const actor_t *self, unsigned queue)
{
    return is_subscribed(self, queue) ? ORDERED_TOPIC : queue_names[queue];
}

/* Some transacted actors send only non-persistent messages, so that many commits need no sync. */
static bool stores_nothing(const actor_t *self)
{
    return self->mode == CONSUME_TRANSACTED && self->life % 2 == 0;
}

static void send_batch(actor_t *self)
{
    world_t *world = self->world;
    bool is_transacted = self->mode == CONSUME_TRANSACTED;
    int64_t now_ms = actor_clock_ms(self);
    int64_t delay_ms = roll(world, 12) == 0 ? 1 + (int64_t)roll(world, 300) : 0;
    int64_t life_ms = roll(world, 12) == 0 ? 1 + (int64_t)roll(world, 600) : 0;
    fact_t fact = {.queue = (unsigned)roll(world, QUEUE_DEAD),
                   .sender = self->life,
                   .priority = roll(world, 4) == 0 ? (uint8_t)roll(world, PRIORITY_COUNT) : PRIORITY_DEFAULT,
                   .persistent = roll(world, 4) > 0 && !stores_nothing(self),
                   .due_ms = delay_ms ? world->now_ms + delay_ms : 0,
                   .expires_ms = life_ms ? world->now_ms + life_ms : NEVER};
    fact.sent = is_transacted ? SENT_NOT_YET : fact.persistent ? SENT_MAYBE : SENT_YES;
    batch_t batch = {.envelope = {.destination = slice_of(destination_of(self, fact.queue)),
                                  .origin = self->id,
                                  .sequence = world->fact_count,
                                  .priority = fact.priority,
                                  .persistent = fact.persistent},
                     .born_ms = now_ms,
                     .expires_ms = life_ms ? now_ms + life_ms : NEVER,
                     .due_ms = delay_ms ? now_ms + delay_ms : BATCH_AT_ONCE,
                     .count = roll(world, 3) == 0 ? 1 + (uint32_t)roll(world, 20) : 1};
    if (world->fact_count + batch.count > MESSAGES_MOST || self->sent.count > 8)
        return;
    buffer_t messages = {0};
    for (uint32_t i = 0; i < batch.count; i++) {
        fact.color = (uint8_t)roll(world, COLORS);
        fact.group = fact.queue == QUEUE_GROUPED ? (uint8_t)roll(world, GROUPS + 1) : 0;
        if (fact.sent != SENT_YES)
            *DEQUE_INSERT(uint32_t, &self->sent, self->sent.count) = world->fact_count;
        pack_encoded_message(&messages, world->fact_count, &fact, 4 + roll(world, is_transacted ? 40 : 390));
        model_add(world, fact);
    }
    batch.messages = buffer_slice(&messages);
    buffer_t *send = &self->unconfirmed_send;
    buffer_clear(send);
    pack_uint(send, self->request + 1);
    pack_uint(send, is_transacted ? self->transaction : 0);
    batch_pack(send, &batch);
    if (fact.sent == SENT_MAYBE)
        ask(self, VERB_SEND, 3);
    else
        command_pack(&self->up.bytes, VERB_SEND, 0, 3);
    buffer_append(&self->up.bytes, send->data, send->size);
    buffer_free(&messages);
}

static void pack_unacked(const actor_t *self, buffer_t *out)
{
    pack_array(out, 1);
    pack_array(out, 2);
    pack_uint(out, CONSUMER);
    pack_uint(out, self->delivered);
}

static void settle(actor_t *self, bool is_done)
{
    buffer_t *out;
    if (self->mode != CONSUME_TRANSACTED) {
        out = ask(self, is_done ? VERB_ACKNOWLEDGE : VERB_RECOVER, is_done ? 1 : 2);
    } else {
        out = ask(self, is_done ? VERB_COMMIT : VERB_ROLLBACK, 3);
        if (is_done)
            pack_uint(out, self->request);
        pack_uint(out, self->transaction++);
        conclude_sends(self, is_done ? SENT_MAYBE : SENT_NO);
    }
    pack_unacked(self, out);
    if (!is_done)
        pack_nil(out);
    let_go(self, is_done);
}

static void pack_settle(const actor_t *self, buffer_t *out, uint64_t number, settle_t how)
{
    pack_array(out, 3);
    pack_uint(out, CONSUMER);
    pack_uint(out, number);
    pack_text(out, self->delivery_log_name);
    pack_uint(out, how);
}

static void pack_rejection(const actor_t *self, buffer_t *out, uint32_t id)
{
    const fact_t *fact = &self->world->facts[id];
    buffer_t encoded = {0};
    pack_encoded_message(&encoded, id, fact, sizeof id);
    pack_uint(out, self->request);
    pack_text(out, "unwanted");
    pack_nil(out);
    batch_pack(out, &(batch_t){.envelope = {.destination = slice_of(queue_names[fact->queue]),
                                            .sequence = id,
                                            .priority = fact->priority,
                                            .persistent = fact->persistent},
                               .expires_ms = NEVER,
                               .due_ms = BATCH_AT_ONCE,
                               .count = 1,
                               .messages = buffer_slice(&encoded)});
    pack_text(out, queue_names[fact->queue]);
    pack_nil(out);
    pack_nil(out);
    buffer_free(&encoded);
}

static void acknowledge_in_delivery_log(actor_t *self, fact_t *fact, uint64_t number)
{
    if (self->is_network) {
        fact->is_settled = true;
        network_actor_acknowledge(self, number);
        return;
    }
    delivery_log_acks_t *acks = node_delivery_log_acks(self->delivery_log);
    world_require(self->world, delivery_log_acks_add(acks, number), "the dispatcher does not read acknowledgements");
    fact->is_settled = true;
    if (!delivery_log_acks_take_flow_request(acks))
        return;
    command_pack(&self->up.bytes, VERB_SETTLE, 0, 2);
    pack_settle(self, &self->up.bytes, number, SETTLE_ACKNOWLEDGE);
}

/* Acknowledge, release or reject any one of the messages that it holds. */
static void settle_one(actor_t *self)
{
    world_t *world = self->world;
    uint32_t index = (uint32_t)roll(world, self->held.count);
    uint64_t number = *DEQUE_AT(uint64_t, &self->held_numbers, index);
    fact_t *fact = fact_in(self, &self->held, index);
    self->settling = *DEQUE_AT(uint32_t, &self->held, index);
    DEQUE_ERASE(uint32_t, &self->held, index, 1);
    DEQUE_ERASE(uint64_t, &self->held_numbers, index, 1);
    world_require(world, fact->may_repeat || (!fact->is_settled && (!fact->holder || fact->holder == self)),
                  "message %u was consumed twice", self->settling);
    if (fact->holder == self)
        fact->holder = NULL;
    uint64_t choice = world->is_draining ? 0 : roll(world, 12);
    settle_t how = choice < 9 ? SETTLE_ACKNOWLEDGE : (settle_t)(choice - 8);
    /* Some messages always fail, so that they run out of deliveries. */
    if (!world->is_draining && self->queue == QUEUE_SELECTED && self->settling % 8 == 0)
        how = SETTLE_RELEASE;
    if (how == SETTLE_ACKNOWLEDGE || (how == SETTLE_REJECT && self->queue != QUEUE_SELECTED)) {
        acknowledge_in_delivery_log(self, fact, number);
        return;
    }
    network_actor_flush(self);
    self->settling_how = how;
    self->awaited = VERB_SETTLE;
    fact->may_be_settled |= how == SETTLE_ACKNOWLEDGE_SYNCED;
    fact->may_be_rejected |= how == SETTLE_REJECT;
    buffer_t *out = &self->unconfirmed_settle;
    buffer_clear(out);
    command_pack(out, VERB_SETTLE, ++self->request, how == SETTLE_REJECT ? 9 : how == SETTLE_RELEASE ? 5 : 2);
    pack_settle(self, out, number, how);
    if (how == SETTLE_RELEASE) {
        pack_nil(out);
        pack_text(out, RELEASE_REASON);
        pack_nil(out);
    } else if (how == SETTLE_REJECT) {
        pack_rejection(self, out, self->settling);
    }
    buffer_append(&self->up.bytes, out->data, out->size);
}

static void take_settlement(actor_t *self, zjms_err_t err)
{
    fact_t *fact = &self->world->facts[self->settling];
    world_require(self->world, err == ZJMS_OK || self->interrupted || fact->may_be_lost || fact->may_repeat,
                  "a settlement failed: %s", zjms_error_detail());
    self->interrupted = 0;
    if (err == ZJMS_OK && self->settling_how == SETTLE_ACKNOWLEDGE_SYNCED) {
        world_require(self->world, fact->may_repeat || (!fact->is_settled && !fact->holder),
                      "message %u was consumed twice", self->settling);
        fact->is_settled = true;
    }
    fact->is_rejected |= err == ZJMS_OK && self->settling_how == SETTLE_REJECT;
}

static void request_flow_if_asked(actor_t *self)
{
    if (self->is_network || !delivery_log_take_flow_request(self->delivery_log))
        return;
    command_pack(&self->up.bytes, VERB_FLOW, 0, 1);
    pack_uint(&self->up.bytes, CONSUMER);
}

static void pull(actor_t *self)
{
    buffer_t *out = ask(self, VERB_PULL, 2);
    pack_uint(out, CONSUMER);
    pack_uint(out, 0);
}

static void set_waiting(actor_t *self, bool is_waiting)
{
    if (self->is_network)
        network_actor_set_waiting(self, is_waiting);
    else
        self->delivery_log->waiting = is_waiting;
}

static void receive(actor_t *self)
{
    world_t *world = self->world;
    while (self->buffered.count > 0) {
        delivery_t delivery = *DEQUE_AT(delivery_t, &self->buffered, 0);
        world_require(world, !self->is_network || delivery.number == self->delivered, "a delivery is misnumbered");
        bool is_current =
            self->is_network || self->delivery_log->turn == delivery_log_turn(delivery.epoch, delivery.number);
        if (is_current && delivery.expires_ms <= world->now_ms + self->node->clock_offset_ms) {
            pull(self);
            return;
        }
        DEQUE_ERASE(delivery_t, &self->buffered, 0, 1);
        set_waiting(self, false);
        if (self->is_network)
            network_actor_claim(self, delivery.id);
        else if (!delivery_log_claim(self->delivery_log, delivery.epoch, delivery.number))
            continue;
        self->delivered = delivery.number + 1;
        model_receive(self, &delivery);
        *DEQUE_INSERT(uint32_t, &self->held, self->held.count) = delivery.id;
        *DEQUE_INSERT(uint64_t, &self->held_numbers, self->held_numbers.count) = delivery.number;
        if (self->mode == CONSUME_AUTO && !self->is_network)
            delivery_log_acknowledge(self->delivery_log, self->delivered);
        if (self->mode == CONSUME_AUTO)
            conclude_receives(self, true);
        request_flow_if_asked(self);
        return;
    }
    /* While the world drains, the actor never pulls, so that a delivery which the engine forgets is noticed. */
    bool is_waiting = world->is_draining || self->is_patient || roll(world, 8) > 0;
    set_waiting(self, is_waiting);
    if (is_waiting)
        request_flow_if_asked(self);
    else
        pull(self);
}

void delivery_read_reason(delivery_t *self, const encoded_message_t *encoded)
{
    scan_t value = scan_of(encoded_message_property(encoded, slice_of("JMS_zjms_reason")));
    slice_t reason = scan_str(&value);
    snprintf(self->reason, sizeof self->reason, "%.*s", (int)reason.size, reason.data ? reason.data : "");
}

static void take_delivery(actor_t *self, scan_t *fields)
{
    scan_uint(fields);
    delivery_t delivery = {.epoch = (uint16_t)scan_uint(fields)};
    delivery.number = scan_uint(fields);
    delivery.delivery_count = (uint32_t)scan_uint(fields);
    batch_t batch;
    world_require(self->world, batch_scan(fields, &batch), "a delivery is malformed");
    delivery.expires_ms = batch.expires_ms;
    encoded_message_t encoded;
    for (scan_t messages = scan_of(batch.messages); scan_more(&messages) && encoded_message_scan(&messages, &encoded);
         delivery.number++) {
        scan_t body = scan_of(encoded.body);
        memcpy(&delivery.id, scan_bin(&body).data, sizeof delivery.id);
        world_require(self->world, delivery.id == batch.envelope.sequence++, "message %u changed its id", delivery.id);
        delivery_read_reason(&delivery, &encoded);
        *DEQUE_INSERT(delivery_t, &self->buffered, self->buffered.count) = delivery;
    }
}

static void take_welcome(actor_t *self, scan_t *results)
{
    ranges_t done = {0};
    scan_skip(results, 4);
    ranges_scan(results, &done);
    bool was_done = ranges_contain(&done, self->interrupted_request);
    ranges_free(&done);
    if (self->mode == CONSUME_TRANSACTED || (was_done && self->interrupted == VERB_SEND)) {
        was_done = was_done && (self->interrupted == VERB_COMMIT || self->interrupted == VERB_SEND);
        conclude_sends(self, was_done ? SENT_YES : SENT_NO);
        if (self->mode == CONSUME_TRANSACTED)
            conclude_receives(self, was_done);
        self->transaction++;
        self->interrupted = 0;
    }
    if (self->is_network && self->delivery_log_name[0])
        network_actor_report(self, true);
    static const char *const selectors[COLORS] = {"color < 1", "color BETWEEN 0.5 AND 1", "color > 0"};
    buffer_t *out = ask(self, VERB_CONSUME, 5);
    pack_uint(out, CONSUMER);
    pack_uint(out, self->mode);
    pack_text(out, destination_of(self, self->queue));
    pack_text(out, self->wanted_color < 0 ? NULL : selectors[self->wanted_color]);
    if (!is_subscribed(self, self->queue)) {
        pack_nil(out);
        return;
    }
    pack_array(out, 3);
    pack_text(out, "ordered");
    pack_uint(out, SUBSCRIPTION_SHARED_DURABLE);
    pack_bool(out, false);
}

static void take_consumer(actor_t *self, scan_t *results)
{
    slice_t name = scan_str(results);
    snprintf(self->delivery_log_name, sizeof self->delivery_log_name, "%.*s", SLICE_ARGS(name));
    self->delivery_log = node_delivery_log(self->node, name);
    bool is_resumed = scan_bool(results);
    if (!is_resumed) {
        conclude_receives(self, false);
        self->delivered = 0;
        network_actor_note_reply(self);
    }
    if (self->interrupted == VERB_SEND) {
        command_pack(&self->up.bytes, self->awaited = VERB_SEND, self->interrupted_request, 3);
        buffer_append(&self->up.bytes, self->unconfirmed_send.data, self->unconfirmed_send.size);
    } else if (self->interrupted == VERB_SETTLE) {
        self->awaited = VERB_SETTLE;
        buffer_append(&self->up.bytes, self->unconfirmed_settle.data, self->unconfirmed_settle.size);
    } else if (is_resumed && (self->interrupted == VERB_ACKNOWLEDGE || self->interrupted == VERB_RECOVER)) {
        settle(self, self->interrupted == VERB_ACKNOWLEDGE);
    }
}

static void take_reply(actor_t *self, scan_t *results)
{
    unsigned verb = self->awaited;
    self->awaited = 0;
    if (self->is_network && verb != VERB_HELLO && verb != VERB_CONSUME)
        network_actor_note_reply(self);
    if (verb == VERB_SETTLE) {
        take_settlement(self, reply_scan(results));
        return;
    }
    world_require(self->world, reply_scan(results) == ZJMS_OK, "verb %u failed: %s", verb, zjms_error_detail());
    if (verb == VERB_HELLO) {
        take_welcome(self, results);
    } else if (verb == VERB_CONSUME) {
        take_consumer(self, results);
    } else if (verb != VERB_PULL) {
        self->interrupted = 0;
        if (verb == VERB_SEND || verb == VERB_COMMIT)
            conclude_sends(self, SENT_YES);
        if (verb != VERB_SEND)
            conclude_receives(self, verb == VERB_ACKNOWLEDGE || verb == VERB_COMMIT);
    }
}

static void give_command(actor_t *self, command_t *command)
{
    fact_t *fact = &self->world->facts[self->settling];
    /* A release that is resent may come after the dispatcher has taken the message back. */
    if (command->verb == VERB_SETTLE && command->request != 0 && self->settling_how == SETTLE_RELEASE &&
        !self->interrupted && self->queue == QUEUE_SELECTED)
        fact->has_reason |= fact->delivery_count >= MAX_DELIVERIES;
    node_give(self->node, self->client, command);
}

static void move_frames(actor_t *self, uint64_t most)
{
    command_t command;
    buffer_t copy = {0};
    for (uint64_t left = most; left > 0 && pipe_next(&self->up, &command, &copy); left--)
        give_command(self, &command);
    for (uint64_t left = most; left > 0 && pipe_next(&self->down, &command, &copy); left--) {
        if (command.verb == VERB_RECALL) {
            deque_free(&self->buffered);
            network_actor_report(self, true);
            continue;
        }
        if (command.verb > VERB_DELIVER) {
            scan_skip(&command.fields, command.verb == VERB_ENDED);
            reply_scan(&command.fields);
            world_fail(self->world, "the dispatcher sent verb %u: %s", (unsigned)command.verb, zjms_error_detail());
        }
        if (command.verb == VERB_DELIVER)
            take_delivery(self, &command.fields);
        else
            take_reply(self, &command.fields);
    }
    buffer_free(&copy);
}

static void say_hello(actor_t *self)
{
    self->client = engine_connect(self->node->engine, &self->down, 0);
    buffer_t *out = ask(self, VERB_HELLO, self->is_network ? 5 : 3);
    pack_uint(out, WIRE_VERSION);
    pack_uid(out, self->id);
    pack_nil(out);
    if (self->is_network) {
        engine_set_network(self->client);
        pack_nil(out);
        pack_int(out, actor_clock_ms(self));
    }
}

void actor_step(actor_t *self)
{
    world_t *world = self->world;
    if (!self->client) {
        if (self->node->engine)
            say_hello(self);
        return;
    }
    move_frames(self, roll(world, 12));
    uint64_t choice = roll(world, 100);
    if (self->awaited)
        return;
    if (choice % 4 == 0)
        network_actor_flush(self);
    if (choice < 50 && self->held.count > 0 && self->held.count < self->write_batch && model_owes_more_to(self))
        receive(self);
    else if (self->mode == CONSUME_INDIVIDUAL && choice >= 4 && choice < 50 && self->held.count > 0)
        for (uint64_t left = 1 + roll(world, 3); left > 0 && !self->awaited && self->held.count > 0; left--)
            settle_one(self);
    else if (choice < 12 && (self->held.count > 0 || (self->mode == CONSUME_TRANSACTED && self->sent.count > 0)))
        settle(self, world->is_draining || choice > 2);
    else if (choice >= 92 && !world->is_draining)
        send_batch(self);
    else
        for (uint64_t left = 1 + roll(world, 4); left > 0 && !self->awaited; left--)
            receive(self);
}

void actor_lose_socket(actor_t *self)
{
    if (self->awaited != 0 && self->awaited != VERB_HELLO && self->awaited != VERB_CONSUME &&
        self->awaited != VERB_PULL) {
        self->interrupted = self->awaited;
        self->interrupted_request = self->awaited == VERB_SEND
                                        ? scan_uint((scan_t[]){scan_of(buffer_slice(&self->unconfirmed_send))})
                                        : self->request;
    }
    /* A restart rolls a transaction back, and a consumer that is slow to return loses what it holds. */
    let_go(self, false);
    if (self->is_network)
        network_actor_lose_socket(self);
    self->client = NULL;
    self->awaited = 0;
    pipe_clear(&self->up);
    pipe_clear(&self->down);
    deque_free(&self->buffered);
}

void actor_free(actor_t *self)
{
    actor_lose_socket(self);
    deque_free(&self->held);
    deque_free(&self->held_numbers);
    deque_free(&self->sent);
    deque_free(&self->network.acks);
    deque_free(&self->network.unconfirmed);
    buffer_free(&self->unconfirmed_settle);
    buffer_free(&self->unconfirmed_send);
}

void actor_die(actor_t *self)
{
    static const consume_mode_t modes[] = {CONSUME_AUTO, CONSUME_CLIENT, CONSUME_TRANSACTED, CONSUME_INDIVIDUAL};
    world_t *world = self->world;
    command_t command;
    buffer_t copy = {0};
    while (pipe_next(&self->up, &command, &copy))
        node_give(self->node, self->client, &command);
    buffer_free(&copy);
    /* Some close their connection, and die while that waits for their messages to be forwarded. */
    if (self->client && !self->is_network && self->life % 3 == 0)
        node_give(self->node, self->client, &(command_t){.verb = VERB_BYE, .request = ++self->request});
    if (self->client)
        engine_disconnect(self->node->engine, self->client);
    actor_free(self);
    *self = (actor_t){.world = world,
                      .node = self->node,
                      .queue = self->queue,
                      .wanted_color = self->wanted_color,
                      .mode = modes[roll(world, COUNT_OF(modes))],
                      .life = ++world->lives,
                      .transaction = 1};
    self->id = roll_uid(world);
    self->is_patient = roll(world, 2);
    self->is_network = world->has_network_clients && roll(world, 4) > 0;
    if ((self->queue == QUEUE_ORDERED || self->queue == QUEUE_GROUPED) && self->mode != CONSUME_INDIVIDUAL &&
        roll(world, 2))
        self->write_batch = (uint32_t)roll(world, WRITE_BATCH_MOST);
}
