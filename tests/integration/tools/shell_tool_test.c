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
    {"# a comment\rstop", "end lines with LF or CRLF"},
    {"xaStart 0 x", "createXASession makes one"},
    {"xaStart 0 x AGAIN", "not 'AGAIN'"},
    {"xaEnd 0 x WELL", "not 'WELL'"},
    {"xaPrepare 0 1:abc:", "FORMAT:HEX:HEX"},
    {"xaPrepare 0 1:ab", "FORMAT:HEX:HEX"},
    {"xaPrepare 0 4294967297:ab:", "FORMAT:HEX:HEX"},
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

TEST(only_a_messages_text_keeps_the_blanks_that_end_its_line)
{
    ck_assert_str_eq(answers_to(CONNECTED "createSession \ncreateProducer 0 topic:t\t\n"
                                          "createConsumer 0 topic:t n = 1 AND s = 'a' AND JMSType = 't' \n"
                                          "setProperty 0.0 n:int=1 \nsetProperty 0.0 s=a \t\nsetJMSType 0.0 t \n"
                                          "send 0.0 text \nreceive 0.0 \n"),
                     "Consumer 0.0: text \n");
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

TEST(a_prepared_branch_is_recovered_and_committed_by_another_shell)
{
    test_home_start(NULL);

    ck_assert_str_eq(answers_to(CONNECTED "createXASession\nxaSetTimeout 0 forever\ncreateProducer 0 queue:q\n"
                                          "xaStart 0 7:00fF:62\nsend 0.0 two phases\nxaEnd 0 7:00ff:62 suspend\n"
                                          "xaStart 0 7:00ff:62 resume\nxaEnd 0 7:00ff:62\nxaPrepare 0 7:00ff:62\n"
                                          "xaStart 0 a\nsend 0.0 dropped\nxaEnd 0 a\nxaRollback 0 a\n"
                                          "xaStart 0 b\nsend 0.0 one phase\nxaEnd 0 b\nxaCommit 0 b true\n"
                                          "xaStart 0 c\nxaEnd 0 c\nxaPrepare 0 c\n"),
                     "read only\n");
    assert_contains(output_of("zjms-admin xa list"), "7:00ff:62");
    ck_assert_str_eq(answers_to(CONNECTED "createXASession\nxaRecover 0\nxaCommit 0 7:00ff:62\nxaRecover 0\nruntime\n"),
                     "7:00ff:62\n1 to complete\n0 to complete\nConnection: started\n  Session 0: XA\n");

    ck_assert_str_eq(output_of("zjms-recv queue:q --drain"), "one phase\ntwo phases\n");
}

TEST(a_branch_that_an_administrator_completed_is_listed_until_forgotten)
{
    test_home_start(NULL);
    answers_to(CONNECTED
               "createXASession\ncreateProducer 0 queue:q\nxaStart 0 a\nsend 0.0\nxaEnd 0 a\nxaPrepare 0 a\n");
    output_of("zjms-admin xa rollback 0:61:");

    ck_assert_str_eq(answers_to(CONNECTED "createXASession\nxaRecover 0\nxaForget 0 a\nxaRecover 0\n"),
                     "0:61:\n1 to complete\n0 to complete\n");
}

TEST(a_requestor_prints_its_reply_and_closes_with_its_session)
{
    test_home_start(NULL);
    process_start("zjms-recv queue:upper --count 1 --reply --exec 'tr a-z A-Z; printf \" $ZJMS_PROP_by\"'");

    ck_assert_str_eq(answers_to(CONNECTED "createSession\ncreateRequestor 0 queue:upper\nsetProperty 0.0 by=me\n"
                                          "request 0.0 forever a, b\ncreateRequestor 0 queue:unserved\n"
                                          "request 0.1 0 c\ncloseProducer 0.0\nruntime\n"),
                     "Reply 0.0: A, B me\nno reply\nConnection: started\n");
}

TEST(requests_can_be_in_flight_together_and_can_require_a_consumer)
{
    test_home_start(NULL);
    process_start("zjms-recv queue:upper --reply --exec 'tr a-z A-Z'");

    process_t *shell = run_script(CONNECTED "createSession\ncreateRequestor 0 queue:upper\n"
                                            "requestAsync 0.0 forever a\nrequestAsync 0.0 forever b\nawaitReplies 0.0\n"
                                            "createRequestor 0 queue:idle\nrequestAsync 0.1 1ms c\nawaitReplies 0.1\n"
                                            "setRequireConsumer 0.1 true\nrequest 0.1 forever d\n");

    assert_contains(process_output(assert_exit(shell, 5)), "Reply 0.0 #1: A\n");
    assert_contains(process_output(shell), "Reply 0.0 #2: B\n");
    assert_contains(process_output(shell), "Request 0.1 #1: no reply came from queue:idle within 1 ms\n");
    assert_contains(process_errors(shell), "nobody is consuming from queue:idle");
}

TEST(messages_are_acknowledged_released_and_rejected_by_number)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a b c d e");

    ck_assert_str_eq(answers_to(CONNECTED "createSession false, INDIVIDUAL_ACKNOWLEDGE\ncreateConsumer 0 queue:q\n"
                                          "receive 0.0\nreceive 0.0\nreceive 0.0\nreceive 0.0\nreceive 0.0\n"
                                          "acknowledge 0 3\nreject 0 #2 no such, thing\nrelease 0 5 1h\nrelease 0 4\n"
                                          "receive 0.0\nacknowledge 0 6\n"),
                     "Consumer 0.0 #1: a\nConsumer 0.0 #2: b\nConsumer 0.0 #3: c\nConsumer 0.0 #4: d\n"
                     "Consumer 0.0 #5: e\nConsumer 0.0 #6: d\n");

    ck_assert_str_eq(output_of("zjms-recv queue:q --idle-timeout 0"), "a\n");
    assert_contains(output_of("zjms-recv queue:DLQ.q --browse --json"), "rejected: no such, thing");
}

