/* Tests the engine with timing that real processes cannot be made to hit, and with commands the library never sends. */
#include "queue/backlog/queue.h"
#include "queue/backlog/state.h"
#include "queue/binding/state.h"
#include "queue/core/write_batch.h"
#include "queue/ingest/state.h"
#include "sim/script.h"
#include "support/test.h"

#define ORDERED "'queue:ordered' nil nil"
#define SHARED "'topic:t' nil ['s' 1 false]"
#define DURABLE "'topic:t' nil ['s' 2 false]"
#define XID "[1 <a> <>]"

enum { A, B, C, ALL = 100, FAULTS_SIZE = 4000, FAULTS_SEEDS = 25 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

/* Host A owns queue:ordered. */
static void begin(unsigned hosts)
{
    script = script_new(hosts);
    test_defer(destroy_script, script);
    script->world->owners[QUEUE_ORDERED] = script->world->nodes[A].id;
    script_run(script, 0);
}

static node_t *host(unsigned index)
{
    return &script->world->nodes[index];
}

static peer_t *consumer_on(unsigned index, unsigned peer, consume_mode_t mode, const char *source)
{
    peer_t *consumer = script_connect(script, peer, index, NULL);
    assert_ok(script_consume(script, consumer, mode, source));
    return consumer;
}

static void produce(unsigned index, const char *destination, const char *bodies)
{
    assert_ok(script_send(script, script_connect(script, PEERS - 1, index, NULL), destination, bodies));
}

static size_t count_queues(unsigned index, queue_role_t role)
{
    size_t count = 0;
    LIST_EACH (queue_t, queue, &host(index)->engine->backlog->queues, link)
        count += queue->role == role;
    return count;
}

static size_t count_subscriptions(unsigned index)
{
    return zhashx_size(host(index)->engine->binding->subscriptions_by_name);
}

static zjms_err_t xa(peer_t *peer, xa_step_t step)
{
    bool is_end = step == XA_STEP_END;
    return script_ask(script, peer, VERB_XA, "%d " XID " 7 [[1 %" PRIu64 "]] 0 %" PRIu64, step,
                      is_end ? peer->delivered : 0, peer->request + 1);
}

static void prepare_receiving(peer_t *peer, const char *expected)
{
    assert_ok(xa(peer, XA_STEP_START));
    ck_assert_str_eq(script_take(script, peer, 1), expected);
    assert_ok(xa(peer, XA_STEP_END));
    assert_ok(xa(peer, XA_STEP_PREPARE));
}

#define assert_takes(peer, most, expected) ck_assert_str_eq(script_take(script, peer, most), expected)

TEST(a_redelivery_delay_outlasts_a_restart_and_ends_on_time)
{
    begin(1);
    produce(A, "queue:slow", "Abc");
    peer_t *worker = consumer_on(A, 0, CONSUME_CLIENT, "'queue:slow' nil nil");
    assert_takes(worker, 1, "A");
    assert_ok(script_ask(script, worker, VERB_RECOVER, "[[1 1]] nil"));
    produce(A, "queue:slow", "D");
    script_run(script, SLOW_RETRY_MS / 2);

    script_restart(script, A);

    consumer_on(A, 0, CONSUME_CLIENT, "'queue:slow' nil nil");
    assert_takes(worker, ALL, "bc");
    script_run(script, SLOW_RETRY_MS / 2);
    assert_takes(worker, ALL, "A2D");
}

TEST(a_resumed_consumer_is_asked_again_for_a_nudge_that_went_to_the_dead_socket)
{
    begin(1);
    produce(A, "queue:ordered", "ab");
    peer_t *worker = consumer_on(A, 0, CONSUME_AUTO, ORDERED);
    assert_takes(worker, 1, "a");
    script_restart(script, A);
    ck_assert(delivery_log_take_flow_request(worker->delivery_log));

    consumer_on(A, 0, CONSUME_AUTO, ORDERED);

    ck_assert(delivery_log_take_flow_request(worker->delivery_log));
}

TEST(a_group_stays_with_the_consumer_that_holds_its_message_across_a_restart)
{
    begin(1);
    produce(A, "queue:ordered", "ABc");
    peer_t *holder = consumer_on(A, 0, CONSUME_CLIENT, ORDERED);
    assert_takes(holder, 1, "A");

    script_restart(script, A);

    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "c");
    assert_takes(consumer_on(A, 0, CONSUME_CLIENT, ORDERED), ALL, "B");
}

TEST_EACH(a_group_stays_with_a_consumer_on_another_host_when_either_restarts, 2)
{
    begin(2);
    produce(A, "queue:ordered", "A");
    peer_t *holder = consumer_on(B, 0, CONSUME_CLIENT, ORDERED);
    assert_takes(holder, 1, "A");

    script_restart(script, (unsigned)_i);

    produce(A, "queue:ordered", "B");
    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "");
    if (_i == B)
        consumer_on(B, 0, CONSUME_CLIENT, ORDERED);
    assert_takes(holder, ALL, "B");
}

