/* Selective consumers of a deep queue get what a plain evaluator would give them, and for little work. */
#include <inttypes.h>

#include "queue/backlog/state.h"
#include "queue/delivery/selector_cursor.h"
#include "sim/script.h"
#include "unit/seeded.h"

enum { MESSAGES = 1500, VALUES = 40, LETTERS = 26 };

typedef struct {
    buffer_t encoded;
    envelope_t envelope;
    bool is_taken;
} known_message_t;

static script_t *script;
static known_message_t sent[MESSAGES];
static unsigned sent_count;
static selector_t *selectors[PEERS];

static void clean_up(void *object)
{
    script_destroy(object);
    for (; sent_count > 0; sent_count--)
        buffer_free(&sent[sent_count - 1].encoded);
    for (unsigned i = 0; i < PEERS; i++)
        selector_destroy(&selectors[i]);
}

static peer_t *begin(void)
{
    script = script_new(1);
    test_defer(clean_up, script);
    script_run(script, 0);
    return script_connect(script, 0, 0, NULL);
}

static unsigned any(unsigned bound)
{
    return (unsigned)below(bound);
}

static char letter_of(unsigned number)
{
    return (char)('a' + number % LETTERS);
}

static void pack_message_head(buffer_t *out, unsigned number)
{
    pack_array(out, 3);
    pack_uint(out, KIND_TEXT);
    pack_str(out, (slice_t){&(char){letter_of(number)}, 1});
    pack_map(out, 2);
    pack_text(out, "w");
    pack_uint(out, number % 3);
    pack_text(out, "v");
}

static void tell_batch(peer_t *sender, batch_t batch, uint32_t count, buffer_t *messages)
{
    buffer_t fields = {0};
    batch.count = count;
    batch.messages = buffer_slice(messages);
    pack_uint(&fields, ++sender->request);
    pack_uint(&fields, 0);
    batch_pack(&fields, &batch);
    peer_give(sender, VERB_SEND, sender->request, buffer_slice(&fields));
    buffer_free(&fields);
    buffer_free(messages);
}

static void pack_any_value(buffer_t *out)
{
    msgpack_packer packer = {out, pack_write};
    unsigned value = any(VALUES), kind = any(12);
    if (kind == 0)
        msgpack_pack_float(&packer, (float)value + 0.5F);
    else if (kind == 1)
        msgpack_pack_double(&packer, value == 0 ? __builtin_nan("") : value - 0.25);
    else if (kind == 2)
        pack_str(out, (slice_t){&(char){letter_of(value)}, 1});
    else if (kind == 3 && value < 10)
        pack_nil(out);
    else
        pack_uint(out, value);
}

static void send_some(peer_t *sender, bool may_be_lost)
{
    for (unsigned batches = 1 + any(8); batches > 0 && sent_count < MESSAGES; batches--) {
        batch_t batch = lasting_batch("queue:q");
        batch.envelope.priority += any(5) == 0;
        batch.envelope.persistent = !may_be_lost || any(2);
        buffer_t messages = {0};
        unsigned count = 1 + any(any(2) ? 100 : 3);
        count = MIN(count, MESSAGES - sent_count);
        for (unsigned i = 0; i < count; i++, sent_count++) {
            known_message_t *message = &sent[sent_count];
            *message = (known_message_t){.envelope = batch.envelope};
            pack_message_head(&message->encoded, sent_count);
            pack_any_value(&message->encoded);
            buffer_append(&messages, message->encoded.data, message->encoded.size);
        }
        tell_batch(sender, batch, count, &messages);
    }
    assert_ok(script_await(script, sender));
}

static const char *any_selector(void)
{
    unsigned low = any(VALUES), high = low + any(6);
    switch (any(9)) {
    case 0:
        return test_format("v >= %u AND v < %u", low, high);
    case 1:
        return test_format("%u.5 > v", low);
    case 2:
        return test_format("w = %u AND v > %u AND v <= %u", low % 3, low, high);
    case 3:
        return test_format("v IN ('%c', '%c') OR v = %u", letter_of(low), letter_of(high), low);
    case 4:
        return test_format("v NOT BETWEEN %u AND %u", high - low, VALUES - 2);
    case 5:
        return test_format("v + w = %u", low);
    case 6:
        return test_format("JMSPriority > 4 AND w < %u", low % 3);
    default:
        return test_format("v BETWEEN %u AND %u", low, high);
    }
}

static void open_consumer(peer_t *peer, unsigned number, const char *selector)
{
    buffer_t fields = {0};
    pack_spelled(&fields, test_format("%u %d 'queue:q'", number, CONSUME_CLIENT));
    pack_text(&fields, selector);
    pack_nil(&fields);
    peer_give(peer, VERB_CONSUME, ++peer->request, buffer_slice(&fields));
    buffer_free(&fields);
}

static void replace_consumer(unsigned which)
{
    const char *text = any_selector();
    selector_destroy(&selectors[which]);
    assert_ok(selector_compile(slice_of(text), &selectors[which]));
    peer_t *peer = script_connect(script, which, 0, NULL);
    open_consumer(peer, 1, text);
    assert_ok(script_await(script, peer));
    scan_t results = scan_of(buffer_slice(&peer->results));
    peer->delivery_log = node_delivery_log(peer->node, scan_str(&results));
    peer->delivered = 0;
}

