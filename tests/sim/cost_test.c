/* What the engine asks of the store and of its clients stays small when messages differ from one another. */
#include "queue/backlog/queue.h"
#include "sim/script.h"
#include "support/test.h"

enum { COUNT = 1000 };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static engine_t *begin(void)
{
    script = script_new(1);
    test_defer(destroy_script, script);
    script_run(script, 0);
    return script->world->nodes->engine;
}

static size_t count_in(const list_t *list)
{
    size_t count = 0;
    for (const list_t *link = list->next; link != list; link = link->next)
        count++;
    return count;
}

TEST(sends_of_one_batch_are_offered_and_confirmed_together)
{
    engine_t *engine = begin();
    peer_t *sender = script_connect(script, 0, 0, NULL);
    assert_ok(script_send(script, sender, "queue:q", "a"));
    batch_t batch = lasting_batch("queue:q");
    for (unsigned i = 0; i < COUNT; i++) {
        batch.envelope.priority = i % PRIORITY_COUNT;
        peer_tell_send(sender, 0, batch, "b");
    }
    ck_assert_uint_le(count_in(&engine->writes.callbacks), 2 * PRIORITY_COUNT);
    assert_ok(script_await(script, sender));
    assert_ok(script_consume(script, sender, CONSUME_CLIENT, "'queue:q' nil nil"));
    ck_assert_uint_eq(strlen(script_take(script, sender, 2 * COUNT)), COUNT + 1);
}

TEST(neighbours_that_are_settled_one_by_one_make_one_change)
{
    engine_t *engine = begin();
    peer_t *peer = script_connect(script, 0, 0, NULL);
    for (unsigned i = 0; i < COUNT / 2; i++)
        peer_tell_send(peer, 0, lasting_batch("queue:q"), "aB");
    assert_ok(script_await(script, peer));
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, "'queue:q' nil nil"));
    ck_assert_uint_eq(strlen(script_take(script, peer, COUNT)), COUNT);

    peer_tell(peer, VERB_ACKNOWLEDGE, "[[1 %d]]", COUNT);

    ck_assert_uint_lt(engine->writes.open.changes.size, COUNT);
    assert_ok(script_await(script, peer));
    ck_assert_uint_eq(disk_message_count(&script->world->nodes->disk), 0);
}