TEST(a_loan_whose_end_was_not_yet_stored_does_not_take_a_message_from_its_next_consumer)
{
    begin(2);
    produce(A, "queue:ordered", "a");
    peer_t *holder_host = consumer_on(B, 0, CONSUME_CLIENT, ORDERED);
    assert_ok(script_ask(script, holder_host, VERB_PULL, "1 0"));
    host(A)->is_disk_stalled = true;
    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), 1, "a");

    script_restart(script, A);

    script_run(script, 0);
    peer_kill(holder_host);
    assert_takes(consumer_on(B, 2, CONSUME_CLIENT, ORDERED), ALL, "");
}

TEST(a_shared_subscription_ends_with_a_consumer_that_dies_during_a_restart)
{
    begin(1);
    peer_t *sharer = consumer_on(A, 0, CONSUME_AUTO, SHARED);
    script_restart(script, A);

    peer_kill(sharer);
    script_run(script, 1);

    ck_assert_uint_eq(count_subscriptions(A), 0);
}

TEST(a_shared_subscription_waits_for_a_live_consumer_however_late_it_returns)
{
    begin(1);
    consumer_on(A, 0, CONSUME_AUTO, SHARED);
    script_restart(script, A);
    produce(A, "topic:t", "a");

    script_run(script, 3600000);

    assert_takes(consumer_on(A, 0, CONSUME_AUTO, SHARED), ALL, "a");
}

TEST(subscriptions_that_two_hosts_made_at_once_become_one_with_all_messages)
{
    begin(2);
    peer_t *peers[] = {script_connect(script, 0, A, NULL), script_connect(script, 1, B, NULL)};
    for (unsigned i = 0; i < 2; i++) {
        peer_tell(peers[i], VERB_CONSUME, "9 0 " DURABLE);
        peer_tell(peers[i], VERB_CANCEL, "9");
        peer_tell_send(peers[i], 0, lasting_batch("topic:t"), "a");
    }

    script_run(script, 1000);
    produce(A, "topic:t", "b");
    produce(B, "topic:t", "c");

    assert_takes(consumer_on(B, 2, CONSUME_CLIENT, DURABLE), ALL, "aabc");
    ck_assert_uint_eq(count_subscriptions(A), 1);
    ck_assert_uint_eq(count_subscriptions(B), 1);
}

TEST(nothing_is_left_on_other_hosts_of_a_subscription_that_has_ended)
{
    begin(2);
    peer_t *maker = consumer_on(A, 0, CONSUME_CLIENT, SHARED);
    peer_t *holder_host = consumer_on(B, 1, CONSUME_CLIENT, SHARED);
    peer_kill(maker);
    produce(B, "topic:t", "a");
    assert_takes(holder_host, ALL, "a");
    assert_ok(script_ask(script, holder_host, VERB_ACKNOWLEDGE, "[[1 1]]"));

    assert_ok(script_ask(script, holder_host, VERB_CANCEL, "1"));
    script_run(script, 300000);

    ck_assert(list_is_empty(&host(B)->engine->backlog->queues));
    ck_assert_int_eq(engine_deadline(host(B)->engine), NEVER);
}

TEST(a_subscriptions_max_size_bounds_what_awaits_forwarding_after_a_restart)
{
    begin(2);
    consumer_on(A, 0, CONSUME_CLIENT, "'topic:small' nil ['s' 2 false]");
    link_cut(host(A), host(B));
    produce(B, "topic:small", "a");

    script_restart(script, B);

    peer_t *sender = script_connect(script, 1, B, NULL);
    assert_err(script_ask(script, sender, VERB_CREDIT, "'topic:small' %d 0", SMALL_SIZE + 1), ZJMS_EFULL);
}

TEST(a_borrowed_message_that_was_rolled_back_is_marked_though_its_host_restarts)
{
    begin(2);
    produce(A, "queue:ordered", "a");
    peer_t *worker = consumer_on(B, 0, CONSUME_TRANSACTED, ORDERED);
    prepare_receiving(worker, "a");
    link_cut(host(A), host(B));
    peer_kill(worker);
    assert_ok(xa(script_connect(script, 0, B, NULL), XA_STEP_ROLLBACK));

    script_restart(script, B);

    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "a2");
}

TEST(a_borrowed_message_of_a_branch_that_a_restart_rolls_back_is_marked)
{
    begin(2);
    produce(A, "queue:ordered", "ab");
    peer_t *worker = consumer_on(B, 0, CONSUME_TRANSACTED, ORDERED);
    assert_ok(xa(worker, XA_STEP_START));
    assert_takes(worker, 1, "a");
    assert_ok(xa(worker, XA_STEP_END));
    peer_kill(worker);
    script_run(script, 100);

    script_restart(script, B);

    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "a2b");
}

