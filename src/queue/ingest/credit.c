#include "queue/ingest/credit.h"

#include "queue/backlog/shared_body.h"
#include "queue/binding/subscription.h"
#include "queue/core/write_batch.h"
#include "queue/delivery/connection.h"
#include "queue/delivery/prefetch.h"
#include "queue/delivery/state.h"
#include "queue/ingest/fanout.h"
#include "queue/ingest/flush.h"
#include "queue/ingest/staging.h"
#include "queue/ingest/state.h"
#include "queue/values/last_values.h"
#include "queue/values/state.h"

/*
 * Credit for a queue with a max_size reserves space for one sender, so it must expire. The margin covers sends that
 * were already on their way. Other credit only limits what is in flight.
 */
enum { LEASE_MS = 100, LEASE_MARGIN_MS = 50, RETRY_MS = 5, CREDIT_LEAST = 64 * 1024, CREDIT_MOST = 2 << 20 };
enum { ARRIVAL_MS = 2000, ARRIVAL_BYTES_PER_MS = 32 * 1024 };
/*
 * A shortage is reported for this long, so that one message that can never fit does not mark the store unhealthy for
 * ever.
 */
enum { SHORTAGE_MS = 10 * 60 * 1000 };
/* How long a request waits for the space that the store takes up while it writes, which needs several syncs. */
enum { RETURNING_SPACE_MS = 5000 };
/* Small messages cost about as much for each subscription, so credit is divided among them, but not without end. */
enum { CREDIT_DIVISOR_MOST = 64 };
enum { DISK_PLENTY = 256 << 20, REQUESTS_LIMIT = 65536 };

typedef struct {
    list_t link;
    uint64_t client;
    uint64_t bytes;
    int64_t until_ms;
    uint64_t earlier_credit; /* The client may have this much left from before the queue had a limit. */
} grant_t;

typedef struct {
    list_t link;
    reply_address_t reply_to;
    uint64_t needed;
    int64_t deadline_ms;
    int64_t returning_until_ms; /* see may_fit_once_written */
    uint64_t place;             /* in the line of requests, which is sorted by this */
    uint64_t arrivals_before;   /* how many large messages had been given their turn when it was made */
    bool may_wait_again;        /* its sender understands an answer that tells it to */
    bool has_waited_for_turn;
    ranges_t unmatched; /* These number the size-limited subscriptions that do not match the message to be sent. */
    char destination[NAME_BUFFER_SIZE];
} credit_request_t;

/*
 * An arrival is a message larger than the usual credit, which its sender has been allowed to send. The socket reads
 * whatever comes, so only this accounting limits the memory of such messages. It expires, since a sender may stop or
 * give up.
 */
typedef struct {
    list_t link;
    uint64_t client;
    uint64_t destination; /* This is a hash of the name. */
    uint64_t bytes;
    int64_t until_ms;
} arrival_t;

/* A quote is the credit that one or more queues can offer. */
typedef struct {
    uint64_t credit;
    bool is_leased;
    bool may_wait; /* The sender may wait if there is too little. */
    bool must_wait;
    bool is_for_one; /* It covers one message, as a full subscription might match the next. */
} quote_t;

static void grant_destroy(grant_t *grant)
{
    list_remove(&grant->link);
    free(grant);
}

void grants_forget_queue(queue_t *queue)
{
    LIST_EACH (grant_t, grant, &queue->ingest->grants, link)
        grant_destroy(grant);
}

static grant_t *grant_of(const queue_t *queue, uint64_t client)
{
    LIST_EACH (grant_t, grant, &queue->ingest->grants, link)
        if (grant->client == client)
            return grant;
    return NULL;
}

static grant_t *grant_open(queue_t *queue, uint64_t client)
{
    grant_t *grant = grant_of(queue, client);
    if (!grant) {
        grant = NEW(grant_t);
        grant->client = client;
        grant->earlier_credit = client < queue->ingest->limited_at_serial ? CREDIT_MOST : 0;
        list_append(&queue->ingest->grants, &grant->link);
    }
    return grant;
}

void credit_note_new_limit(queue_t *queue)
{
    grants_forget_queue(queue);
    queue->ingest->limited_at_serial = engine_serial(queue->engine);
}

