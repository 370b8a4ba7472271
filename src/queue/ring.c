#include "queue/ring.h"

#include "queue/backlog.h"
#include "queue/debt.h"
#include "queue/journal.h"
#include "queue/lend.h"

enum { EXACT_ENTRIES = LEDGER_ENTRIES / 4 };

/* The client can write anywhere in its ledger, so every index is reduced and every loop is bounded. */
static ledger_entry_t *entry_at(ledger_t *ledger, uint64_t index)
{
    return &ledger->entries[index % LEDGER_ENTRIES];
}

static uint64_t entries_used(const ledger_t *ledger)
{
    return MIN(ledger->end_entry - ledger->first_entry, LEDGER_ENTRIES);
}

zjms_err_t ring_open(consumer_t *consumer)
{
    engine_t *engine = consumer->engine;
    uid_text_t name = uid_text(engine_unique_id(engine));
    ledger_t *ledger;
    zjms_err_t err = engine->driver.ledger_new(engine->driver.user, name.text, &ledger);
    if (err != ZJMS_OK)
        return err;
    consumer->ledger = ledger;
    consumer->ledger_name = text_copy(slice_of(name.text));
    ledger->mode = consumer->mode;
    ledger->connection = consumer->connection->id;
    ledger->consumer = consumer->number;
    ledger->magic = LEDGER_MAGIC;
    return ZJMS_OK;
}

static void destroy_ledger(engine_t *engine, slice_t data)
{
    ledger_t *ledger;
    memcpy((void *)&ledger, data.data, sizeof(void *));
    engine->driver.ledger_destroy(engine->driver.user, data.data + sizeof(void *), ledger);
}

static void destroy_when_synced(engine_t *engine, const char *name, ledger_t *ledger)
{
    buffer_t *data = journal_after_batch(engine, destroy_ledger);
    buffer_append(data, (const void *)&ledger, sizeof(void *));
    buffer_append(data, name, strlen(name) + 1);
}

void ring_close(consumer_t *consumer)
{
    if (!consumer->ledger)
        return;
    /* Should the file outlive this process, its consumer is not to be resumed. */
    consumer->ledger->forgotten = UINT64_MAX;
    destroy_when_synced(consumer->engine, consumer->ledger_name, consumer->ledger);
    consumer->ledger = NULL;
}

static void drop_entries(consumer_t *consumer)
{
    ledger_t *ledger = consumer->ledger;
    for (uint64_t left = entries_used(ledger); left > 0; left--) {
        const ledger_entry_t *first = entry_at(ledger, ledger->first_entry);
        if (first->number + first->count > consumer->ring_number)
            break;
        ledger->first_entry++;
    }
}

/* It holds more than the ring can describe: store that it saw them, and give up resuming it until they are settled. */
static void forget_taken(consumer_t *consumer)
{
    uint64_t number = consumer->handed;
    for (uint32_t i = consumer->taken.list.count; i > 0 && number > consumer->ledger->forgotten; i--) {
        span_note_delivered(consumer->engine, spans_at(&consumer->taken, i - 1));
        number -= spans_at(&consumer->taken, i - 1)->count;
    }
    consumer->ledger->forgotten = consumer->ring_number = consumer->handed;
}

bool ring_has_room(consumer_t *consumer)
{
    ledger_t *ledger = consumer->ledger;
    engine_t *engine = consumer->engine;
    if (!ledger || entries_used(ledger) < LEDGER_ENTRIES / 8)
        return true;
    if (engine_is_synced(engine, consumer->ring_batch)) {
        drop_entries(consumer);
        consumer->ring_number = MAX(consumer->ring_number, consumer->settled);
        uint64_t used = entries_used(ledger);
        if (used > LEDGER_ENTRIES * 3 / 4 &&
            entry_at(ledger, ledger->first_entry + used / 4)->number >= consumer->ring_number)
            forget_taken(consumer);
        consumer->ring_batch = used > LEDGER_ENTRIES / 2 ? journal_hurry(engine) : journal_horizon(engine);
    }
    return entries_used(ledger) < LEDGER_ENTRIES;
}