TEST(a_branch_is_not_called_unknown_while_a_crash_could_bring_it_back)
{
    begin(1);
    produce(A, "queue:ordered", "a");
    peer_t *first = consumer_on(A, 0, CONSUME_TRANSACTED, ORDERED);
    peer_t *second = script_connect(script, 1, A, NULL);
    prepare_receiving(first, "a");
    host(A)->is_disk_stalled = true;

    assert_err(xa(first, XA_STEP_COMMIT), ZJMS_ETIMEDOUT);
    assert_err(xa(second, XA_STEP_COMMIT), ZJMS_ETIMEDOUT);

    host(A)->is_disk_stalled = false;
    assert_err(script_await(script, second), ZJMS_ENOTFOUND);
}

TEST(a_connection_that_only_receives_in_branches_keeps_a_small_record)
{
    begin(1);
    peer_t *worker = consumer_on(A, 0, CONSUME_TRANSACTED, ORDERED);
    for (int i = 0; i < 50; i++) {
        produce(A, "queue:ordered", "a");
        prepare_receiving(worker, "a");
        assert_ok(xa(worker, XA_STEP_COMMIT));
    }

    script_restart(script, A);

    assert_ok(script_await(script, script_connect(script, 0, A, NULL)));
    scan_t results = scan_of(buffer_slice(&worker->results));
    scan_skip(&results, 4);
    ck_assert_uint_eq(scan_array(&results), 1);
}

TEST(a_purge_goes_on_when_the_host_whose_prefetch_it_awaits_is_cut_off)
{
    begin(2);
    produce(A, "queue:ordered", "ab");
    assert_takes(consumer_on(B, 0, CONSUME_CLIENT, ORDERED), 1, "a");
    peer_t *admin = script_connect(script, 1, A, NULL);
    peer_tell(admin, VERB_ADMIN, "'queue.purge' {'name' 'ordered'}");
    node_turn(host(A));

    link_cut(host(A), host(B));

    assert_ok(script_await(script, admin));
}

static zjms_err_t set_owner(peer_t *admin, const char *label)
{
    peer_tell(admin, VERB_ADMIN, "'queue.set-owner' {'name' 'ordered' 'owner' '%s'}", label);
    script_run(script, 5000);
    return script_await(script, admin);
}

static void cut_off(unsigned index)
{
    for (unsigned i = 0; i < script->world->node_count; i++)
        link_cut(host(index), host(i));
}

static void link_up(unsigned index)
{
    for (unsigned i = 0; i < script->world->node_count; i++)
        link_make(host(index), host(i));
    script_run(script, 2000);
}

static void acknowledge(peer_t *peer)
{
    assert_ok(script_ask(script, peer, VERB_ACKNOWLEDGE, "[[1 %" PRIu64 "]]", peer->delivered));
    script_run(script, 2000);
}

static peer_t *holder_on(unsigned index, const char *source, const char *expected)
{
    peer_t *holder = consumer_on(index, 0, CONSUME_CLIENT, source);
    assert_takes(holder, 1, expected);
    return holder;
}

TEST_EACH(a_sender_waits_for_its_earlier_messages_through_a_second_move, 4)
{
    begin(3);
    bool misses_first_move = _i % 2;
    const char *last_owner = _i / 2 ? "a" : "c";
    produce(C, "queue:ordered", "abc");
    peer_t *admin = script_connect(script, 1, A, NULL);
    if (misses_first_move)
        cut_off(C);
    assert_ok(set_owner(admin, "b"));
    peer_t *holder = holder_on(B, ORDERED, "a");
    if (misses_first_move)
        link_make(host(A), host(C));
    assert_ok(set_owner(admin, last_owner));

    produce(C, "queue:ordered", "d");
    link_up(C);
    acknowledge(holder);

    assert_takes(holder, ALL, "bcd");
}

TEST(a_queue_that_comes_back_in_the_middle_of_its_move_keeps_its_order)
{
    begin(2);
    produce(A, "queue:ordered", "abc");
    peer_t *first = holder_on(A, ORDERED, "a");
    peer_t *second = consumer_on(A, 2, CONSUME_CLIENT, ORDERED);
    assert_takes(second, 1, "b");
    peer_kill(first);
    peer_t *admin = script_connect(script, 1, A, NULL);
    assert_ok(set_owner(admin, "b"));

    assert_ok(set_owner(admin, "a"));
    produce(A, "queue:ordered", "d");
    acknowledge(second);

    assert_takes(second, ALL, "a2cd");
    ck_assert_uint_eq(count_queues(A, ROLE_OUTBOX), 0);
}

TEST_EACH(a_consumer_fills_its_batch_through_two_moves_and_gets_it_again_in_order, 3)
{
    begin(3);
    produce(C, "queue:ordered", "Ab");
    peer_t *worker = consumer_on((unsigned)_i, 0, CONSUME_TRANSACTED, ORDERED);
    assert_takes(worker, ALL, "Ab");
    peer_t *admin = script_connect(script, 1, A, NULL);
    assert_ok(set_owner(admin, "b"));
    produce(C, "queue:ordered", "Cd");
    assert_takes(worker, ALL, "Cd");
    assert_ok(set_owner(admin, "c"));
    produce(A, "queue:ordered", "E");
    assert_takes(worker, ALL, "E");

    assert_ok(script_ask(script, worker, VERB_ROLLBACK, "1 [[1 5]] nil"));

    assert_takes(worker, ALL, "A2b2C2d2E2");
}

