#include "queue/ingest/flush.h"

#include "queue/ingest/state.h"
#include "queue/values/snapshot.h"

enum { PATIENCE_MS = 2000, STAGING_CHECK_MS = 5 };
/* Beyond this, a client counts as a publisher of every topic. */
enum { TOPIC_BYTES_MOST = 1024 };

typedef struct {
    list_t link;
    uint64_t client;
    uint64_t asked; /* It is asked again only after it has answered, so a stopped client's outbox does not grow. */
    uint64_t answered;
    int64_t asked_ms;
    buffer_t topics; /* These are packed end to end. */
} value_publisher_t;

typedef struct {
    list_t link;
    uint64_t number;
    int64_t deadline_ms;
    reply_address_t reply_to;
    buffer_t fields;
} waiting_request_t;

static value_publisher_t *publisher_of(const engine_t *engine, const client_t *client)
{
    return map_find_number(engine->ingest->flushes.by_client, client->serial);
}

static bool may_publish_to(const value_publisher_t *publisher, slice_t pattern)
{
    if (publisher->topics.size > TOPIC_BYTES_MOST)
        return true;
    for (scan_t topics = scan_of(buffer_slice(&publisher->topics)); scan_more(&topics);)
        if (name_matches(pattern, scan_str(&topics)))
            return true;
    return false;
}

void flush_note_publisher(client_t *client, slice_t topic)
{
    flushes_t *all = &client->engine->ingest->flushes;
    value_publisher_t *publisher = publisher_of(client->engine, client);
    if (!publisher) {
        publisher = NEW(value_publisher_t);
        *publisher = (value_publisher_t){.client = client->serial, .asked = all->last, .answered = all->last};
        list_append(&all->publishers, &publisher->link);
        zhashx_insert(all->by_client, &publisher->client, publisher);
    }
    if (!may_publish_to(publisher, topic))
        pack_str(&publisher->topics, topic);
}

static void publisher_destroy(flushes_t *all, value_publisher_t *publisher)
{
    zhashx_delete(all->by_client, &publisher->client);
    list_remove(&publisher->link);
    buffer_free(&publisher->topics);
    free(publisher);
}

static void request_destroy(flushes_t *all, waiting_request_t *request)
{
    all->waiting_count--;
    list_remove(&request->link);
    buffer_free(&request->fields);
    free(request);
}

static void ask(engine_t *engine, value_publisher_t *publisher)
{
    publisher->asked = engine->ingest->flushes.last;
    publisher->asked_ms = engine->now_ms;
    buffer_t *out = client_outbox(client_find(engine, publisher->client));
    command_pack(out, VERB_FLUSH, 0, 1);
    pack_uint(out, publisher->asked);
}

/* Returns when to look at the request again, or NEVER if it has been answered. */
static int64_t try_request(engine_t *engine, const waiting_request_t *waiting)
{
    snapshot_request_t request;
    snapshot_request_scan(engine, buffer_slice(&waiting->fields), &request);
    /* A large commit may be confirmed, and published live, before its messages have been placed. */
    bool is_complete = list_is_empty(&engine->ingest->staging_areas.committed);
    int64_t next_ms = is_complete || engine->now_ms >= waiting->deadline_ms ? NEVER : engine->now_ms + STAGING_CHECK_MS;
    LIST_EACH (value_publisher_t, publisher, &engine->ingest->flushes.publishers, link) {
        if (publisher->answered >= waiting->number || !may_publish_to(publisher, request.pattern))
            continue;
        if (publisher->answered == publisher->asked)
            ask(engine, publisher);
        is_complete = false;
        if (engine->now_ms < publisher->asked_ms + PATIENCE_MS)
            next_ms = MIN(next_ms, publisher->asked_ms + PATIENCE_MS);
    }
    if (next_ms == NEVER && client_find(engine, waiting->reply_to.client))
        snapshot_reply(engine, waiting->reply_to, &request, is_complete);
    return next_ms;
}

static void review(engine_timer_t *timer)
{
    engine_t *engine = CONTAINER_OF(timer, ingest_state_t, flushes.timer)->engine;
    LIST_EACH (waiting_request_t, waiting, &engine->ingest->flushes.waiting, link) {
        int64_t next_ms = try_request(engine, waiting);
        if (next_ms == NEVER)
            request_destroy(&engine->ingest->flushes, waiting);
        else
            timer_set_by(&engine->timers, timer, next_ms, review);
    }
}

static void review_now(engine_t *engine)
{
    if (engine->ingest->flushes.waiting_count > 0)
        timer_set(&engine->timers, &engine->ingest->flushes.timer, engine->now_ms, review);
}

void flush_forget_client(engine_t *engine, const client_t *client)
{
    value_publisher_t *publisher = publisher_of(engine, client);
    if (!publisher)
        return;
    publisher_destroy(&engine->ingest->flushes, publisher);
    review_now(engine);
}

void flushes_destroy(engine_t *engine)
{
    flushes_t *all = &engine->ingest->flushes;
    LIST_EACH (waiting_request_t, waiting, &all->waiting, link)
        request_destroy(all, waiting);
    LIST_EACH (value_publisher_t, publisher, &all->publishers, link)
        publisher_destroy(all, publisher);
}

zjms_err_t handle_flushed(client_t *client, command_t *command)
{
    uint64_t number = scan_uint(&command->fields);
    value_publisher_t *publisher = publisher_of(client->engine, client);
    if (publisher && number == publisher->asked)
        publisher->answered = number;
    review_now(client->engine);
    return command->fields.failed ? error_malformed() : ZJMS_OK;
}

zjms_err_t handle_last_values(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    flushes_t *all = &engine->ingest->flushes;
    reply_address_t reply_to = reply_address_of(client, command);
    slice_t fields = scan_rest(&command->fields);
    snapshot_request_t request;
    zjms_err_t err = snapshot_request_scan(engine, fields, &request);
    if (err == ZJMS_OK)
        err = engine_check_count(engine, all->waiting_count, "subscribers that wait for last values");
    if (err != ZJMS_OK)
        return err;
    if (!client->host && !uid_is_none(request.host))
        return snapshot_relay(engine, reply_to, request.host, fields);
    if (!request.is_first) {
        snapshot_reply(engine, reply_to, &request, true);
        return ZJMS_OK;
    }
    waiting_request_t *waiting = NEW(waiting_request_t);
    *waiting =
        (waiting_request_t){.number = ++all->last, .deadline_ms = engine->now_ms + PATIENCE_MS, .reply_to = reply_to};
    args_copy(&waiting->fields, fields);
    list_append(&all->waiting, &waiting->link);
    all->waiting_count++;
    review_now(engine);
    return ZJMS_OK;
}