void credit_note_message_size(engine_t *engine, uint64_t new_max_message_size)
{
    ingest_state_t *ingest = engine->ingest;
    if (new_max_message_size >= engine->config.max_message_size)
        return;
    ingest->lowered_at_serial = engine_serial(engine);
    ingest->earlier_max_message_size = MAX(ingest->earlier_max_message_size, engine->config.max_message_size);
}

uint64_t credit_max_message_size(const client_t *client)
{
    const engine_t *engine = client->engine;
    uint64_t earlier =
        client->serial < engine->ingest->lowered_at_serial ? engine->ingest->earlier_max_message_size : 0;
    return MAX(engine->config.max_message_size, earlier);
}

static uint64_t promised_to_others(queue_t *queue, uint64_t client)
{
    uint64_t bytes = 0;
    LIST_EACH (grant_t, grant, &queue->ingest->grants, link) {
        if (!client_find(queue->engine, grant->client))
            grant_destroy(grant);
        else if (grant->client != client && grant->until_ms > queue->engine->now_ms)
            bytes += grant->bytes;
    }
    return bytes;
}

static uint64_t free_bytes(const queue_t *queue)
{
    return less_or_zero(queue->policy.max_size, queue->bytes + queue->ingest->uncommitted_bytes);
}

bool credit_is_free(const queue_t *queue, uint64_t bytes)
{
    return free_bytes(queue) >= bytes;
}

static zjms_err_t error_full(const queue_t *queue)
{
    const subscription_t *subscription = queue->subscription;
    return error_set(ZJMS_EFULL, "%s%s is full: it holds %" PRIu64 " bytes and its max_size is %" PRIu64,
                     subscription ? "the subscription " : "",
                     subscription ? subscription->definition.key.name : queue->name,
                     queue->bytes + queue->ingest->uncommitted_bytes, queue->policy.max_size);
}

bool engine_is_overloaded(const engine_t *self)
{
    uint64_t limit = MAX(self->config.max_memory / 4, MIB);
    return write_batch_unsynced_bytes(self) > limit || self->ingest->fanouts.bytes > 2 * limit;
}

static quote_t first_quote(const engine_t *engine, uint64_t needed)
{
    uint64_t share = engine->config.max_memory / 16 / MAX(zhashx_size(engine->clients), 1);
    return (quote_t){.credit = MAX(MIN(MAX(share, CREDIT_LEAST), CREDIT_MOST), needed)};
}

static void arrival_destroy(arrival_t *arrival)
{
    list_remove(&arrival->link);
    free(arrival);
}

void credit_note_arrival(engine_t *engine, uint64_t client, uint64_t bytes)
{
    arrival_t *likeliest = NULL;
    LIST_EACH (arrival_t, arrival, &engine->ingest->arrivals, link)
        if (arrival->client == client && arrival->bytes <= bytes && (!likeliest || arrival->bytes > likeliest->bytes))
            likeliest = arrival;
    if (likeliest)
        arrival_destroy(likeliest);
}

static bool is_large(const engine_t *engine, uint64_t needed)
{
    return needed > first_quote(engine, 0).credit;
}

/* Return whether the client may send a message of this size now. If so, a large one is recorded as expected. */
static bool await_arrival(engine_t *engine, uint64_t client, slice_t destination, uint64_t needed)
{
    if (!is_large(engine, needed))
        return true;
    /* Other hosts poll for credit and so cannot wait in line. They share a separate allowance. */
    bool is_host = client_find(engine, client)->host != NULL;
    uint64_t hash = hash_bytes(destination);
    uint64_t awaited = 0;
    LIST_EACH (arrival_t, arrival, &engine->ingest->arrivals, link) {
        /* A lease runs from the time of the request, so a sender that had to wait asks again for the same message. */
        if (arrival->client == client && arrival->destination == hash && arrival->bytes == needed)
            return true;
        const client_t *sender = client_find(engine, arrival->client);
        if (arrival->until_ms <= engine->now_ms || !sender)
            arrival_destroy(arrival);
        else if ((sender->host != NULL) == is_host)
            awaited += arrival->bytes;
    }
    if ((engine->ingest->is_arrival_refused && !is_host) ||
        (awaited > 0 && awaited + needed > engine->config.max_memory / 8))
        return false;
    arrival_t *arrival = NEW(arrival_t);
    int64_t until_ms = engine->now_ms + ARRIVAL_MS + (int64_t)(MIN(needed, UINT32_MAX) / ARRIVAL_BYTES_PER_MS);
    *arrival = (arrival_t){.client = client, .destination = hash, .bytes = needed, .until_ms = until_ms};
    list_append(&engine->ingest->arrivals, &arrival->link);
    engine->ingest->arrival_count++;
    return true;
}

