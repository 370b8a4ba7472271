/* zjms-shell, from a script and on a terminal. */
#include "support/home.h"

#include <string.h>

#define CONNECTED "createConnection\nstart\n"

static process_t *run_script(const char *script)
{
    test_write_file("script", script);
    return process_run("zjms-shell <script");
}

/* What a script that succeeds prints, apart from "ok". */
static const char *answers_to(const char *script)
{
    test_write_file("script", script);
    return output_of("zjms-shell <script | sed /^ok$/d");
}

TEST(the_documented_dialogue_needs_no_dispatcher_and_no_sleep)
{
    test_write_file("jndi.properties", "zjms.jndi.destination.Topic1 = topic\n");
    test_write_file("script", "lookupConnectionFactory ConnectionFactory\ncreateConnection\n"
                              "createSession false, AUTO_ACKNOWLEDGE\ncreateConsumer 0 Topic1\nsetMessageListener 0.0\n"
                              "start\ncreateProducer 0 Topic1\nsend 0.0 this is the content of the message\n");

    ck_assert_str_eq(output_of("ZJMS_JNDI=jndi.properties zjms-shell <script | LC_ALL=C sort"),
                     "Consumer 0.0: this is the content of the message\nok\nok\nok\nok\nok\nok\nok\nok\n");
}

TEST(two_shells_exchange_a_message_with_no_dispatcher)
{
    process_t *listener = process_start("zjms-shell");
    process_write(listener, CONNECTED "createSession\ncreateConsumer 0 topic:t\nsetMessageListener 0.0\nruntime\n");
    process_await_output(listener, "Consumer 0.0 on topic:t, listening");

    assert_exit(run_script("createConnection\ncreateSession\ncreateProducer 0 topic:t\nsend 0.0 a,  \"b\" # c\n"), 0);

    process_await_output(listener, "Consumer 0.0: a,  \"b\" # c\n");
    assert_exit(listener, 0);
}

static const struct {
    const char *line;
    const char *complaint;
} bad_commands[] = {
    {"creatSession", "did you mean createSession?"},
    {"createConnection", "already"},
    {"createSession false, EAGER", "not 'EAGER'"},
    {"createConsumer 0", "usage: createConsumer SESSION DEST [SELECTOR...]"},
    {"createConsumer 7 topic:t", "no session '7'"},
    {"createConsumer 0 Nowhere", "Nowhere"},
    {"createConsumer 0 topic:t a >", "selector"},
    {"send 0.0 hello", "no producer '0.0'"},
    {"commit 0", "transacted"},
    {"stop now", "unexpected 'now'"},
    {"sleep 5", "unit"},
    {",", "unknown command"},
};

TEST_EACH(a_bad_command_explains_itself_and_the_shell_goes_on, COUNT_OF(bad_commands))
{
    process_t *shell =
        run_script(test_format(CONNECTED "createSession\n%s\nlookup queue://q\n", bad_commands[_i].line));

    ck_assert_int_ne(process_wait(shell), 0);
    assert_contains(process_errors(shell), "line 4: ");
    assert_contains(process_errors(shell), bad_commands[_i].complaint);
    ck_assert_str_eq(process_output(shell), "ok\nok\nok\nqueue:q\n");
}

TEST(a_script_may_have_a_byte_order_mark_crlf_comments_and_blank_lines)
{
    ck_assert_str_eq(answers_to("\xef\xbb\xbf# a comment\r\n\r\n  LOOKUP \"queue:a b\" \r\nquit\r\nnot run\r\n"),
                     "queue:a b\n");
}

TEST(transactions_and_browsing_work)
{
    test_home_start(NULL);

    ck_assert_str_eq(answers_to(CONNECTED "createSession true\ncreateProducer 0 queue:q\nsend 0.0 dropped\nrollback 0\n"
                                          "send 0.0 kept\ncommit 0\nbrowse 0 queue:q\ncreateConsumer 0 queue:q\n"
                                          "receive 0.0\nrollback 0\nreceive 0.0 30s\ncommit 0\nreceiveNoWait 0.0\n"),
                     "Browser 0: kept\n1 waiting\nConsumer 0.0: kept\nConsumer 0.0: kept\nno message\n");
}

