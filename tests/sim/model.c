/* The model checks the guarantees for every message that an application receives. */
#include "sim/world.h"

/* Clock offsets between hosts are estimated from frames that the simulation may have delayed. */
enum { CLOCK_SLACK_MS = 2000 };

static bool is_owed(const fact_t *fact)
{
    return fact->sent == SENT_YES && !fact->is_settled && !fact->may_be_settled && !fact->may_be_lost &&
           fact->expires_ms == NEVER;
}

static bool is_in_sequence(const fact_t *fact)
{
    return fact->queue == QUEUE_ORDERED || fact->group != 0;
}

void model_add(world_t *world, fact_t fact)
{
    fact.sent_ms = world->now_ms;
    if (is_in_sequence(&fact))
        world->sequences[fact.group][world->sequence_counts[fact.group]++] = world->fact_count;
    world->facts[world->fact_count++] = fact;
}

/* Whether `earlier` must come before `later`, which is in the same sequence. */
static bool must_precede(const fact_t *earlier, const fact_t *later)
{
    return earlier->sender == later->sender && earlier->priority >= later->priority && earlier->due_ms == 0 &&
           !earlier->may_be_overtaken;
}

static void check_order(const actor_t *actor, uint32_t id, bool is_first)
{
    const world_t *world = actor->world;
    const fact_t *fact = &world->facts[id];
    bool is_one_host = world->node_count == 1 && !actor->is_network;
    for (uint32_t k = 0; k < world->sequence_counts[fact->group]; k++) {
        uint32_t i = world->sequences[fact->group][k];
        const fact_t *other = &world->facts[i];
        /* An owner that restarts forgets the non-persistent messages that it had delivered to other hosts. */
        if (world->checks_groups && fact->group != 0 && !other->may_be_lost && !other->may_repeat)
            world_require(world, !other->holder || other->holder == actor,
                          "messages %u and %u of one group are with two consumers", i, id);
        if (i < id && other->seen == 0 && is_owed(other) && must_precede(other, fact) &&
            !world->marked_may_be_overtaken && (is_one_host || other->priority == fact->priority))
            world_fail(world, "message %u came before message %u", id, i);
        /* A message that may have been lost need not arrive, but if it does, it must be in order. */
        if (i > id && is_first && other->seen > 0 && fact->persistent && fact->sent == SENT_YES &&
            must_precede(fact, other) && other->priority == fact->priority && other->due_ms == 0 &&
            fact->expires_ms == NEVER)
            world_fail(world, "message %u came after message %u", id, i);
    }
}

void model_receive(actor_t *actor, const delivery_t *delivery)
{
    world_t *world = actor->world;
    uint32_t id = delivery->id;
    world_require(world, id < world->fact_count, "message %u was invented", id);
    fact_t *fact = &world->facts[id];
    int64_t slack_ms = world->node_count > 1 || world->has_network_clients ? CLOCK_SLACK_MS : 0;
    world_require(world, fact->sent == SENT_YES || fact->sent == SENT_MAYBE, "message %u was never committed", id);
    /* A network client's prefetch is also marked when its host loses the queue's owner. */
    bool may_be_marked =
        fact->may_be_marked || (world->has_network_clients && world->node_count > 1 && !world->counts_are_exact);
    bool is_repeat_allowed = fact->may_repeat && (delivery->delivery_count > 1 || actor->queue == QUEUE_DEAD);
    if (is_repeat_allowed) {
        fact->is_settled = fact->is_rejected = false;
        fact->holder = NULL;
    }
    world_require(world, !fact->may_repeat || is_repeat_allowed || fact->seen == 0 || !fact->persistent,
                  "message %u came again unmarked", id);
    world_require(world, !fact->is_settled, "message %u came again after it was acknowledged", id);
    world_require(world, !fact->holder, "message %u is with two consumers", id);
    bool can_age = world->is_administered && fact->queue == QUEUE_SELECTED;
    int64_t end_ms = can_age ? MIN(fact->expires_ms, MAX(fact->sent_ms, fact->due_ms) + SHORT_AGE_MS) : NEVER;
    bool has_aged = actor->queue == QUEUE_DEAD && end_ms <= world->now_ms;
    world_require(world, has_aged || fact->due_ms <= world->now_ms, "message %u came early", id);
    if (actor->queue == QUEUE_DEAD) {
        world_require(world,
                      fact->queue == QUEUE_SELECTED && (fact->seen >= MAX_DELIVERIES || has_aged || fact->may_repeat ||
                                                        fact->may_be_rejected || may_be_marked),
                      "message %u is a dead letter after %u deliveries", id, fact->seen);
        world_require(world,
                      !fact->has_reason || fact->may_be_lost || fact->may_repeat || has_aged ||
                          strstr(delivery->reason, RELEASE_REASON),
                      "dead letter %u has lost its reason", id);
    } else {
        int wanted = actor->wanted_color;
        world_require(world, !fact->is_rejected, "message %u came again after it was rejected", id);
        world_require(world, fact->queue == actor->queue, "message %u came from the wrong queue", id);
        world_require(world, world->now_ms - slack_ms < MIN(fact->expires_ms, end_ms), "message %u had expired", id);
        world_require(world, wanted < 0 || (wanted == 2 ? fact->color > 0 : fact->color == wanted),
                      "message %u passed a selector", id);
        world_require(
            world,
            world->counts_are_exact ? delivery->delivery_count == fact->seen + 1
                                    : delivery->delivery_count <= fact->seen + 1 || fact->may_repeat || may_be_marked,
            "message %u has a delivery count of %u after %u deliveries", id, delivery->delivery_count, fact->seen);
        if (is_in_sequence(fact))
            check_order(actor, id, delivery->delivery_count == 1 && fact->seen == 0);
    }
    fact->seen++;
    fact->delivery_count = delivery->delivery_count;
    fact->holder = actor;
    fact->may_be_settled = false;
}

bool model_owes_more_to(const actor_t *actor)
{
    const world_t *world = actor->world;
    if (world->is_administered)
        return false;
    /* A message group certainly belongs to the actor only while it holds one of that message group's messages. */
    unsigned groups = 1;
    for (uint32_t i = 0; i < actor->held.count; i++) {
        const fact_t *fact = &world->facts[*DEQUE_AT(uint32_t, &actor->held, i)];
        groups |= (unsigned)(fact->holder == actor && !fact->may_be_lost && !fact->may_repeat) << fact->group;
    }
    for (const fact_t *fact = world->facts; fact < world->facts + world->fact_count; fact++)
        if (fact->queue == actor->queue && is_owed(fact) && fact->seen == 0 && groups >> fact->group & 1)
            return true;
    return false;
}

uint32_t model_outstanding(const world_t *world, uint32_t *example)
{
    uint32_t count = 0;
    for (uint32_t i = world->fact_count; i-- > 0;) {
        if (is_owed(&world->facts[i])) {
            count++;
            *example = i;
        }
    }
    return count;
}
