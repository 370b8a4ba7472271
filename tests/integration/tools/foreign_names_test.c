/* Names and settings that people bring from other brokers, and the check of settings before a start. */
#include "support/home.h"

#include <netinet/in.h>
#include <unistd.h>

#include <zjms.h>

static const char *refusal(const char *command)
{
    return process_errors(assert_exit(process_run("%s", command), 2));
}

TEST(nothing_is_created_under_another_brokers_syntax)
{
    static const char *const cases[][2] = {
        {"zjms-send 'queue:orders?consumer.prefetchSize=1' a", "gives options in ActiveMQ"},
        {"zjms-send queue:a,b --non-persistent a", "a comma joins"},
        {"zjms-send queue:a,b --transaction a", "a comma joins"},
        {"zjms-send 'topic:a?x=1' a", "gives options"},
        {"zjms-send queue:///ORDERS a", "IBM MQ"},
        {"zjms-send queue://QM1/ORDERS a", "write queue:ORDERS"},
        {"zjms-send dynamicQueues/a,b a", "a comma joins"},
        {"echo 'queue.Q = a?b=c' >names; ZJMS_JNDI=names zjms-send Q a", "gives options"},
        {"zjms-recv queue:a::b --count 0", "Artemis"},
        {"zjms-recv 'queue:DLQ.a?b=c' --count 0", "gives options"},
        {"zjms-recv queue:ActiveMQ.DLQ --browse", "queue:DLQ.NAME"},
        {"zjms-recv 'topic:home.#' --count 0", "# is a wildcard"},
        {"zjms-recv 'topic:*.#' --durable d --subscribe-only", "# is a wildcard"},
        {"zjms-recv topic:home/+/heat --shared s --count 0", "+ is a wildcard"},
        {"zjms-admin queue create a,b", "a comma joins"},
        {"zjms-admin topic create 'a.#'", "# is a wildcard"},
    };
    test_home_start(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(refusal(cases[i][0]), cases[i][1]);
    ck_assert_str_eq(output_of("zjms-admin queue list --json; zjms-admin subscription list --json"), "");
}

TEST(a_destination_that_exists_under_such_a_name_stays_usable)
{
    test_home_t *home = test_home_start("literal_names = true\n");
    output_of("zjms-send 'queue:a?b=c' old; zjms-recv 'topic:t.#' --durable d --subscribe-only;"
              "zjms-send 'topic:t.#' old; zjms-admin topic create x,y");
    test_dispatcher_stop(home);
    test_home_configure(home, "");
    test_dispatcher_start(home);

    output_of("zjms-send 'queue:a?b=c' new && zjms-send 'topic:t.#' new && zjms-send topic:x,y new");

    ck_assert_str_eq(output_of("zjms-recv 'queue:a?b=c' --drain"), "old\nnew\n");
    ck_assert_str_eq(output_of("zjms-recv 'topic:t.#' --durable d --drain"), "old\nnew\n");
    output_of("zjms-admin queue delete 'a?b=c'");
    assert_contains(refusal("zjms-send 'queue:a?b=c' a"), "literal_names");
}

TEST(a_misspelt_key_of_the_dispatcher_stops_no_client)
{
    test_home_t *home = test_home_start(NULL);
    test_home_configure(home, "max_memroy = 1GiB\n");

    assert_contains(output_of("zjms-send queue:q a 2>&1"), "max_memroy");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "a\n");
    assert_contains(refusal("zjms-dispatcher --check"), "max_memroy");

    test_home_configure(home, "send_timeout = 1\n");
    assert_contains(refusal("zjms-send queue:q a"), "needs a unit");
    assert_contains(output_of("zjms-admin status 2>&1"), "needs a unit");
}