TEST_EACH(an_idle_group_stays_with_its_consumer_through_a_restart_or_a_move, 4)
{
    begin(2);
    unsigned place = (unsigned)_i % 2;
    produce(A, "queue:ordered", "A");
    peer_t *first = holder_on(place, ORDERED, "A");
    acknowledge(first);

    if (_i < 2)
        script_restart(script, A);
    else
        assert_ok(set_owner(script_connect(script, 2, A, NULL), "b"));

    peer_t *competitor = consumer_on(A, 1, CONSUME_CLIENT, ORDERED);
    produce(B, "queue:ordered", "Bc");
    assert_takes(competitor, ALL, "c");
    if (_i == A)
        consumer_on(A, 0, CONSUME_CLIENT, ORDERED);
    assert_takes(first, ALL, "B");
}

static void release(peer_t *peer, uint64_t number, int delay_ms)
{
    assert_ok(script_ask(script, peer, VERB_SETTLE, "[1 %" PRIu64 "] %d %d", number, SETTLE_RELEASE, delay_ms));
}

TEST(a_non_persistent_dead_letter_is_not_delivered_while_a_crash_could_bring_back_the_original)
{
    begin(2);
    batch_t batch = lasting_batch("queue:ordered");
    batch.envelope.persistent = false;
    peer_tell_send(script_connect(script, 2, A, NULL), 0, batch, "a");
    peer_t *worker = consumer_on(B, 0, CONSUME_INDIVIDUAL, ORDERED);
    assert_takes(worker, 1, "a");
    produce(B, "queue:DLQ.ordered", "b");
    peer_t *watcher = consumer_on(B, 1, CONSUME_CLIENT, "'queue:DLQ.ordered' nil nil");
    assert_takes(watcher, 1, "b");
    host(B)->is_disk_stalled = true;
    buffer_t fields = {0};
    pack_spelled(&fields, "[1 0] 3 0 'unwanted' nil");
    pack_lettered_batch(&fields, batch, "a");
    pack_spelled(&fields, ORDERED);

    peer_give(worker, VERB_SETTLE, ++worker->request, buffer_slice(&fields));

    buffer_free(&fields);
    assert_takes(watcher, ALL, "");
    host(B)->is_disk_stalled = false;
    assert_ok(script_await(script, worker));
    assert_takes(watcher, ALL, "a");
}

static void give_small_queue_to(unsigned index)
{
    for (unsigned i = A; i <= B; i++)
        engine_set_owner(host(i)->engine, "queue:small", host(index)->id);
    script_run(script, 0);
}

TEST(a_group_that_awaits_a_redelivery_stays_with_its_holder_through_a_move_to_a_full_owner)
{
    const char *grouped_only = "'queue:small' 'n IS NULL' nil";
    begin(2);
    give_small_queue_to(A);
    script_run(script, 3000);
    produce(A, "queue:small", "eAB");
    peer_t *holder = consumer_on(A, 0, CONSUME_INDIVIDUAL, grouped_only);
    assert_takes(holder, 2, "AB");
    cut_off(A);
    give_small_queue_to(B);
    release(holder, 1, SLOW_RETRY_MS);
    peer_t *sender = script_connect(script, 2, B, NULL);
    assert_ok(script_send(script, sender, "queue:small", "C"));
    for (int count = 0; script_send(script, sender, "queue:small", "d") == ZJMS_OK; count++)
        ck_assert_int_lt(count, SMALL_SIZE);
    peer_t *competitor = consumer_on(B, 1, CONSUME_CLIENT, grouped_only);

    link_up(A);

    assert_takes(competitor, ALL, "");
}

TEST(a_former_owner_that_restarts_does_not_claim_a_group_for_a_consumer_that_has_lost_it)
{
    begin(2);
    produce(A, "queue:ordered", "aB");
    peer_t *first = consumer_on(A, 0, CONSUME_INDIVIDUAL, ORDERED);
    assert_takes(first, 2, "aB");
    assert_ok(script_ask(script, first, VERB_SETTLE, "[1 1] %d", SETTLE_ACKNOWLEDGE_SYNCED));
    assert_ok(set_owner(script_connect(script, 2, A, NULL), "b"));
    produce(B, "queue:ordered", "C");
    assert_takes(first, 1, "C");
    release(first, 2, 500);
    cut_off(A);
    script_run(script, 1000);

    script_restart(script, A);

    script_run(script, 1000);
    assert_takes(consumer_on(B, 1, CONSUME_CLIENT, ORDERED), ALL, "C2");
}

