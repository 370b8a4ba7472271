#include "queue/delivery/pull.h"

#include "queue/backlog/backlog.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/selector_cursor.h"

enum { IMMUNE_MS = 100, RETRY_MS = 1, TIMEOUT_MS = 2000 };

void pull_answer(consumer_t *consumer, bool found)
{
    engine_t *engine = consumer->engine;
    pull_t *pull = &consumer->pull;
    if (pull->asker.request == 0)
        return;
    pack_bool(consumer->ops->reply(engine, pull->asker, 1), found);
    pull->asker.request = 0;
    pull->immune_until_ms = found ? engine->now_ms + IMMUNE_MS : 0;
    alarm_cancel(&engine->alarms, &pull->alarm);
    list_remove(&consumer->pulling_link);
}

static bool may_match(const consumer_t *puller, const span_t *span)
{
    const selector_t *selector = puller->view->selector;
    for (uint64_t position = span->position; position < span_end(span); position++) {
        const page_t *page = selector ? backlog_page_from(puller->queue, position) : NULL;
        if (!page || page->position > position || page_matches(page, (uint32_t)(position - page->position), selector))
            return true;
    }
    return false;
}

static bool has_what_puller_wants(consumer_t *rival, const consumer_t *puller)
{
    prefetch_harvest(rival);
    for (uint32_t i = 0; i < rival->prefetched.list.count; i++) {
        const span_t *span = spans_at(&rival->prefetched, i);
        if (!group_is_settled_on(rival, span->group) && may_match(puller, span))
            return true;
    }
    return false;
}

/* Returns whether a message may yet come of it. */
static bool take_from_rivals(const consumer_t *puller)
{
    bool is_hopeful = false;
    if (puller->is_asleep || puller->connection->client->is_congested)
        return false;
    LIST_EACH (consumer_t, rival, &puller->queue->delivery->consumers, queue_link) {
        if (rival == puller || rival->prefetched.count == 0 || !has_what_puller_wants(rival, puller))
            continue;
        is_hopeful = true;
        if (rival->pull.immune_until_ms <= puller->engine->now_ms)
            prefetch_confiscate(rival);
    }
    return is_hopeful;
}

static void look_again(alarm_t *alarm)
{
    dispatch_ready(CONTAINER_OF(alarm, consumer_t, pull.alarm));
}

void pulls_review(view_t *view)
{
    engine_t *engine = view->queue->engine;
    LIST_EACH (consumer_t, consumer, &view->pulling, pulling_link) {
        pull_t *pull = &consumer->pull;
        /* A recall from a host that has stopped answering must not hold the pull for ever. */
        bool is_hopeful = !engine_is_synced(engine, pull->write_batch) || engine->delivery->hooks->queue_awaits_messages(view->queue) || !ring_has_room(consumer) || consumer->is_recalling ||
                          consumer_is_paused(consumer) || groups_are_in_doubt(view->queue) ||
                          (view_is_contested(view) && take_from_rivals(consumer));
        if (is_hopeful && engine->now_ms < time_after(pull->deadline_ms, TIMEOUT_MS))
            alarm_set(&engine->alarms, &pull->alarm, engine->now_ms + RETRY_MS, look_again);
        else if (engine->now_ms < pull->deadline_ms)
            alarm_set(&engine->alarms, &pull->alarm, pull->deadline_ms, look_again);
        else
            pull_answer(consumer, false);
    }
}

zjms_err_t handle_pull(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    consumer_t *consumer = consumer_find(client->connection, scan_uint(&command->fields));
    int64_t wait_ms = scan_int(&command->fields);
    if (command->fields.failed || command->request == 0)
        return error_malformed();
    if (!consumer || consumer->is_restored)
        return error_set(ZJMS_ENOTFOUND, "this connection has no such consumer");
    pull_answer(consumer, false);
    consumer->is_asleep = false;
    prefetch_harvest(consumer);
    if (consumer->prefetched.count > 0 && spans_at(&consumer->prefetched, 0)->expires_ms <= engine->now_ms)
        prefetch_recall(consumer);
    prefetch_rouse(consumer);
    consumer->pull.asker = asker_of(client, command);
    consumer->pull.deadline_ms = time_after(engine->now_ms, wait_ms);
    if (consumer->prefetched.count > 0 && !consumer->is_recalling) pull_answer(consumer, true);
else consumer->ops->pull(consumer);
return ZJMS_OK;
}

void pull_from_queue(consumer_t *consumer)
{
if (!consumer->view) {
pull_answer(consumer, false);
return;
}
consumer->pull.write_batch = consumer->queue->arrivals_write_batch;
list_append(&consumer->view->pulling, &consumer->pulling_link);
list_remove(&consumer->ready_link);
list_append(consumer->view->ready.next, &consumer->ready_link);
}
