/* The reason that a consumer gives for a failure reaches the dead letter, whatever happens in between. */
#include "queue/backlog/queue.h"
#include "sim/script.h"
#include "support/test.h"

#define QUEUE "queue:poison"
#define SOURCE "'" QUEUE "' nil nil"
#define OUT_OF_DELIVERIES "max_deliveries: delivered 1 times and never acknowledged"
#define FAILED(reason) OUT_OF_DELIVERIES "; the last failure: " reason "\n"

enum { OWNER, OTHER, HOSTS };
enum { WORKER, SENDER, READER };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static node_t *host(unsigned index)
{
    return &script->world->nodes[index];
}

static void set_owner(unsigned index)
{
    for (unsigned i = 0; i < HOSTS; i++)
        engine_set_owner(host(i)->engine, QUEUE, host(index)->id);
}

/* A script's directory does not know this queue, so a restarted host is told its owner again. */
static void restart(unsigned index)
{
    script_restart(script, index);
    set_owner(OWNER);
}

static peer_t *resume_worker(unsigned index)
{
    peer_t *worker = script_connect(script, WORKER, index, NULL);
    assert_ok(script_consume(script, worker, CONSUME_INDIVIDUAL, SOURCE));
    return worker;
}

static peer_t *worker_holding(unsigned index, const char *bodies)
{
    script = script_new(HOSTS);
    test_defer(destroy_script, script);
    set_owner(OWNER);
    assert_ok(script_send(script, script_connect(script, SENDER, OWNER, NULL), QUEUE, bodies));
    peer_t *worker = resume_worker(index);
    ck_assert_str_eq(script_take(script, worker, (unsigned)strlen(bodies)), bodies);
    return worker;
}

static void release(peer_t *worker, unsigned number, const char *reason)
{
    peer_tell(worker, VERB_SETTLE, "[1 %u] %d nil '%s' nil", number, SETTLE_RELEASE, reason);
}

/* Returns a line for each dead letter, and checks that no note is left. */
static const char *reasons(void)
{
    peer_t *looker = script_connect(script, SENDER, OWNER, NULL);
    assert_ok(script_consume(script, looker, CONSUME_CLIENT, SOURCE));
    ck_assert_str_eq(script_take(script, looker, 1), "");
    peer_t *reader = script_connect(script, READER, OWNER, NULL);
    assert_ok(script_consume(script, reader, CONSUME_CLIENT, "'queue:DLQ.poison' nil nil"));
    script_take(script, reader, UINT_MAX);
    for (unsigned i = 0; i < HOSTS; i++) {
        node_check(host(i));
        LIST_EACH (const queue_t, queue, &host(i)->engine->backlog->queues, link)
            ck_assert_uint_eq(queue->failure_notes.count, 0);
    }
    return test_format("%.*s", SLICE_ARGS(buffer_slice(&reader->reasons)));
}

static const struct {
    unsigned worker;
    unsigned crashed;
} crashes[] = {{OWNER, OWNER}, {OTHER, OWNER}, {OTHER, OTHER}};

enum { MOMENTS = 6 };

/* The first restart leaves the message only in the store, so its dead letter comes a write batch after its release. */
TEST_EACH(a_reason_outlives_a_crash_at_any_moment_after_the_release, COUNT_OF(crashes) * MOMENTS)
{
    unsigned crashed = crashes[_i / MOMENTS].crashed;
    peer_t *worker = worker_holding(crashes[_i / MOMENTS].worker, "ab");
    restart(OWNER);
    if (!worker->client)
        resume_worker(OWNER);
    script_run(script, 100);

    release(worker, 0, "no disk");
    for (int turn = 0; turn < _i % MOMENTS; turn++)
        for (unsigned i = 0; i < HOSTS; i++)
            node_turn(host(i));
    host(crashed)->is_disk_stalled = true;
    restart(crashed);
    restart(crashed);
    peer_kill(worker);

    ck_assert_str_eq(reasons(), FAILED("no disk") OUT_OF_DELIVERIES "\n");
}

/* Only the store has the reasons if it has synced them, and only a file in the home if it has not. */
TEST_EACH(reasons_for_an_owner_that_is_cut_off_outlive_a_crash, 2)
{
    peer_t *worker = worker_holding(OTHER, "abc");
    link_cut(host(OWNER), host(OTHER));
    host(OTHER)->is_disk_stalled = _i;
    release(worker, 0, "");
    release(worker, 1, "second");
    release(worker, 2, "third");
    assert_ok(script_await(script, worker));

    restart(OTHER);

    ck_assert_str_eq(reasons(), OUT_OF_DELIVERIES "\n" FAILED("second") FAILED("third"));
}

/* The reject was never confirmed, and counts as a failed delivery. */
TEST_EACH(a_reject_that_a_crash_undoes_leaves_its_reason_if_that_was_the_last_delivery, HOSTS)
{
    peer_t *worker = worker_holding((unsigned)_i, "a");
    buffer_t fields = {0};
    pack_spelled(&fields, test_format("[1 0] %d 0 'unwanted' nil", SETTLE_REJECT));
    pack_lettered_batch(&fields, lasting_batch(QUEUE), "a");
    pack_spelled(&fields, SOURCE);
    peer_give(worker, VERB_SETTLE, ++worker->request, buffer_slice(&fields));
    buffer_free(&fields);

    restart((unsigned)_i);

    ck_assert_str_eq(reasons(), FAILED("unwanted"));
}

TEST_EACH(a_message_that_was_held_while_its_queue_moved_keeps_its_reason, HOSTS)
{
    peer_t *worker = worker_holding((unsigned)_i, "a");
    set_owner(OTHER);
    script_run(script, 1000);

    release(worker, 0, "no disk");
    script_run(script, 1000);

    ck_assert_str_eq(reasons(), FAILED("no disk"));
}

TEST(thousands_of_messages_that_are_released_at_once_keep_their_reasons_through_a_crash)
{
    enum { COUNT = 2000 };
    char bodies[COUNT + 1] = {0};
    peer_t *worker = worker_holding(OWNER, memset(bodies, 'a', COUNT));
    buffer_t expected = {0};
    for (unsigned i = 0; i < COUNT; i++) {
        release(worker, i, test_format("failure number %u", i));
        buffer_printf(&expected, FAILED("failure number %u"), i);
    }

    restart(OWNER);

    ck_assert(slice_is(buffer_slice(&expected), reasons()));
    buffer_free(&expected);
}