static bool continues(const ledger_entry_t *last, uint64_t number, const span_t *span)
{
    return last->number + last->count == number && last->queue == span->queue &&
           last->position + last->count == span->position && last->delivery_count == span->delivery_count &&
           last->group == span->group && last->kept == UINT32_MAX && last->count < (1U << 20);
}

void ring_note_sent(consumer_t *consumer, const span_t *span)
{
    ledger_t *ledger = consumer->ledger;
    if (!ledger || !span->persistent)
        return;
    uint64_t number = consumer_sent(consumer);
    uint64_t used = entries_used(ledger);
    ledger_entry_t *last = entry_at(ledger, ledger->end_entry - 1);
    /* A mean weight only blurs a queue's size until it is empty, whereas a full ring repeats messages. */
    if (used > 0 && continues(last, number, span) && (last->weight == (float)span->weight || used >= EXACT_ENTRIES)) {
        last->weight += ((float)span->weight - last->weight) * (float)span->count / (float)(last->count + span->count);
        last->count += span->count;
        return;
    }
    ledger_entry_t *entry = entry_at(ledger, ledger->end_entry);
    entry->number = number;
    entry->queue = span->queue;
    entry->position = span->position;
    entry->weight = (float)span->weight;
    entry->delivery_count = span->delivery_count;
    entry->group = span->group;
    entry->count = span->count;
    entry->kept = UINT32_MAX;
    ledger->end_entry++;
}

void ring_note_recalled(consumer_t *consumer)
{
    ledger_t *ledger = consumer->ledger;
    for (uint64_t left = ledger ? entries_used(ledger) : 0; left > 0; left--) {
        ledger_entry_t *last = entry_at(ledger, ledger->end_entry - 1);
        if (last->number < consumer->handed) {
            last->count = (uint32_t)MIN(last->count, consumer->handed - last->number);
            return;
        }
        ledger->end_entry--;
    }
}

void ring_note_returned(consumer_t *consumer)
{
    ledger_t *ledger = consumer->ledger;
    for (uint64_t left = ledger ? entries_used(ledger) : 0; left > 0; left--) {
        ledger_entry_t *entry = entry_at(ledger, ledger->first_entry + left - 1);
        if (entry->number + entry->count <= consumer->settled)
            return;
        entry->kept = (uint32_t)MIN(entry->kept, less_or_zero(consumer->settled, entry->number));
    }
}

static void remember_again(engine_t *engine, slice_t data)
{
    scan_t scan = scan_of(data);
    connection_t *connection = zhashx_lookup(engine->connections, uid_text(scan_uid(&scan)).text);
    consumer_t *consumer = connection ? consumer_find(connection, scan_uint(&scan)) : NULL;
    uint64_t settled = scan_uint(&scan);
    if (consumer && consumer->ledger && consumer->ledger->forgotten <= MIN(settled, consumer->settled))
        consumer->ledger->forgotten = 0;
}

void ring_note_settled(consumer_t *consumer)
{
    if (!consumer->ledger || consumer->ledger->forgotten == 0)
        return;
    buffer_t *data = journal_after_batch(consumer->engine, remember_again);
    pack_uid(data, consumer->connection->id);
    pack_uint(data, consumer->number);
    pack_uint(data, consumer->settled);
}

uint64_t ring_fence(consumer_t *consumer)
{
    _Atomic uint64_t *turn = &consumer->ledger->turn;
    uint64_t before = atomic_fetch_add(turn, ledger_turn(1, 0));
    consumer->epoch = (uint16_t)(ledger_epoch(before) + 1);
    return ledger_handed(before);
}

