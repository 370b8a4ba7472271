/* Which replies wait for a sync, and what a crash does to those that did not. */
#include "queue/binding/subscription.h"
#include "sim/script.h"
#include "support/test.h"

#define QUEUE "'queue:q' nil nil"

enum { STUCK = PEERS - 1 };

static script_t *script;
static node_t *node;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static void begin_with_new_store(void)
{
    script = script_new(1);
    test_defer(destroy_script, script);
    node = &script->world->nodes[0];
}

static void begin(void)
{
    begin_with_new_store();
    script_run(script, 0);
}

static void stall(void)
{
    node->is_disk_stalled = true;
    assert_err(script_send(script, script_connect(script, STUCK, 0, NULL), "queue:stuck", "s"), ZJMS_ETIMEDOUT);
}

static void send_to_queue(peer_t *sender, uint64_t transaction, bool persistent, const char *bodies)
{
    batch_t batch = lasting_batch("queue:q");
    batch.envelope.persistent = persistent;
    peer_tell_send(sender, transaction, batch, bodies);
    assert_ok(script_await(script, sender));
}

static peer_t *consumer_holding_a(consume_mode_t mode, bool persistent)
{
    peer_t *worker = script_connect(script, 0, 0, NULL);
    send_to_queue(worker, 0, persistent, "a");
    assert_ok(script_consume(script, worker, mode, QUEUE));
    ck_assert_str_eq(script_take(script, worker, 1), "a");
    return worker;
}

static const struct {
    consume_mode_t mode;
    unsigned verb;
    const char *fields;
} settlements[] = {
    {CONSUME_CLIENT, VERB_ACKNOWLEDGE, "[[1 1]]"},
    {CONSUME_INDIVIDUAL, VERB_ACKNOWLEDGE, "[[1 1]]"},
    {CONSUME_INDIVIDUAL, VERB_SETTLE, "[1 0] 1"},
    {CONSUME_TRANSACTED, VERB_COMMIT, "0 1 [[1 1]]"},
    {CONSUME_AUTO, VERB_CANCEL, "1"},
    {CONSUME_AUTO, VERB_BYE, ""},
    {CONSUME_CLIENT, VERB_BYE, ""},
};

TEST_EACH(a_settlement_waits_for_a_sync_only_if_its_message_is_persistent, 2 * COUNT_OF(settlements))
{
    bool persistent = _i % 2;
    begin();
    peer_t *worker = consumer_holding_a(settlements[_i / 2].mode, persistent);
    stall();
    if (settlements[_i / 2].mode == CONSUME_AUTO)
        delivery_log_acknowledge(worker->delivery_log, 1);

    zjms_err_t err = script_ask(script, worker, settlements[_i / 2].verb, "%s", settlements[_i / 2].fields);

    assert_err(err, persistent ? ZJMS_ETIMEDOUT : ZJMS_OK);
    node_check(node);
    node->is_disk_stalled = false;
    assert_ok(script_await(script, worker));
}

TEST(what_follows_an_unsynced_acknowledgement_waits_for_it_unless_it_is_about_sends)
{
    begin();
    peer_t *worker = consumer_holding_a(CONSUME_CLIENT, true);
    stall();
    assert_err(script_ask(script, worker, VERB_ACKNOWLEDGE, "[[1 1]]"), ZJMS_ETIMEDOUT);

    assert_err(script_ask(script, worker, VERB_ACKNOWLEDGE, "[[1 1]]"), ZJMS_ETIMEDOUT);
    assert_err(script_ask(script, worker, VERB_SYNC, "%d", SYNC_SETTLEMENTS), ZJMS_ETIMEDOUT);
    assert_err(script_ask(script, worker, VERB_SYNC, "%s", ""), ZJMS_ETIMEDOUT);
    assert_ok(script_ask(script, worker, VERB_SYNC, "%d", SYNC_SENDS));
    assert_err(script_ask(script, worker, VERB_CANCEL, "1"), ZJMS_ETIMEDOUT);
    assert_err(script_ask(script, worker, VERB_CANCEL, "1"), ZJMS_ETIMEDOUT);

    /* Its delivery log is all that knows of the acknowledgement. */
    script_restart(script, 0);
    worker = script_connect(script, 1, 0, NULL);
    assert_ok(script_consume(script, worker, CONSUME_CLIENT, QUEUE));
    ck_assert_str_eq(script_take(script, worker, 1), "");
}

static bool is_reported_done(uint64_t request)
{
    peer_t *peer = script_connect(script, 0, 0, NULL);
    assert_ok(script_await(script, peer));
    scan_t results = scan_of(buffer_slice(&peer->results));
    ranges_t done = {0};
    scan_skip(&results, 4);
    ranges_scan(&results, &done);
    bool is_done = ranges_contain(&done, request);
    ranges_free(&done);
    return is_done;
}

TEST(a_commit_that_stored_nothing_is_remembered_through_crashes)
{
    begin();
    peer_t *sender = script_connect(script, 0, 0, NULL);
    stall();
    send_to_queue(sender, 1, false, "a");
    assert_ok(script_ask(script, sender, VERB_COMMIT, "%" PRIu64 " 1 []", sender->request + 1));
    uint64_t commit = sender->request;

    for (int crashes = 0; crashes < 2; crashes++) {
        script_restart(script, 0);
        ck_assert(is_reported_done(commit));
    }

    peer_kill(sender);
    script_run(script, 0);
    ck_assert_ptr_null(node_next_delivery_log(node, NULL));
}

