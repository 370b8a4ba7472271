/* Large bodies on a live topic, which travel in the publisher's frame pool on one host. Nothing else may change. */
#include <stdlib.h>
#include <unistd.h>

#include "support/jms.h"

enum { BODY_SIZE = 150001 };

/* Its word is in a property, and fills its body. */
static void send_large(zjms_producer_t *producer, const char *word)
{
    char *text = malloc(BODY_SIZE);
    ck_assert_ptr_nonnull(text);
    for (size_t i = 0; i < BODY_SIZE; i++)
        text[i] = word[i % strlen(word)];
    zjms_message_t *message;
    assert_ok(zjms_message_new_text_n(text, BODY_SIZE, &message));
    assert_ok(zjms_message_set_property(message, "word", zjms_string(word)));
    assert_ok(zjms_message_set_correlation_id(message, word));
    assert_ok(zjms_producer_send(producer, message));
    zjms_message_destroy(&message);
    free(text);
}

static void check_large(zjms_message_t *message, const char *word)
{
    const char *text = text_of(message), *correlation_id;
    assert_ok(zjms_message_get_correlation_id(message, &correlation_id));
    ck_assert_str_eq(string_property(message, "word"), word);
    ck_assert_str_eq(correlation_id, word);
    size_t size = strlen(word);
    ck_assert(strlen(text) == BODY_SIZE && memcmp(text, word, size) == 0 &&
              memcmp(text, text + size, BODY_SIZE - size) == 0);
}

/* Of the subscribers' mappings, which are read-only. One that has copied nothing has no page. */
static long pools_that_were_read(void)
{
    return strtol(output_of("awk '/^[0-9a-f]+-/ { pool = / r--s .*zjms-pool/ } pool && /^Rss:/ && $2 > 0 { n++ } "
                            "END { print n + 0 }' /proc/%d/smaps",
                            (int)getpid()),
                  NULL, 10);
}

TEST_EACH(large_bodies_keep_their_selectors_delays_and_transactions_and_outlast_both_connections, 2)
{
    if (hosts_use_network())
        test_skip("a network client shares no memory");
    unsetenv("ZJMS_SHARED_MEMORY");
    hosts_configure_one(NULL);
    test_receiver_t all = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *choosy = open_consumer(all.session, route_destination(ROUTE_LIVE), "word <> 'unwanted'");
    test_sender_t sender = open_sender(ROUTE_LIVE, _i ? ZJMS_SESSION_TRANSACTED : ZJMS_AUTO_ACKNOWLEDGE);
    const char *words[] = {"offer", "kept", "unwanted", "delayed"};
    zjms_message_t *kept = NULL;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_ok(zjms_producer_set_delivery_delay(sender.producer, strcmp(words[i], "delayed") == 0 ? 20 : 0));
        send_large(sender.producer, words[i]);
        if (_i)
            assert_ok(zjms_session_commit(sender.session));
        settle(sender.session);
        zjms_message_t *message = receive(all.consumer);
        check_large(message, words[i]);
        kept = strcmp(words[i], "kept") == 0 ? message : kept;
        if (strcmp(words[i], "unwanted") != 0)
            check_large(receive(choosy), words[i]);
    }
    ck_assert_int_eq(pools_that_were_read(), 2);

    assert_ok(zjms_connection_close(sender.connection));
    assert_ok(zjms_connection_close(all.connection));
    ck_assert_int_eq(pools_that_were_read(), 0);
    check_large(kept, "kept");
}

TEST(a_subscriber_that_conflates_gets_the_newest_large_body)
{
    if (hosts_use_network())
        test_skip("a network client shares no memory");
    unsetenv("ZJMS_SHARED_MEMORY");
    hosts_configure_one("topic." ROUTE_NAME ".on_slow = conflate\n");
    test_receiver_t receiver = open_receiver(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    test_sender_t sender = open_sender(ROUTE_LIVE, ZJMS_AUTO_ACKNOWLEDGE);
    send_large(sender.producer, "offer");
    check_large(receive(receiver.consumer), "offer");
    settle(sender.session);
    for (int i = 0; i < 5; i++)
        send_large(sender.producer, test_format("price%d", i));
    WAIT_UNTIL(zjms_consumer_missed(receiver.consumer) == 4);
    check_large(receive(receiver.consumer), "price4");
    ck_assert_int_eq(pools_that_were_read(), 1);
}