/* Lower the quote to what the disk can take, when the messages go to `copies` queues. */
static zjms_err_t quote_disk(engine_t *engine, uint64_t needed, uint64_t copies, quote_t *quote)
{
    uint64_t disk =
        less_or_zero(engine->writes.free_space, write_batch_unsynced_bytes(engine) + engine->ingest->transaction_bytes);
    quote->credit = MAX(MIN(quote->credit / MIN(copies, CREDIT_DIVISOR_MOST), disk / copies / 8), needed);
    quote->is_leased = quote->is_leased || disk / copies < DISK_PLENTY;
    if (disk >= shared_body_disk_size(needed, copies))
        return ZJMS_OK;
    engine->ingest->wanted_space = shared_body_disk_size(needed, copies);
    engine->ingest->wanted_until_ms = engine->now_ms + SHORTAGE_MS;
    quote->may_wait = quote->may_wait && engine->writes.no_space.code == ZJMS_EFULL;
    if (engine->writes.free_space == 0)
        return error_restore(&engine->writes.no_space);
    return error_set(ZJMS_EFULL, "the dispatcher's disk, or its max_disk, is too full for this message");
}

/* Writes that are in flight take more space than they will in the end, so a refusal would be premature. */
static bool may_fit_once_written(engine_t *engine, credit_request_t *request, uint64_t copies)
{
    const write_state_t *writes = &engine->writes;
    uint64_t space = less_or_zero(writes->free_space, engine->ingest->transaction_bytes);
    if (writes->no_space.code != ZJMS_EFULL)
        return false;
    uint64_t needed = shared_body_disk_size(request->needed, copies);
    if (space >= needed) {
        write_batch_expedite(engine);
        return true;
    }
    if (space + writes->returning_space < needed)
        return false;
    if (request->returning_until_ms == 0)
        request->returning_until_ms = engine->now_ms + RETURNING_SPACE_MS;
    return engine->now_ms < request->returning_until_ms;
}

bool engine_is_short_of_disk(const engine_t *self)
{
    return self->now_ms < self->ingest->wanted_until_ms && self->writes.free_space < self->ingest->wanted_space;
}

static zjms_err_t quote_queue(queue_t *queue, uint64_t client, uint64_t needed, quote_t *quote)
{
    quote->may_wait = queue->policy.when_full == WHEN_FULL_BLOCK;
    quote->is_leased = quote->is_leased || queue_is_limited(queue) || !queue->policy.auto_create ||
                       name_is_temporary(slice_of(queue->name));
    if (queue->policy.max_size > 0 && needed > queue->policy.max_size) {
        quote->may_wait = false;
        return error_set(ZJMS_EFULL, "a message of %" PRIu64 " bytes can never fit %s, whose max_size is %" PRIu64,
                         needed, queue->name, queue->policy.max_size);
    }
    if (!queue_is_limited(queue))
        return ZJMS_OK;
    if (free_bytes(queue) < needed)
        prefetch_flush_queue_acks(queue);
    uint64_t free_space = less_or_zero(free_bytes(queue), promised_to_others(queue, client));
    quote->credit = MAX(MIN(quote->credit, free_space / 4), needed);
    quote->must_wait = free_space < needed && free_bytes(queue) >= needed;
    return free_space >= needed ? ZJMS_OK : error_full(queue);
}

static void set_aside(queue_t *queue, uint64_t client, uint64_t credit)
{
    if (!queue_is_limited(queue))
        return;
    grant_t *grant = grant_open(queue, client);
    /* The client goes on spending its old credit until this answer reaches it. */
    grant->bytes = MAX(grant->until_ms > queue->engine->now_ms ? grant->bytes : 0, credit);
    grant->until_ms = queue->engine->now_ms + LEASE_MS + LEASE_MARGIN_MS;
}

