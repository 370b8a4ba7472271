#include "queue/cluster/forward_wait.h"

#include "queue/backlog/state.h"
#include "queue/cluster/forward_link.h"
#include "queue/cluster/state.h"
#include "queue/delivery/connection.h"
#include "queue/hosts/state.h"
#include "queue/ingest/state.h"

/* Past WAITS_MOST, requests go ahead at once, so that a client cannot fill the memory with them. */
enum { LONGEST_WAIT_MS = 2000, WAITS_MOST = 4096 };

typedef struct {
    uint64_t outbox;
    uint64_t ends[PRIORITY_COUNT]; /* It waits for the messages below these. */
} awaited_t;

typedef struct {
    engine_t *engine;
    list_t link;
    engine_timer_t timer;
    int64_t start_ms;
    forward_stage_t stage;
    deque_t awaited;
    on_sync_fn *callback;
    buffer_t args;
} forward_wait_t;

static bool has_messages_below(const forwarder_t *forwarder, const uint64_t *ends, forward_stage_t stage)
{
    const struct forward_link *link = &forwarder->forward_link;
    for (unsigned i = 0; i < PRIORITY_COUNT && forwarder->queue->count > 0; i++)
        if (ranges_next(&forwarder->unscanned, level_start(i)).from < ends[i] ||
            (stage == UNTIL_STORED && link->confirmed_end[i] < MIN(link->sent_end[i], ends[i])))
            return true;
    return false;
}

/* After a move, the messages may have to go through the former owner, which is then still the partner. */
static bool can_forward(const forwarder_t *forwarder)
{
    const queue_t *queue = forwarder->queue;
    engine_t *engine = queue->engine;
    uid128_t partner = queue->cluster->partner;
    const host_t *host = uid_is_none(partner) || uid_equals(partner, engine->config.host)
                             ? host_owning(engine, forward_link_name(queue))
                             : host_open(engine, partner);
    /* An earlier refusal says little while a new offer is unanswered. */
    return host && host->client && !(forward_link_lacks_credit(forwarder) && forwarder->forward_link.offers == 0);
}

static void add_outbox(forward_wait_t *self, const queue_t *queue)
{
    const forwarder_t *forwarder = queue->cluster->forwarder;
    if (!forwarder || has_messages_below(forwarder, forwarder->overdue_end, UNTIL_STORED))
        return;
    awaited_t awaited = {.outbox = queue->number};
    for (unsigned i = 0; i < PRIORITY_COUNT; i++)
        awaited.ends[i] = queue->levels[i].offered;
    if (has_messages_below(forwarder, awaited.ends, self->stage) && can_forward(forwarder))
        *DEQUE_INSERT(awaited_t, &self->awaited, self->awaited.count) = awaited;
}

static void destroy(forward_wait_t *self)
{
    timer_cancel(&self->engine->timers, &self->timer);
    list_remove(&self->link);
    self->engine->hosts->forward_wait_count--;
    deque_free(&self->awaited);
    buffer_free(&self->args);
    free(self);
}

static void review(engine_timer_t *timer)
{
    forward_wait_t *self = CONTAINER_OF(timer, forward_wait_t, timer);
    engine_t *engine = self->engine;
    int64_t waited_ms = engine->now_ms - self->start_ms;
    for (; self->awaited.count > 0; DEQUE_ERASE(awaited_t, &self->awaited, 0, 1)) {
        const awaited_t *awaited = DEQUE_AT(awaited_t, &self->awaited, 0);
        const queue_t *queue = queue_find(engine, awaited->outbox);
        forwarder_t *forwarder = queue ? queue->cluster->forwarder : NULL;
        if (!forwarder || !has_messages_below(forwarder, awaited->ends, self->stage) || !can_forward(forwarder))
            continue;
        if (waited_ms < LONGEST_WAIT_MS) {
            int64_t next_ms = MIN(waited_ms + 1 + waited_ms / 8, LONGEST_WAIT_MS);
            timer_set(&engine->timers, timer, self->start_ms + next_ms, review);
            return;
        }
        memcpy(forwarder->overdue_end, awaited->ends, sizeof awaited->ends);
    }
    self->callback(engine, buffer_slice(&self->args));
    destroy(self);
}

static void begin(forward_wait_t *draft, on_sync_fn *callback, slice_t args)
{
    engine_t *engine = draft->engine;
    if (draft->awaited.count == 0 || engine->hosts->forward_wait_count >= WAITS_MOST) {
        deque_free(&draft->awaited);
        callback(engine, args);
        return;
    }
    forward_wait_t *self = NEW(forward_wait_t);
    *self = *draft;
    self->start_ms = engine->now_ms;
    self->callback = callback;
    args_copy(&self->args, args);
    list_append(&engine->hosts->forward_waits, &self->link);
    engine->hosts->forward_wait_count++;
    timer_set(&engine->timers, &self->timer, engine->now_ms + 1, review);
}

void forward_wait(engine_t *engine, slice_t name, forward_stage_t stage, on_sync_fn *callback, slice_t args)
{
    forward_wait_t draft = {.engine = engine, .stage = stage};
    for (const queue_t *queue = queue_newest(engine, name); queue; queue = queue->older)
        add_outbox(&draft, queue);
    begin(&draft, callback, args);
}

void forward_waits_destroy(engine_t *engine)
{
    LIST_EACH (forward_wait_t, wait, &engine->hosts->forward_waits, link)
        destroy(wait);
}

typedef struct {
    reply_address_t reply_to;
    uint64_t write_batch;
} bye_args_t;

static void answer_bye(engine_t *engine, slice_t args)
{
    reply_after(engine, ARGS_AS(bye_args_t, args).write_batch, ARGS_AS(bye_args_t, args).reply_to, 0);
}

zjms_err_t handle_bye(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    const ranges_t *outboxes = &client->connection->ingest->outboxes;
    forward_wait_t draft = {.engine = engine, .stage = UNTIL_STORED};
    if (command->request != 0 && !ranges_are_empty(outboxes))
        LIST_EACH (const queue_t, queue, &engine->backlog->queues, link)
            if (ranges_contain(outboxes, queue->number))
                add_outbox(&draft, queue);
    uint64_t write_batch = connection_close(client->connection);
    begin(&draft, answer_bye, ARGS(bye_args_t, reply_address_of(client, command), write_batch));
    return ZJMS_OK;
}