static bool is_wanted(const known_message_t *message, const selector_t *selector)
{
    encoded_message_t encoded;
    scan_t scan = scan_of(buffer_slice(&message->encoded));
    return !message->is_taken && encoded_message_scan(&scan, &encoded) &&
           selector_matches(selector, &(selector_input_t){&message->envelope, 0, &encoded, 1});
}

static void take_and_compare(unsigned which, unsigned most)
{
    char expected[MESSAGES + 1] = "";
    unsigned count = 0;
    for (unsigned priority = PRIORITY_DEFAULT + 1; priority >= PRIORITY_DEFAULT; priority--)
        for (unsigned i = 0; i < sent_count && count < most; i++)
            if (sent[i].envelope.priority == priority && is_wanted(&sent[i], selectors[which])) {
                sent[i].is_taken = true;
                expected[count++] = letter_of(i);
            }
    peer_t *peer = &script->peers[which];
    ck_assert_str_eq(script_take(script, peer, most), expected);
    assert_ok(script_ask(script, peer, VERB_ACKNOWLEDGE, "[[1 %" PRIu64 "]]", peer->delivered));
}

/* The simulation's cache has room for only some of the messages, and for few segments. */
TEST_EACH(selective_consumers_get_what_the_evaluator_picks_and_in_order, 8)
{
    seed_with(_i);
    peer_t *sender = begin();
    bool restarts = _i % 2;
    uint64_t most_segment_bytes = 0;
    for (int i = 0; i < _i; i++)
        send_some(sender, !restarts);
    for (int step = 0; step < 60; step++) {
        unsigned which = 1 + any(PEERS - 1), choice = any(20);
        if (choice == 0 && restarts) {
            for (unsigned i = 1; i < PEERS; i++)
                if (script->peers[i].client)
                    peer_kill(&script->peers[i]);
            script_run(script, 100);
            script_restart(script, 0);
            script_connect(script, 0, 0, NULL);
        } else if (choice < 4) {
            send_some(sender, !restarts);
        } else if (choice < 10 || !script->peers[which].client || script->peers[which].delivered > 200) {
            replace_consumer(which);
        } else {
            take_and_compare(which, 1 + any(20));
        }
        node_check(script->world->nodes);
        most_segment_bytes = MAX(most_segment_bytes, script->world->nodes->engine->backlog->segment_bytes);
    }
    ck_assert_uint_gt(most_segment_bytes, 0);
}

enum { LANES = 200, DEPTH = 6000, BATCH = 500 };

static void send_to_lanes(peer_t *sender)
{
    for (unsigned number = 0; number < DEPTH;) {
        buffer_t messages = {0};
        for (unsigned i = 0; i < BATCH; i++, number++) {
            pack_message_head(&messages, number);
            pack_uint(&messages, number * UINT64_C(7) % (UINT64_C(10) * LANES));
        }
        batch_t batch = lasting_batch("queue:q");
        batch.envelope.persistent = false;
        tell_batch(sender, batch, BATCH, &messages);
    }
}

static unsigned count_rounds(engine_t *engine)
{
    unsigned rounds = 0;
    for (; !list_is_empty(&engine->backlog->awake_queues); rounds++)
        engine_work(engine);
    return rounds;
}

/* A round of work looks at about 16,000 messages, so it would take 70 if each consumer looked at all of them. */
TEST_EACH(consumers_with_ranges_look_only_at_their_own_messages, 2)
{
    peer_t *peer = begin();
    engine_t *engine = script->world->nodes->engine;
    engine->config.max_memory = 256 * MIB;
    bool is_backlog = _i == 0;
    if (is_backlog)
        send_to_lanes(peer);
    for (unsigned lane = 0; lane < LANES; lane++) {
        open_consumer(peer, 1 + lane, test_format("w >= 0 AND v >= %u AND %u > v", 10 * lane, 10 * lane + 10));
        peer_tell(peer, VERB_PULL, "%u 0", 1 + lane);
    }
    if (!is_backlog)
        send_to_lanes(peer);

    unsigned rounds = count_rounds(engine);

    ck_assert_uint_le(rounds, 3);
    ck_assert_uint_eq(queue_named(engine, slice_of("queue:q"))->held, DEPTH);
}

/* Each message must be searched for each name. That is 300,000 searches, which are too many for one round. */
TEST(selectors_that_each_name_another_property_do_not_hold_up_the_engine)
{
    enum { NAMES = 50 };
    peer_t *peer = begin();
    engine_t *engine = script->world->nodes->engine;
    engine->config.max_memory = 256 * MIB;
    for (unsigned lane = 0; lane <= NAMES; lane++) {
        open_consumer(peer, 1 + lane, lane == NAMES ? "v < 10" : test_format("for_%u", lane));
        peer_tell(peer, VERB_PULL, "%u 0", 1 + lane);
    }
    send_to_lanes(peer);

    unsigned rounds = count_rounds(engine);

    ck_assert_uint_ge(rounds, 4);
    ck_assert_uint_gt(queue_named(engine, slice_of("queue:q"))->held, 0);
}