uint64_t credit_grant(queue_t *queue, uint64_t client, uint64_t needed)
{
    quote_t quote = first_quote(queue->engine, needed);
    /*
     * A message that another host has accepted is never refused. So one larger than max_size waits for an empty queue.
     */
    uint64_t fitting = queue->policy.max_size > 0 ? MIN(needed, queue->policy.max_size) : needed;
    if (quote_queue(queue, client, fitting, &quote) != ZJMS_OK ||
        quote_disk(queue->engine, needed, 1, &quote) != ZJMS_OK)
        return 0;
    bool is_behind = is_large(queue->engine, needed) && write_batch_is_backed_up(queue->engine);
    bool has_too_many_keys = queue->delivery->replacement && !engine_keys_fit(queue->engine, 0);
    if (is_behind || has_too_many_keys || !await_arrival(queue->engine, client, slice_of(queue->name), needed))
        return 0;
    set_aside(queue, client, quote.credit);
    return quote.credit;
}

zjms_err_t credit_use(queue_t *queue, uint64_t client, uint64_t bytes)
{
    if (!queue_is_limited(queue))
        return ZJMS_OK;
    grant_t *grant = grant_open(queue, client);
    bool is_covered = grant->bytes >= bytes || grant->earlier_credit > 0;
    grant->bytes = less_or_zero(grant->bytes, bytes);
    grant->earlier_credit = less_or_zero(grant->earlier_credit, bytes);
    return is_covered || free_bytes(queue) >= bytes ? ZJMS_OK : error_full(queue);
}

/* Find the queues that a send to the destination goes to. */
static zjms_err_t find_queues(engine_t *engine, slice_t destination, deque_t *queues)
{
    queue_t *queue;
    if (name_is_queue(destination)) {
        zjms_err_t err = queue_route(engine, destination, false, &queue);
        if (err == ZJMS_OK)
            *DEQUE_INSERT(queue_t *, queues, 0) = queue;
        return err;
    }
    const deque_t *subscribers = subscriptions_of(engine, destination);
    for (uint32_t i = 0; i < subscribers->count; i++)
        if ((queue = subscription_route(*DEQUE_AT(subscription_t *, subscribers, i))))
            *DEQUE_INSERT(queue_t *, queues, queues->count) = queue;
    return ZJMS_OK;
}

static zjms_err_t quote_queues(const credit_request_t *request, deque_t *queues, quote_t *quote)
{
    for (uint32_t i = queues->count; i-- > 0;) {
        queue_t *queue = *DEQUE_AT(queue_t *, queues, i);
        zjms_err_t err = quote_queue(queue, request->reply_to.client, request->needed, quote);
        if (err == ZJMS_OK)
            continue;
        if (!ranges_contain(&request->unmatched, queue->number))
            return err;
        DEQUE_ERASE(queue_t *, queues, i, 1);
        *quote = (quote_t){.credit = request->needed, .is_leased = true, .may_wait = true, .is_for_one = true};
    }
    return ZJMS_OK;
}

static void reply_with_credit(engine_t *engine, const credit_request_t *request, quote_t quote, bool restarts_timeout)
{
    buffer_t *out = reply_now(engine, request->reply_to, 3 + request->may_wait_again);
    pack_uint(out, quote.credit);
    pack_uint(out, quote.is_leased ? LEASE_MS : 0);
    pack_bool(out, quote.is_for_one);
    if (request->may_wait_again)
        pack_bool(out, restarts_timeout);
}

/*
 * A large message waits for its turn. If its time is up but the line has moved, its sender is told to ask again, and
 * keeps its place. Returns whether it was.
 */
static bool renew_wait_for_turn(engine_t *engine, credit_request_t *request)
{
    const connection_t *connection = client_find(engine, request->reply_to.client)->connection;
    request->has_waited_for_turn = true;
    if (engine->now_ms < request->deadline_ms || !request->may_wait_again || !connection ||
        request->arrivals_before == engine->ingest->arrival_count)
        return false;
    connection->ingest->kept_place = request->place;
    reply_with_credit(engine, request, (quote_t){0}, true);
    return true;
}

