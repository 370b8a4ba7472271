#include "queue/delivery/pull.h"

#include "queue/backlog/backlog.h"
#include "queue/delivery/dispatch.h"
#include "queue/delivery/log_ring.h"
#include "queue/delivery/message_group.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/selector_cursor.h"

enum { NO_RECALL_MS = 100, RETRY_MS = 1, TIMEOUT_MS = 2000 };

void pull_answer(consumer_t *consumer, bool found)
{
    engine_t *engine = consumer->engine;
    pull_t *pull = &consumer->pull;
    if (pull->reply_to.request == 0)
        return;
    pack_bool(consumer->ops->reply(engine, pull->reply_to, 1), found);
    pull->reply_to.request = 0;
    pull->no_recall_until_ms = found ? engine->now_ms + NO_RECALL_MS : 0;
    timer_cancel(&engine->timers, &pull->timer);
    list_remove(&consumer->pulling_link);
}

static bool may_match(const consumer_t *puller, const delivery_range_t *range)
{
    const selector_t *selector = puller->cursor->selector;
    uint32_t *work_budget = &puller->engine->work_budget;
    for (uint64_t position = range->position; position < delivery_range_end(range); position++) {
        const page_t *page = selector ? backlog_page_from(puller->queue, position) : NULL;
        /* Without the budget to find out, it counts as a match. The scan after the recall then decides. */
        if (!page || page->position > position || *work_budget == 0 ||
            page_matches(page, (uint32_t)(position - page->position), selector, work_budget))
            return true;
    }
    return false;
}

static bool has_what_puller_wants(consumer_t *competitor, const consumer_t *puller)
{
    prefetch_poll_acks(competitor);
    for (uint32_t i = 0; i < competitor->prefetched.list.count; i++) {
        const delivery_range_t *range = delivery_ranges_at(&competitor->prefetched, i);
        if (!group_is_settled_on(competitor, range->group) && may_match(puller, range))
            return true;
    }
    return false;
}

/* Recall the prefetched messages that the puller could use. Returns whether that may still yield a message. */
static bool take_from_competitors(const consumer_t *puller)
{
    bool is_hopeful = false;
    if (puller->is_asleep || puller->connection->client->is_congested)
        return false;
    LIST_EACH (consumer_t, competitor, &puller->queue->delivery->consumers, queue_link) {
        if (competitor == puller || competitor->prefetched.count == 0 ||
            !cursors_are_rivals(competitor->cursor, puller->cursor) || !has_what_puller_wants(competitor, puller))
            continue;
        is_hopeful = true;
        if (competitor->pull.no_recall_until_ms <= puller->engine->now_ms)
            prefetch_recall_and_pause(competitor);
    }
    return is_hopeful;
}

static void look_again(engine_timer_t *timer)
{
    dispatch_ready(CONTAINER_OF(timer, consumer_t, pull.timer));
}

void pulls_review(selector_cursor_t *cursor)
{
    engine_t *engine = cursor->queue->engine;
    LIST_EACH (consumer_t, consumer, &cursor->pulling, pulling_link) {
        pull_t *pull = &consumer->pull;
        /* The timeout keeps a recall from a host that has stopped answering from holding up the pull for ever. */
        bool is_hopeful = !engine_is_synced(engine, pull->write_batch) ||
                          engine->delivery->hooks->queue_awaits_messages(cursor->queue) ||
                          !log_ring_has_space(consumer) || consumer->is_recalling || consumer_is_paused(consumer) ||
                          groups_are_in_doubt(cursor->queue) ||
                          (cursor_is_contested(cursor) && take_from_competitors(consumer));
        if (is_hopeful && engine->now_ms < time_after(pull->deadline_ms, TIMEOUT_MS))
            timer_set(&engine->timers, &pull->timer, engine->now_ms + RETRY_MS, look_again);
        else if (engine->now_ms < pull->deadline_ms)
            timer_set(&engine->timers, &pull->timer, pull->deadline_ms, look_again);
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
    prefetch_poll_acks(consumer);
    if (consumer->prefetched.count > 0 && delivery_ranges_at(&consumer->prefetched, 0)->expires_ms <= engine->now_ms)
        prefetch_recall(consumer);
    prefetch_resume(consumer);
    consumer->pull.reply_to = reply_address_of(client, command);
    consumer->pull.deadline_ms = time_after(engine->now_ms, wait_ms);
    if (consumer->prefetched.count > 0 && !consumer->is_recalling)
        pull_answer(consumer, true);
    else
        consumer->ops->pull(consumer);
    return ZJMS_OK;
}

void pull_from_queue(consumer_t *consumer)
{
    if (!consumer->cursor) {
        pull_answer(consumer, false);
        return;
    }
    consumer->pull.write_batch = consumer->queue->arrivals_write_batch;
    list_append(&consumer->cursor->pulling, &consumer->pulling_link);
    list_remove(&consumer->ready_link);
    list_append(consumer->cursor->ready.next, &consumer->ready_link);
}