TEST(a_new_owner_with_space_gives_out_no_group_before_the_former_owner_has_passed_on_what_is_held)
{
    begin(2);
    produce(A, "queue:ordered", "aB");
    peer_t *holder = consumer_on(A, 0, CONSUME_INDIVIDUAL, ORDERED);
    assert_takes(holder, 2, "aB");
    cut_off(A);
    script->world->owners[QUEUE_ORDERED] = host(B)->id;
    script_run(script, 0);
    release(holder, 0, SLOW_RETRY_MS);
    link_up(A);

    assert_ok(script_ask(script, holder, VERB_CANCEL, "1"));

    produce(B, "queue:ordered", "C");
    peer_t *competitor = consumer_on(B, 1, CONSUME_CLIENT, ORDERED);
    assert_takes(competitor, ALL, "");
    assert_ok(script_ask(script, holder, VERB_SETTLE, "[1 1] %d", SETTLE_ACKNOWLEDGE_SYNCED));
    script_run(script, SLOW_RETRY_MS);
    assert_takes(competitor, ALL, "Ca2");
}

TEST(a_consumer_that_had_to_refuse_a_loan_still_waits_once_its_lender_has_restarted)
{
    begin(2);
    peer_t *worker = consumer_on(B, 0, CONSUME_AUTO, ORDERED);
    worker->delivery_log->waiting = 1;
    ck_assert(delivery_log_take_flow_request(worker->delivery_log));
    peer_tell(worker, VERB_FLOW, "1");
    host(B)->is_disk_stalled = true;
    produce(A, "queue:ordered", "a");

    script_restart(script, A);
    host(B)->is_disk_stalled = false;
    script_run(script, 1000);

    ck_assert_uint_gt(worker->buffered.count, 0);
}

TEST_EACH(only_what_a_retired_owner_may_have_had_is_marked, 2)
{
    begin(2);
    produce(B, "queue:ordered", "a");
    host(A)->is_disk_stalled = true;
    produce(B, "queue:ordered", "b");
    cut_off(A);
    produce(B, "queue:ordered", "c");
    if (_i)
        script_restart(script, B);
    cut_off(A);

    host(A)->is_retired = true;
    script->world->owners[QUEUE_ORDERED] = host(B)->id;

    assert_takes(consumer_on(B, 0, CONSUME_CLIENT, ORDERED), ALL, "b2c");
}

TEST(a_sender_that_missed_a_retirement_follows_its_earlier_messages_through_the_next_move)
{
    begin(3);
    produce(C, "queue:ordered", "abc");
    cut_off(C);
    assert_ok(set_owner(script_connect(script, 1, A, NULL), "b"));
    cut_off(A);
    host(A)->is_retired = true;
    script->world->owners[QUEUE_ORDERED] = host(C)->id;
    script_run(script, 0);

    produce(C, "queue:ordered", "d");
    link_make(host(B), host(C));
    script_run(script, 2000);

    assert_takes(consumer_on(C, 0, CONSUME_CLIENT, ORDERED), ALL, "abcd");
}

TEST(hosts_that_a_retired_owner_once_sent_to_do_not_wait_for_each_other)
{
    begin(3);
    peer_t *admin = script_connect(script, 1, A, NULL);
    produce(B, "queue:ordered", "a");
    assert_ok(set_owner(admin, "c"));
    produce(B, "queue:ordered", "b");
    peer_t *worker = consumer_on(A, 0, CONSUME_CLIENT, ORDERED);
    assert_takes(worker, ALL, "ab");
    acknowledge(worker);
    peer_kill(worker);
    assert_ok(set_owner(admin, "a"));
    assert_ok(set_owner(admin, "b"));
    produce(A, "queue:ordered", "c");
    produce(C, "queue:ordered", "d");
    script_run(script, 2000);

    cut_off(B);
    host(B)->is_retired = true;
    script->world->owners[QUEUE_ORDERED] = host(A)->id;
    produce(C, "queue:ordered", "e");
    script_run(script, 5000);

    assert_takes(consumer_on(A, 0, CONSUME_CLIENT, ORDERED), ALL, "e");
}

TEST(two_owners_that_are_named_at_once_keep_the_order)
{
    begin(3);
    produce(A, "queue:ordered", "ab");
    peer_tell(script_connect(script, 0, B, NULL), VERB_ADMIN, "'queue.set-owner' {'name' 'ordered' 'owner' 'b'}");
    link_cut(host(B), host(C));
    script_run(script, 1000);
    peer_t *holder = holder_on(B, ORDERED, "a");
    assert_ok(set_owner(script_connect(script, 1, C, NULL), "c"));

    produce(A, "queue:ordered", "c");
    link_up(B);
    acknowledge(holder);

    assert_takes(holder, ALL, "bc");
}

TEST(a_queue_that_has_moved_often_leaves_one_empty_outbox_on_each_other_host)
{
    begin(3);
    peer_t *admin = script_connect(script, 0, A, NULL);
    for (unsigned i = 1; i <= 9; i++) {
        produce(i % 2, "queue:ordered", "a");
        assert_ok(set_owner(admin, (const char *[]){"a", "b", "c"}[i % 3]));
    }

    for (unsigned i = A; i <= C; i++)
        ck_assert_uint_eq(count_queues(i, ROLE_OUTBOX), i != A);
    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "aaaaaaaaa");
}

