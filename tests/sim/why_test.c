/* Tests that "why" and the administrator's errors name the right host and the right cause. */
#include "sim/script.h"
#include "support/test.h"

enum { A, B, C, HOSTS };

static script_t *script;

static void destroy_script(void *object)
{
    script_destroy(object);
}

static node_t *host(unsigned index)
{
    return &script->world->nodes[index];
}

static void give_queue_to(unsigned index)
{
    script->world->owners[QUEUE_ORDERED] = host(index)->id;
    script_run(script, 1000);
}

static void begin(void)
{
    script = script_new(HOSTS);
    test_defer(destroy_script, script);
    give_queue_to(A);
}

/* Host C has sent one message to the owner, host A, and has another that it cannot forward. */
static peer_t *cut_off_sender(void)
{
    begin();
    peer_t *sender = script_connect(script, 0, C, NULL);
    assert_ok(script_send(script, sender, "queue:ordered", "a"));
    script_run(script, 1000);
    link_cut(host(A), host(C));
    assert_ok(script_send(script, sender, "queue:ordered", "b"));
    return sender;
}

static void assert_why_says(peer_t *peer, const char *expected)
{
    assert_ok(script_ask(script, peer, VERB_ADMIN, "'why' {'destination' 'ordered'}"));
    ck_assert_msg(memmem(peer->results.data, peer->results.size, expected, strlen(expected)), "no row says \"%s\"",
                  expected);
}

TEST(why_names_the_owner_that_is_cut_off)
{
    assert_why_says(cut_off_sender(),
                    "it is stored on host c and waits to be forwarded to the owner, host a, which is cut off");
}

TEST(why_on_the_new_owner_names_the_former_owner_that_is_cut_off)
{
    peer_t *sender = cut_off_sender();

    give_queue_to(C);

    assert_why_says(sender, "it is stored on host c and must follow earlier messages that went to the former owner, "
                            "host a, which is cut off");
}

TEST(why_tells_the_owner_from_this_host_when_both_have_one_label)
{
    peer_t *sender = cut_off_sender();
    char expected[160];
    snprintf(expected, sizeof expected, "to the owner, host c (the one with id %s), which is cut off",
             uid_text(host(A)->id).text);

    engine_set_member(host(C)->engine, host(A)->id, "c");

    assert_why_says(sender, expected);
}

TEST(why_names_the_consumer_of_a_message_that_was_unacknowledged_when_its_queue_moved)
{
    begin();
    peer_t *consumer = script_connect(script, 0, C, NULL);
    assert_ok(script_consume(script, consumer, CONSUME_CLIENT, "'queue:ordered' nil nil"));
    assert_ok(script_send(script, consumer, "queue:ordered", "a"));
    ck_assert_str_eq(script_take(script, consumer, 1), "a");

    give_queue_to(B);

    assert_why_says(consumer, "it was delivered to a consumer on host c before the queue moved");
}

TEST(deleting_a_queue_that_has_a_consumer_says_to_close_the_consumer)
{
    begin();
    peer_t *peer = script_connect(script, 0, A, NULL);
    assert_ok(script_consume(script, peer, CONSUME_CLIENT, "'queue:ordered' nil nil"));

    ck_assert_int_eq(script_ask(script, peer, VERB_ADMIN, "'queue.delete' {'name' 'ordered'}"), ZJMS_EBUSY);

    ck_assert_str_eq(zjms_error_detail(),
                     "queue:ordered cannot be deleted while it has a consumer; close its consumers first");
}