TEST(a_listeners_message_can_be_rejected_but_only_once)
{
    test_home_start(NULL);
    output_of("zjms-send queue:q a");
    process_t *shell = process_start("zjms-shell");
    process_write(shell, CONNECTED "createSession INDIVIDUAL_ACKNOWLEDGE\ncreateConsumer 0 queue:q\n"
                                   "setMessageListener 0.0\n");
    process_await_output(shell, "Consumer 0.0 #1: a");

    process_write(shell, "reject 0 1\nacknowledge 0 1\n");

    assert_contains(process_errors(assert_exit(shell, 2)), "acknowledge: session 0 holds no message 1");
    ck_assert_str_eq(output_of("zjms-recv queue:DLQ.q --browse"), "a\n");
}

TEST(an_interrupt_ends_a_request_that_nobody_answers)
{
    test_home_start(NULL);
    process_t *shell = process_start("exec zjms-shell");
    process_write(shell, CONNECTED "createSession\ncreateRequestor 0 queue:q\nrequest 0.0 forever anyone\n");
    ck_assert_str_eq(output_of("zjms-recv queue:q --count 1"), "anyone\n");

    process_signal(shell, SIGINT);

    assert_contains(process_errors(assert_exit(shell, 1)), "line 5: request: interrupted");
}

TEST(a_listener_whose_reader_has_gone_stops_the_shell_and_leaves_the_queue_alone)
{
    test_home_start("max_deliveries = 2\n");
    test_write_file("script", CONNECTED "createSession\ncreateConsumer 0 queue:q\nsetMessageListener 0.0\n"
                                        "sleep forever\n");
    process_t *shell = process_start("mkfifo out; zjms-shell <script >out & head -n 5 <out; echo gone; wait $!");
    process_await_output(shell, "gone");

    output_of("seq 3 | zjms-send queue:q");

    ck_assert_str_eq(process_errors(assert_exit(shell, 1)), "");
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain | sort"), "1\n2\n3\n");
}

TEST(output_that_cannot_be_written_is_reported_once)
{
    test_write_file("script", CONNECTED "createSession\n");

    ck_assert_str_eq(process_errors(assert_exit(process_run("zjms-shell <script >/dev/full"), 1)),
                     "zjms-shell: cannot write the output: No space left on device\n");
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