/* Reassign the subscription, as the directory of a leaving host does. */
static void give_subscription_to(unsigned successor)
{
    announcement_t *subscription = DEQUE_AT(announcement_t, &script->world->subscriptions, 0);
    subscription->owner = host(successor)->id;
    subscription->is_reassigned = true;
}

TEST_EACH(a_subscription_moves_with_its_consumer_and_its_order_though_a_host_restarts, 4)
{
    begin(3);
    const char *source = _i == 3 ? SHARED : DURABLE;
    peer_t *subscriber = consumer_on(A, 0, CONSUME_CLIENT, source);
    produce(B, "topic:t", "abc");
    produce(C, "topic:t", "d");
    assert_takes(subscriber, 1, "a");
    cut_off(C);

    give_subscription_to(B);
    if (_i == A || _i == B)
        script_restart(script, (unsigned)_i);
    if (_i == A)
        consumer_on(A, 0, CONSUME_CLIENT, source);
    produce(B, "topic:t", "e");
    acknowledge(subscriber);
    produce(C, "topic:t", "f");
    link_up(C);

    assert_takes(subscriber, ALL, "bcdef");
    acknowledge(subscriber);
    ck_assert(engine_is_vacated(host(A)->engine));
    ck_assert_uint_eq(count_queues(A, ROLE_LOCAL), 1);
    for (unsigned i = A; i <= C; i++)
        ck_assert_uint_eq(count_subscriptions(i), 1);
}

TEST(a_queue_does_not_move_to_a_host_that_is_cut_off)
{
    begin(2);
    link_cut(host(A), host(B));

    assert_err(set_owner(script_connect(script, 0, A, NULL), "b"), ZJMS_EUNREACHABLE);
}

TEST(a_former_owner_whose_directory_lags_is_not_asked_for_its_release_flat_out)
{
    begin(3);
    produce(B, "queue:ordered", "a");
    uint64_t serial = host(B)->engine->last_serial;

    for (int turn = 0; turn < 1000; turn++) {
        engine_set_owner(host(B)->engine, "queue:ordered", host(2)->id);
        engine_work(host(B)->engine);
        node_hear_host(host(A), host(B), ALL);
        engine_work(host(A)->engine);
        node_hear_host(host(B), host(A), ALL);
    }

    ck_assert_uint_eq(host(B)->engine->last_serial - serial, 1);
}

/* Return a waiting consumer on host B. It has had one message, so the next delivery needs no sync to begin. */
static peer_t *waiting_remote_consumer(void)
{
    peer_t *remote = consumer_on(B, 0, CONSUME_CLIENT, ORDERED);
    produce(A, "queue:ordered", "a");
    assert_takes(remote, 1, "a");
    remote->delivery_log->waiting = 1;
    peer_tell(remote, VERB_FLOW, "1");
    script_run(script, 1000);
    return remote;
}

TEST_EACH(a_message_does_not_bounce_between_a_remote_consumer_and_one_that_pulls, 2)
{
    begin(2);
    bool is_congested = _i;
    peer_t *remote = waiting_remote_consumer();
    peer_t *puller = consumer_on(A, 1, CONSUME_CLIENT, "'queue:ordered' 'n = 1' nil");
    engine_set_congested(host(A)->engine, puller->client, is_congested);
    peer_tell(puller, VERB_PULL, "1 -1");

    produce(A, "queue:ordered", "b");

    ck_assert(puller->is_answered != is_congested);
    assert_takes(is_congested ? remote : puller, 1, "b");
}

TEST(a_consumer_that_is_evicted_while_it_opens_still_gets_its_answer)
{
    begin(2);
    peer_t *maker = script_connect(script, 0, A, "id");
    assert_ok(script_consume(script, maker, CONSUME_AUTO, "'topic:t' nil ['s' 0 false]"));
    peer_kill(maker);
    peer_t *evicted = script_connect(script, 1, B, "id");

    peer_tell(evicted, VERB_CONSUME, "1 0 'topic:t' nil ['s' 0 false]");
    assert_ok(script_consume(script, script_connect(script, 2, B, "id"), CONSUME_AUTO, "'topic:t' nil ['s' 0 false]"));

    ck_assert(evicted->is_answered);
}

TEST(a_run_whose_later_messages_could_not_be_numbered_is_refused)
{
    begin(1);
    peer_t *sender = script_connect(script, 0, A, NULL);
    batch_t batch = lasting_batch("queue:ordered");
    batch.envelope.sequence = INT64_MAX;

    peer_tell_send(sender, 0, batch, "ab");

    assert_err(script_await(script, sender), ZJMS_EPROTOCOL);
}

TEST(a_slow_sync_holds_up_only_the_connections_that_have_something_in_it)
{
    begin(1);
    peer_t *careful = script_connect(script, 0, A, NULL);
    peer_t *hasty = script_connect(script, 1, A, NULL);
    host(A)->is_disk_stalled = true;
    assert_err(script_send(script, careful, "queue:ordered", "a"), ZJMS_ETIMEDOUT);
    batch_t batch = lasting_batch("queue:new");
    batch.envelope.persistent = false;

    peer_tell_send(hasty, 0, batch, "b");

    assert_ok(script_ask(script, hasty, VERB_SYNC, "%s", ""));
    assert_takes(consumer_on(A, 2, CONSUME_CLIENT, "'queue:new' nil nil"), 1, "b");
    assert_err(script_consume(script, hasty, CONSUME_CLIENT, DURABLE), ZJMS_ETIMEDOUT);
    assert_err(script_ask(script, careful, VERB_SYNC, "%s", ""), ZJMS_ETIMEDOUT);
    host(A)->is_disk_stalled = false;
    assert_ok(script_await(script, careful));
}