static bool has_unsynced_rows(const queue_t *queue)
{
    return !engine_is_synced(queue->engine, MAX(queue->rows_write_batch, queue->arrivals_write_batch));
}

/*
 * While the store is far behind, only those senders wait whose messages are among its work. Any other can add no more
 * than one credit to that work before it is one of them.
 */
static bool awaits_store(engine_t *engine, const credit_request_t *request)
{
    if (!write_batch_is_backed_up(engine))
        return false;
    slice_t destination = slice_of(request->destination);
    const connection_t *connection = client_find(engine, request->reply_to.client)->connection;
    if (!connection || is_large(engine, request->needed) ||
        !engine_is_synced(engine, connection->ingest->staged_write_batch) ||
        (last_values_policy(engine, destination).property[0] && !engine_is_synced(engine, engine->values->write_batch)))
        return true;
    deque_t queues = {0};
    bool is_among_them = false;
    find_queues(engine, destination, &queues);
    for (uint32_t i = 0; i < queues.count && !is_among_them; i++)
        is_among_them = has_unsynced_rows(*DEQUE_AT(queue_t *, &queues, i));
    deque_free(&queues);
    return is_among_them;
}

/* Returns whether the request is finished. */
static bool try_request(engine_t *engine, credit_request_t *request)
{
    uint64_t client = request->reply_to.client;
    if (!client_find(engine, client))
        return true;
    bool follows_fanout =
        !list_is_empty(&engine->ingest->fanouts.waiting) && name_is_topic(slice_of(request->destination));
    bool follows_staging = staging_areas_are_behind(engine, slice_of(request->destination));
    if ((follows_fanout || follows_staging || awaits_store(engine, request)) && engine->writes.free_space > 0)
        return is_large(engine, request->needed) && renew_wait_for_turn(engine, request);
    bool has_line_moved = request->has_waited_for_turn && request->arrivals_before != engine->ingest->arrival_count;
    deque_t queues = {0};
    quote_t quote = first_quote(engine, request->needed);
    zjms_err_t err = find_queues(engine, slice_of(request->destination), &queues);
    if (err == ZJMS_OK)
        err = quote_queues(request, &queues, &quote);
    if (err == ZJMS_OK && (err = quote_disk(engine, request->needed, MAX(queues.count, 1), &quote)) != ZJMS_OK)
        quote.must_wait = may_fit_once_written(engine, request, MAX(queues.count, 1));
    bool awaits_turn =
        err == ZJMS_OK && !await_arrival(engine, client, slice_of(request->destination), request->needed);
    if (awaits_turn) {
        /* Later requests wait too. Otherwise smaller messages could keep this one out for ever. */
        engine->ingest->is_arrival_refused = quote.must_wait = true;
        err = error_set(ZJMS_EFULL,
                        "the dispatcher's max_memory is reserved for other large messages that are being sent");
    }
    for (uint32_t i = 0; i < queues.count && err == ZJMS_OK; i++)
        set_aside(*DEQUE_AT(queue_t *, &queues, i), client, quote.credit);
    deque_free(&queues);
    if (err == ZJMS_OK) {
        reply_with_credit(engine, request, quote, has_line_moved);
        return true;
    }
    if (awaits_turn && renew_wait_for_turn(engine, request))
        return true;
    if ((quote.may_wait || quote.must_wait) && engine->now_ms < request->deadline_ms)
        return false;
    reply_error(engine, request->reply_to, err);
    return true;
}

static void request_destroy(engine_t *engine, credit_request_t *request)
{
    const client_t *client = client_find(engine, request->reply_to.client);
    if (client && client->connection && client->connection->ingest->credit_request_count > 0)
        client->connection->ingest->credit_request_count--;
    list_remove(&request->link);
    if (--engine->ingest->credit_request_count == 0)
        engine->ingest->is_arrival_refused = false;
    ranges_free(&request->unmatched);
    free(request);
}

static void review_again(engine_timer_t *timer)
{
    credit_review(CONTAINER_OF(timer, ingest_state_t, credit_timer)->engine);
}