TEST(selectors_recover_and_acknowledge_work)
{
    test_home_start(NULL);

    ck_assert_str_eq(answers_to(CONNECTED "createSession CLIENT_ACKNOWLEDGE\ncreateProducer 0 queue:q\nsend 0.0 small\n"
                                          "setProperty 0.0 qty:int=12\nsend 0.0 large\n"
                                          "createConsumer 0 queue:q qty > 10 OR name IN ('a', 'b')\nreceive 0.0\n"
                                          "recover 0\nreceive 0.0\nacknowledge 0\nclose 0\n"),
                     "Consumer 0.0: large\nConsumer 0.0: large\n");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "small\n");
}

TEST(a_durable_subscription_outlives_its_connection_until_unsubscribed)
{
#define SUBSCRIBE "createConnection\nsetClientID me\nstart\ncreateSession\ncreateDurableConsumer 0 topic:t d\n"
    test_home_start(NULL);
    answers_to(SUBSCRIBE);
    output_of("zjms-send topic:t a b");

    ck_assert_str_eq(answers_to(SUBSCRIBE "receive 0.0\ncloseConsumer 0.0\nunsubscribe 0 d\nclose\n" SUBSCRIBE
                                          "receiveNoWait 0.0\n"),
                     "Consumer 0.0: a\nno message\n");
}

TEST(a_producers_settings_reach_its_messages_and_show_in_runtime)
{
    const char *answers =
        answers_to(CONNECTED "createSession\ncreateTemporaryTopic 0\ncreateConsumer 0 @0\ncreateProducer 0 @0\n"
                             "setPriority 0.0 7\nsetDeliveryMode 0.0 NON_PERSISTENT\nsetJMSType 0.0 a type\n"
                             "setJMSCorrelationID 0.0 c\nsetJMSReplyTo 0.0 queue:r\nsetProperty 0.0 region=North East\n"
                             "format json\nsendJson 0.0 {\"priority\":1,\"map\":{\"qty\":12}}\nreceive 0.0\n"
                             "setTimeToLive 0.0 2s\nruntime\n");

    assert_contains(answers, "@0 is topic:");
    assert_contains(answers,
                    "\"priority\":1,\"persistent\":false,\"type\":\"a type\",\"correlation_id\":\"c\",\"reply_to\":"
                    "\"queue:r\",\"properties\":{\"region\":\"North East\"},\"map\":{\"qty\":12}}\n");
    assert_contains(answers, "NON_PERSISTENT, priority 7, time to live 2000ms, region:string=North East\n");
}

TEST(the_manual_has_every_command_that_help_has)
{
    ck_assert_str_eq(output_of("zjms-shell <<<help | sed -n 's/^  \\([a-z][A-Za-z]*\\).*/\\1/p' >commands;"
                               " grep -q sendJson commands || echo none;"
                               " for name in $(<commands); do grep -qw $name %s || echo $name; done",
                               quoted(test_source_path("man/zjms-shell.1"))),
                     "");
}

/* Keys that are typed before the prompt shows would be read in the terminal's line mode. */
static void type(process_t *terminal, const char *keys, const char *answer)
{
    process_write(terminal, keys);
    process_await_output(terminal, test_format("%s\r\nzjms> ", answer));
}

TEST(a_terminal_has_completion_history_and_a_prompt_that_survives_messages)
{
    process_t *terminal = process_start("TERM=xterm script -qec 'stty cols 200; zjms-shell' /dev/null");
    process_await_output(terminal, "zjms> ");

    type(terminal, "createConn\t\r", "ok");
    type(terminal, "createSe\tfalse, AU\t\r", "ok (session 0)");
    type(terminal, "\020\r", "ok (session 1)");
    type(terminal, "createConsumer 1 topic:t\r", "ok (consumer 1.0)");
    process_write(terminal, "setMessageL\t\t\rstart\rhalf typed");
    process_await_output(terminal, "half typed");

    output_of("zjms-send topic:t $'bell\\a'");
    process_await_output(terminal, "\r\033[KConsumer 1.0: bell\\x07\r\n");
    WAIT_UNTIL(strstr(strstr(process_output(terminal), "bell"), "zjms> half typed"));

    process_write(terminal, "\025quit\r");
    assert_exit(terminal, 0);
    assert_contains(test_read_file(".zjms_history", NULL), "createConnection");
}