static void send_delayed(peer_t *sender, const char *destination, int64_t age_ms, int64_t delay_ms, const char *bodies)
{
    batch_t batch = lasting_batch(destination);
    batch.born_ms = script->world->now_ms + sender->node->clock_offset_ms - age_ms;
    batch.due_ms = batch.born_ms + delay_ms;
    peer_tell_send(sender, 0, batch, bodies);
    script_run(script, 1);
}

TEST(equal_delays_keep_their_order_while_the_clocks_offset_improves_and_other_backlogs_come_between)
{
    begin(2);
    script->world->owners[QUEUE_GROUPED] = host(A)->id;
    peer_t *sender = script_connect(script, 0, B, NULL);
    /* The first clock message is slow to arrive, and the next is due 100 ms later. */
    link_cut(host(A), host(B));
    link_make(host(A), host(B));
    script->world->now_ms += 900;
    send_delayed(sender, "queue:ordered", 0, 5000, "a");
    script_run(script, 100);

    send_delayed(sender, "queue:grouped", 800, 5000, "x");
    send_delayed(sender, "queue:ordered", 0, 60000, "z");
    send_delayed(sender, "queue:ordered", 0, 5000, "b");
    send_delayed(sender, "queue:ordered", 0, 10, "c");

    script_run(script, 10000);
    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "cab");
}

TEST(a_list_of_what_is_taken_may_have_fields_of_a_later_version)
{
    begin(1);
    produce(A, "queue:ordered", "a");
    peer_t *worker = holder_on(A, ORDERED, "a");

    assert_ok(script_ask(script, worker, VERB_ACKNOWLEDGE, "[[2 0 nil 'later'] [1 1 nil 'later']]"));

    ck_assert(engine_is_vacated(host(A)->engine));
}

enum { CROWD = 40 };

static const char *crowd_member(int index)
{
    return test_format("'topic:t' nil ['s%d' 2 false]", index);
}

/* The references for two publishes fill a write batch, and those for all are more than max_memory. */
TEST_EACH(publishes_to_many_subscriptions_are_served_a_few_at_a_time_and_once_each, 8)
{
    begin(1);
    bool is_transacted = _i % 2;
    int turns_before_crash = _i < 2 ? 0 : 3 + _i / 2;
    peer_t *peer = script_connect(script, 0, A, NULL);
    for (int i = 0; i < CROWD; i++)
        assert_ok(script_ask(script, peer, VERB_CONSUME, "%d 3 %s", i, crowd_member(i)));
    const char *bodies = "abcdefghijkl";

    for (const char *letter = bodies; *letter; letter++)
        peer_tell_send(peer, is_transacted, lasting_batch("topic:t"), test_format("%c", *letter));
    if (is_transacted)
        peer_tell(peer, VERB_COMMIT, "0 1 []");
    for (int turn = 1; turn != turns_before_crash && node_turn(host(A)); turn++)
        ck_assert_uint_lt(write_batch_unsynced_bytes(host(A)->engine), host(A)->engine->config.max_memory);
    ck_assert(list_is_empty(&host(A)->engine->ingest->fanouts.waiting) == (turns_before_crash == 0));
    script_restart(script, A);
    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, crowd_member(CROWD)), ALL, "");

    for (int i = 0; i < CROWD; i++)
        assert_takes(consumer_on(A, 1, CONSUME_CLIENT, crowd_member(i)), 1000, bodies);
}

TEST_EACH(a_subscription_that_is_owed_a_copy_is_not_called_empty, 2)
{
    begin(1);
    peer_t *peer = script_connect(script, 0, A, NULL);
    for (int i = 0; i < CROWD; i++)
        assert_ok(script_ask(script, peer, VERB_CONSUME, "%d 3 %s", i, crowd_member(i)));
    /* Expired messages fill the write batch, so that the last publish must wait. */
    batch_t expired = lasting_batch("topic:t");
    expired.expires_ms = 0;
    while (list_is_empty(&host(A)->engine->ingest->fanouts.waiting))
        peer_tell_send(peer, 0, expired, "a");
    peer_tell_send(peer, 0, lasting_batch("topic:t"), "b");

    if (_i == 0)
        assert_ok(script_ask(script, peer, VERB_DRAINED, "%d", CROWD - 1));
    else
        assert_ok(script_ask(script, peer, VERB_PULL, "%d 0", CROWD - 1));

    scan_t results = scan_of(buffer_slice(&peer->results));
    ck_assert(scan_bool(&results) == (_i == 1));
}