TEST_EACH(a_commit_waits_if_a_message_is_persistent_or_its_outcome_can_be_asked_for, 2)
{
    begin();
    peer_t *sender = script_connect(script, 0, 0, NULL);
    peer_t *watcher = script_connect(script, 1, 0, NULL);
    assert_ok(script_consume(script, watcher, CONSUME_CLIENT, QUEUE));
    stall();
    send_to_queue(sender, 1, false, "a");
    if (_i)
        send_to_queue(sender, 1, true, "b");
    else
        assert_ok(script_ask(script, sender, VERB_NAME, "1"));

    assert_err(script_ask(script, sender, VERB_COMMIT, "0 1 []"), ZJMS_ETIMEDOUT);

    ck_assert_uint_eq(watcher->buffered.count, 0);
    uint64_t commit = sender->request;
    script_restart(script, 0);
    ck_assert(!is_reported_done(commit));
}

/* A crash before then discards the commit log, as a power cut would. */
TEST(a_commit_waits_for_the_first_sync_of_a_new_store)
{
    begin_with_new_store();
    node->is_disk_stalled = true;
    peer_t *sender = script_connect(script, 0, 0, NULL);
    send_to_queue(sender, 1, false, "a");

    assert_err(script_ask(script, sender, VERB_COMMIT, "0 1 []"), ZJMS_ETIMEDOUT);

    node->is_disk_stalled = false;
    assert_ok(script_await(script, sender));
}

/* If it came back, it could take the name from a new one, and that one's consumers would miss messages. */
TEST_EACH(a_crash_brings_back_a_shared_subscription_only_for_a_consumer_that_was_open, 2)
{
    bool is_closed = _i == 0;
    begin();
    peer_t *sharer = script_connect(script, 0, 0, NULL);
    const char *source = test_format("'topic:t' nil ['s' %d false]", SUBSCRIPTION_SHARED);
    assert_ok(script_consume(script, sharer, CONSUME_CLIENT, source));
    assert_ok(script_send(script, script_connect(script, 1, 0, NULL), "topic:t", "ab"));
    ck_assert_str_eq(script_take(script, sharer, 1), "a");
    stall();
    if (is_closed)
        assert_ok(script_ask(script, sharer, VERB_CANCEL, "1"));

    script_restart(script, 0);
    script_run(script, 0);

    ck_assert_int_eq(subscription_find(node->engine, &(subscription_key_t){.name = (char[]){"s"}}) == NULL, is_closed);
}

static const struct {
    unsigned verb;
    const char *fields;
} closes[] = {{VERB_CANCEL, "1"}, {VERB_BYE, ""}};

/* After a crash it would be kept for the consumers that other hosts might have. */
TEST_EACH(in_a_group_the_close_that_ends_a_shared_subscription_waits_until_that_is_synced, COUNT_OF(closes))
{
    script = script_new(2);
    test_defer(destroy_script, script);
    node = &script->world->nodes[0];
    peer_t *first = script_connect(script, 0, 0, NULL), *last = script_connect(script, 1, 0, NULL);
    const char *source = test_format("'topic:t' nil ['s' %d false]", SUBSCRIPTION_SHARED);
    assert_ok(script_consume(script, first, CONSUME_CLIENT, source));
    assert_ok(script_consume(script, last, CONSUME_CLIENT, source));
    stall();
    assert_ok(script_ask(script, first, closes[_i].verb, "%s", closes[_i].fields));

    assert_err(script_ask(script, last, closes[_i].verb, "%s", closes[_i].fields), ZJMS_ETIMEDOUT);

    node_check(node);
    node->is_disk_stalled = false;
    assert_ok(script_await(script, last));
    script_restart(script, 0);
    script_run(script, 0);
    ck_assert_ptr_null(subscription_find(node->engine, &(subscription_key_t){.name = (char[]){"s"}}));
}

/* With a standby, as for a network client, no record in the registry could say that the queue has gone. */
TEST_EACH(a_close_that_ends_a_temporary_queue_waits_if_only_the_store_could_tell, 2)
{
    begin();
    node->engine->config.has_other_homes = _i;
    peer_t *owner = script_connect(script, 0, 0, NULL);
    char name[NAME_BUFFER_SIZE];
    name_format_temporary(name, true, node->id, *owner->id, 1);
    assert_ok(script_ask(script, owner, VERB_CREATE, "'%s'", name));
    stall();

    assert_err(script_ask(script, owner, VERB_BYE, "%s", ""), _i ? ZJMS_ETIMEDOUT : ZJMS_OK);

    node->is_disk_stalled = false;
    assert_ok(script_await(script, owner));
}

TEST(a_listing_gives_up_on_the_ages_of_messages_that_are_only_in_a_stuck_store)
{
    begin();
    send_to_queue(script_connect(script, 0, 0, NULL), 0, true, "a");
    script_restart(script, 0);
    script_run(script, 0);
    stall();
    peer_t *administrator = script_connect(script, 0, 0, NULL);
    assert_err(script_ask(script, administrator, VERB_ADMIN, "'queue.list' {}"), ZJMS_ETIMEDOUT);

    script_run(script, 1000);

    assert_ok(script_await(script, administrator));
    node->is_disk_stalled = false;
    script_run(script, 0);
}