void credit_review(engine_t *engine)
{
    int64_t next_ms = NEVER;
    engine->ingest->is_arrival_refused = false;
    LIST_EACH (credit_request_t, request, &engine->ingest->credit_requests, link) {
        if (!try_request(engine, request)) {
            next_ms = MIN(next_ms, MAX(MIN(request->deadline_ms, engine->now_ms + RETRY_MS), engine->now_ms + 1));
            continue;
        }
        request_destroy(engine, request);
    }
    timer_set(&engine->timers, &engine->ingest->credit_timer, next_ms, review_again);
}

void credit_requests_free(engine_t *engine)
{
    LIST_EACH (credit_request_t, request, &engine->ingest->credit_requests, link)
        request_destroy(engine, request);
    LIST_EACH (arrival_t, arrival, &engine->ingest->arrivals, link)
        arrival_destroy(arrival);
}

/* The request may carry a sample: the message to be sent, without its body. Note the subscriptions that it misses. */
static void find_unmatched(const client_t *client, scan_t *fields, credit_request_t *request)
{
    batch_t batch;
    page_t *sample = scan_more(fields) && !scan_nil(fields) && batch_scan(fields, &batch) ? page_new(&batch, 0) : NULL;
    if (!sample)
        return;
    const deque_t *subscribers = subscriptions_of(client->engine, slice_of(request->destination));
    for (uint32_t i = 0; i < subscribers->count; i++) {
        subscription_t *subscription = *DEQUE_AT(subscription_t *, subscribers, i);
        const queue_t *queue = subscription_route(subscription);
        /* The answer matters only once the queue is full, so costly selectors are not run before that. */
        if (queue && queue->policy.max_size > 0 &&
            (client->engine->work_budget > 0 || !credit_is_free(queue, request->needed)) &&
            fanout_size_for(subscription, sample, client->connection->client_id) == 0)
            ranges_add(&request->unmatched, queue->number, queue->number + 1);
    }
    page_destroy(sample);
}

static void join_line(const client_t *client, credit_request_t *request)
{
    engine_t *engine = client->engine;
    uint64_t *kept_place = &client->connection->ingest->kept_place;
    bool is_back = *kept_place != 0 && is_large(engine, request->needed);
    request->place = is_back ? *kept_place : engine_serial(engine);
    request->arrivals_before = engine->ingest->arrival_count;
    if (is_back)
        *kept_place = 0;
    list_t *line = &engine->ingest->credit_requests, *later = line;
    while (later->previous != line && CONTAINER_OF(later->previous, credit_request_t, link)->place > request->place)
        later = later->previous;
    list_append(later, &request->link);
    engine->ingest->credit_request_count++;
    client->connection->ingest->credit_request_count++;
}

zjms_err_t handle_credit(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    slice_t destination = scan_str(&command->fields);
    uint64_t needed = scan_uint(&command->fields);
    int64_t deadline_ms = time_after(engine->now_ms, scan_int(&command->fields));
    zjms_err_t err = command->fields.failed ? error_malformed() : name_check(destination, false);
    if (err != ZJMS_OK)
        return err;
    if (last_values_policy(engine, destination).property[0])
        flush_note_publisher(client, destination);
    credit_request_t *request = NEW(credit_request_t);
    *request =
        (credit_request_t){.reply_to = reply_address_of(client, command), .needed = needed, .deadline_ms = deadline_ms};
    memcpy(request->destination, destination.data, destination.size);
    join_line(client, request);
    find_unmatched(client, &command->fields, request);
    request->may_wait_again = scan_more(&command->fields) && scan_bool(&command->fields);
    bool is_answered = try_request(engine, request);
    /* Users who keep many requests waiting must leave room for everyone's first. */
    bool has_others = client->user && client->connection->ingest->credit_request_count > 1;
    if (!is_answered && engine->ingest->credit_request_count <= (has_others ? REQUESTS_LIMIT / 2 : REQUESTS_LIMIT)) {
        timer_set_by(&engine->timers, &engine->ingest->credit_timer, engine->now_ms + 1, review_again);
        return ZJMS_OK;
    }
    request_destroy(engine, request);
    return is_answered
               ? ZJMS_OK
               : error_set(ZJMS_ERESOURCE, "too many senders are waiting for free space in a queue or on the disk");
}