TEST(nothing_is_forwarded_at_positions_that_another_crash_would_use_again)
{
    begin(2);
    produce(B, "queue:ordered", "a");
    script_restart(script, B);
    host(B)->is_disk_stalled = true;
    batch_t batch = lasting_batch("queue:ordered");
    batch.envelope.persistent = false;
    peer_tell_send(script_connect(script, 0, B, NULL), 0, batch, "b");
    script_run(script, 1000);

    script_restart(script, B);
    produce(B, "queue:ordered", "c");

    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "ac");
}

TEST(positions_are_not_used_again_however_many_a_run_of_the_dispatcher_has_used)
{
    begin(2);
    produce(B, "queue:ordered", "a");
    level_t *level =
        &queue_newest(host(B)->engine, slice_of("queue:ordered"))->levels[PRIORITY_COUNT - 1 - PRIORITY_DEFAULT];
    level->offered = level->end += (uint64_t)1 << 40;
    batch_t batch = lasting_batch("queue:ordered");
    batch.envelope.persistent = false;
    peer_t *sender = script_connect(script, 0, B, NULL);
    peer_tell_send(sender, 0, batch, "b");
    assert_ok(script_await(script, sender));

    script_restart(script, B);
    produce(B, "queue:ordered", "c");

    assert_takes(consumer_on(A, 1, CONSUME_CLIENT, ORDERED), ALL, "abc");
}

TEST_EACH(what_a_client_can_pile_up_has_a_limit, 4)
{
    begin(1);
    peer_t *greedy = script_connect(script, 0, A, NULL);
    for (uint64_t i = 1; i < engine_count_limit(host(A)->engine) + 3; i++) {
        if (_i == 0)
            peer_tell(greedy, VERB_CONSUME, "%" PRIu64 " 3 'queue:q%" PRIu64 "' nil nil", i, i % 500);
        else if (_i == 1)
            peer_tell(greedy, VERB_BROWSE, ORDERED);
        else if (_i == 2)
            peer_tell(greedy, VERB_NAME, "%" PRIu64, i);
        else
            peer_tell(greedy, VERB_XA, "0 [%" PRIu64 " <> <>] %" PRIu64 " [] 0 0", i, i);
    }

    assert_err(script_await(script, greedy), ZJMS_ERESOURCE);

    peer_kill(greedy);
    produce(A, "queue:ordered", "a");
    assert_takes(consumer_on(A, 1, CONSUME_AUTO, ORDERED), ALL, "a");
}

TEST(a_queue_pauses_while_too_many_of_its_messages_await_a_retry)
{
    begin(1);
    peer_t *worker = script_connect(script, 0, A, NULL);
    uint64_t limit = engine_count_limit(host(A)->engine);
    batch_t batch = lasting_batch("queue:q");
    batch.envelope.persistent = false;
    assert_ok(script_ask(script, worker, VERB_CONSUME, "1 3 'queue:q' nil nil"));
    for (uint64_t i = 0; i <= limit; i++) {
        if (i % 32 == 0)
            peer_tell_send(worker, 0, batch, "abcdefghijklmnopqrstuvwxyzabcdef");
        peer_tell(worker, VERB_PULL, "1 0");
        script_run(script, 0);
        peer_tell(worker, VERB_RECOVER, "[[1 %" PRIu64 "]] 1000", i + 1);
    }
    ck_assert_uint_eq(worker->buffered.count, limit);

    assert_ok(script_ask(script, worker, VERB_SYNC, "%s", ""));
    peer_tell(worker, VERB_PULL, "1 -1");
    script_run(script, 2000);

    ck_assert_uint_eq(worker->buffered.count, limit + 1);
}

TEST(a_due_message_whose_queue_has_no_record_does_not_keep_the_engine_busy)
{
    begin(1);
    buffer_t change = {0};
    pack_array(&change, 2);
    pack_uint(&change, CHANGE_PUT);
    pack_array(&change, 5);
    pack_spelled(&change, test_format("99 %" PRIu64 " 1 nil", level_start(LEVEL_DELAYED)));
    batch_t batch = lasting_batch("queue:lost");
    batch.due_ms = 0;
    pack_lettered_batch(&change, batch, "a");
    disk_apply(&host(A)->disk, buffer_slice(&change));
    buffer_free(&change);
    script->world->tolerates_warnings = true;

    script_restart(script, A);
    script_run(script, 1000);

    ck_assert_int_eq(engine_deadline(host(A)->engine), NEVER);
    ck_assert_uint_eq(count_queues(A, ROLE_LOCAL), 1);
}

static void make_faults(uint64_t seed)
{
    world_t *dice = NEW(world_t);
    char bytes[FAULTS_SIZE];
    dice->dice = seed;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)roll(dice, 256);
    free(dice);
    faults_run((slice_t){bytes, sizeof bytes});
}

TEST_EACH(no_command_however_wrong_or_untimely_stops_the_engines_serving, 4)
{
    for (seeds_t seeds = seeds_of(_i, FAULTS_SEEDS); seeds_next(&seeds);)
        make_faults(seeds.seed);
}
