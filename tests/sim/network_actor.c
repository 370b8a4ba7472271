/* What an actor does differently when it is a network client: it reports, answers recalls, and has its own clock. */
#include "sim/world.h"

enum { CLOCK_SKEW_MS = 86400000 };

int64_t actor_clock_ms(const actor_t *self)
{
    return self->world->now_ms + (self->is_network ? CLOCK_SKEW_MS : self->node->clock_offset_ms);
}

void network_actor_report(actor_t *self, bool has_dropped)
{
    network_actor_t *network = &self->network;
    buffer_t *out = &self->up.bytes;
    command_pack(out, VERB_REPORT, 0, 7);
    pack_uint(out, ACTOR_CONSUMER);
    pack_text(out, self->delivery_log_name);
    pack_uint(out, self->delivered);
    pack_uint(out, self->mode == CONSUME_AUTO ? self->delivered : 0);
    pack_bool(out, network->is_waiting);
    pack_bool(out, has_dropped);
    pack_array(out, 2 * (size_t)(network->acks.count - network->reported_acks));
    for (; network->reported_acks < network->acks.count; network->reported_acks++) {
        pack_uint(out, *DEQUE_AT(uint64_t, &network->acks, network->reported_acks));
        pack_uint(out, *DEQUE_AT(uint64_t, &network->acks, network->reported_acks) + 1);
    }
    network->is_report_due = false;
}

void network_actor_flush(actor_t *self)
{
    if (self->network.is_report_due)
        network_actor_report(self, false);
}

void network_actor_set_waiting(actor_t *self, bool is_waiting)
{
    self->network.is_report_due |= self->network.is_waiting != is_waiting;
    self->network.is_waiting = is_waiting;
    if (is_waiting)
        network_actor_flush(self);
}

void network_actor_claim(actor_t *self, uint32_t id)
{
    self->network.is_report_due = true;
    *DEQUE_INSERT(uint32_t, &self->network.unconfirmed, self->network.unconfirmed.count) = id;
}

void network_actor_acknowledge(actor_t *self, uint64_t number)
{
    *DEQUE_INSERT(uint64_t, &self->network.acks, self->network.acks.count) = number;
    self->network.is_report_due = true;
}

/* An actor does nothing while it awaits a reply, so the dispatcher has now had all its reports. */
void network_actor_note_reply(actor_t *self)
{
    deque_free(&self->network.unconfirmed);
    for (uint32_t i = 0; i < self->held.count; i++)
        *DEQUE_INSERT(uint32_t, &self->network.unconfirmed, i) = *DEQUE_AT(uint32_t, &self->held, i);
    deque_free(&self->network.acks);
    self->network.reported_acks = 0;
}

void network_actor_lose_socket(actor_t *self)
{
    world_t *world = self->world;
    network_actor_t *network = &self->network;
    for (uint32_t i = 0; i < network->unconfirmed.count; i++)
        world->facts[*DEQUE_AT(uint32_t, &network->unconfirmed, i)].may_repeat = true;
    for (fact_t *fact = world->facts; fact < world->facts + world->fact_count; fact++) {
        fact->may_be_marked |= fact->queue == self->queue || self->queue == QUEUE_DEAD;
        fact->may_be_lost |= fact->sender == self->life && !fact->persistent;
    }
    network->reported_acks = 0;
    network->is_report_due = network->is_waiting = false;
}

void network_actor_break_link(actor_t *self)
{
    if (!self->is_network || !self->client)
        return;
    command_t command;
    buffer_t copy = {0};
    for (uint64_t left = roll(self->world, 4); left > 0 && pipe_next(&self->up, &command, &copy); left--)
        node_give(self->node, self->client, &command);
    buffer_free(&copy);
    engine_disconnect(self->node->engine, self->client);
    actor_lose_socket(self);
}