static void replay_fate(engine_t *engine, span_t span, bool is_settled)
{
    queue_t *queue = span.count > 0 ? queue_find(engine, span.queue) : NULL;
    if (!queue)
        return;
    if (queue->role != ROLE_BORROWED)
        backlog_mark(queue, span.position, span.count, true, is_settled ? MARK_GONE : span.delivery_count);
    else if (is_settled)
        debt_settle(queue, &span);
    else
        debt_return(queue, &span, DELAY_OF_QUEUE);
}

/* Deliveries that were not persistent keep their numbers, with no messages behind them. */
static void pad_taken(consumer_t *consumer, uint64_t number)
{
    for (uint64_t next; (next = consumer->settled + consumer->taken.count) < number;)
        spans_push(consumer->engine, &consumer->taken, (span_t){.count = (uint32_t)MIN(number - next, INT32_MAX)});
}

static void replay_entry(consumer_t *consumer, const ledger_entry_t *entry)
{
    engine_t *engine = consumer->engine;
    span_t span = {.queue = entry->queue,
                   .position = entry->position,
                   .group = entry->group,
                   .expires_ms = INT64_MIN,
                   .count = (uint32_t)MIN(entry->count, less_or_zero(consumer->handed, entry->number)),
                   .weight = entry->weight >= 0 && entry->weight < INT32_MAX ? (uint32_t)entry->weight : 0,
                   .delivery_count = (uint16_t)MIN(entry->delivery_count, MARK_MAX),
                   .persistent = true};
    if (position_lane(span.position) >= PRIORITY_COUNT || position_lane(span_end(&span)) >= PRIORITY_COUNT)
        return;
    span_t kept = span_split(&span, MIN(span.count, entry->kept));
    span_t settled = span_split(&kept, (uint32_t)MIN(kept.count, less_or_zero(consumer->settled, entry->number)));
    replay_fate(engine, settled, true);
    replay_fate(engine, span, false);
    uint64_t number = entry->number + settled.count;
    if (consumer->is_resumed && kept.count > 0 && number >= consumer->settled + consumer->taken.count) {
        pad_taken(consumer, number);
        loans_overrule(engine, &kept);
        span_hold_restored(engine, &kept);
        spans_push(engine, &consumer->taken, kept);
    } else {
        replay_fate(engine, kept, false);
    }
}

void engine_restore_ledger(engine_t *self, const char *name, ledger_t *ledger)
{
    if (ledger->magic != LEDGER_MAGIC || ledger->mode > CONSUME_TRANSACTED || self->config.ledgers_lost) {
        destroy_when_synced(self, name, ledger);
        return;
    }
    connection_t *connection = connection_open(self, ledger->connection);
    bool is_closed = ledger->forgotten == UINT64_MAX || consumer_find(connection, ledger->consumer);
    uint64_t number = is_closed ? UINT64_MAX - engine_serial(self) : ledger->consumer;
    consumer_t *consumer = consumer_new(connection, number, (consume_mode_t)ledger->mode);
    consumer->ledger = ledger;
    consumer->ledger_name = text_copy(slice_of(name));
    consumer->is_restored = true;
    consumer->handed = ring_fence(consumer);
    consumer->settled = consumer->mode == CONSUME_TRANSACTED ? 0 : MIN(ledger->acknowledged, consumer->handed);
    consumer->is_resumed = !is_closed && consumer->mode != CONSUME_TRANSACTED && ledger->forgotten == 0;
    ledger->nudge_at = 0;
    ring_note_recalled(consumer);
    for (uint64_t i = 0, used = entries_used(ledger); i < used; i++)
        replay_entry(consumer, entry_at(ledger, ledger->first_entry + i));
    if (consumer->is_resumed)
        pad_taken(consumer, consumer->handed);
    else
        consumer->settled = consumer->handed;
    consumer->pace.measured_handed = consumer->handed;
    if (is_closed)
        consumer_release(consumer);
    else
        subscription_await(consumer, queue_find(self, ledger->queue));
}