TEST(a_header_cannot_be_set_as_a_property)
{
    zjms_message_t *message;
    assert_ok(zjms_message_new(&message));
    assert_err(zjms_message_set_property(message, "JMSCorrelationID", zjms_string("a")), ZJMS_EINVAL);
    assert_contains(zjms_error_detail(), "is a header");
    assert_ok(zjms_message_set_property(message, "JMSXGroupID", zjms_string("a")));
    assert_ok(zjms_message_set_property(message, "JMSTypeOfOurs", zjms_string("a")));
    zjms_message_destroy(&message);
}

TEST(the_shell_names_the_cause_of_a_send_that_could_not_work)
{
    test_write_file("script", "createConnection\ncreateSession false, AUTO_ACKNOWLEDGE\ncreateProducer 0 topic:t\n"
                              "setTimeToLive 0.0 1s\nsetDeliveryDelay 0.0 2s\nsend 0.0 a\nsend\u00a00.0 a\n");
    const char *errors = refusal("zjms-shell <script");
    assert_contains(errors, "could never be delivered");
    assert_contains(errors, "no-break space");
}

TEST(check_refuses_what_could_not_start)
{
    struct sockaddr_in taken = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(bind(fd, (struct sockaddr *)&taken, sizeof taken) == 0 && listen(fd, 1) == 0 &&
              getsockname(fd, (struct sockaddr *)&taken, &(socklen_t){sizeof taken}) == 0);
    const char *check = test_format("ZJMS_LISTEN=tcp://127.0.0.1:%d zjms-dispatcher --check", ntohs(taken.sin_port));
    output_of("zjms-admin keygen key; sed 's/^/# /' key >junk");

    assert_contains(refusal(check), "key_file is not");
    assert_contains(refusal("ZJMS_PEERS=tcp://127.0.0.1:1 zjms-dispatcher --check"), "listen is not");
    assert_contains(refusal(test_format("ZJMS_KEY_FILE=absent %s", check)), "cannot read the key_file");
    assert_contains(refusal(test_format("ZJMS_KEY_FILE=junk %s", check)), "no secret key");
    assert_contains(refusal(test_format("ZJMS_KEY_FILE=key %s", check)), "in use");
    close(fd);
    assert_contains(refusal(test_format("ZJMS_KEY_FILE=key ZJMS_BEACON=absent0 %s", check)), "no interface");
    assert_contains(output_of("! ZJMS_HOME=junk/home zjms-dispatcher --check 2>&1"), "Not a directory");
    output_of("ZJMS_KEY_FILE=key %s && test ! -e home", check);
}

TEST(a_mistake_that_would_show_only_in_another_program_is_refused_at_once)
{
    static const char *const cases[][2] = {
        {"zjms-admin bind n 'topic:a.#'", "# is a wildcard"},
        {"zjms-send queue:a --reply-to 'queue:r?x=1' x", "gives options"},
        {"echo '{\"text\":\"x\",\"reply_to\":\"queue:a,b\"}' | zjms-send queue:a --json", "a comma"},
        {"zjms-send queue:jms.queue.foo x", "Artemis 1"},
        {"zjms-recv queue:a --drain --selector 'JMSDeliveryMode = 2'", "'PERSISTENT'"},
        {"zjms-recv queue:a --drain --selector \"q > 1 AND 'persistent' <> JMSDeliveryMode\"", "'PERSISTENT'"},
        {"printf '\\xe5\\x65\\x2c\\x67\\x0a\\x00' | zjms-send queue:a", "UTF-16LE"},
        {"printf '\\x30\\x42\\x4e\\x0a\\x00\\x0a' | zjms-send queue:a", "UTF-16BE"},
    };
    test_home_start(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        process_t *tool = process_run("%s", cases[i][0]);
        ck_assert_msg(process_wait(tool) != 0, "%s succeeded", cases[i][0]);
        assert_contains(process_errors(tool), cases[i][1]);
    }
    ck_assert_str_eq(output_of("zjms-recv queue:a --drain --selector \"JMSDeliveryMode = 'PERSISTENT'\""), "");
}
