/* Reloading the settings of a running dispatcher, and showing them. */
#include <string.h>

#include "support/jms.h"

static const char *reload(test_home_t *home, const char *settings)
{
    test_home_configure(home, settings);
    return output_of("zjms-dispatcher --reload");
}

/* The JSON row of one setting. */
static const char *shown(const char *destination, const char *key)
{
    return output_of("zjms-admin config show %s --json | grep -F '\"key\":\"%s\"'", destination, key);
}

static zjms_err_t send_sized(zjms_producer_t *producer, int size)
{
    return zjms_producer_send(producer, text_message(test_format("%*s", size, "x")));
}

TEST_EACH(a_new_limit_reaches_an_existing_backlog_and_a_running_sender, LASTING_ROUTES)
{
    test_home_t *home = hosts_configure_one(NULL);
    establish_route(_i);
    test_sender_t sender = open_sender(_i, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(send_sized(sender.producer, 3000));

    const char *changes = reload(home, "max_size = 4KiB\nwhen_full = refuse\n");
    ck_assert_str_eq(changes, "max_size: none -> 4KiB (applied)\nwhen_full: block -> refuse (applied)\n");
    settle(sender.session);
    send_words(sender.producer, "fits");
    assert_err(send_sized(sender.producer, 3000), ZJMS_EFULL);

    reload(home, "");
    assert_ok(send_sized(sender.producer, 3000));
    ck_assert_int_eq(route_figure(_i, "depth"), 3);
}

TEST(drop_oldest_trims_an_idle_queue_at_once_and_dead_letters_are_still_kept)
{
    test_home_t *home = hosts_configure_one(NULL);
    hosts_start_dispatchers();
    output_of("seq 1000 | zjms-send queue:q && zjms-send queue:DLQ.q dead");
    reload(home, "queue.q.max_size = 1KiB\nqueue.q.when_full = drop_oldest\nmax_deliveries = 1\n");
    WAIT_UNTIL(queue_figure("q", "bytes") <= 1024);
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain | tail -1"), "1000\n");

    zjms_session_t *session = open_session_on(RECEIVING_SIDE, ZJMS_CLIENT_ACKNOWLEDGE);
    zjms_consumer_t *consumer = open_consumer(session, queue_named("DLQ.q"), NULL);
    expect_words(consumer, "dead");
    assert_ok(zjms_session_recover(session));
    expect_words(consumer, "dead:2");
}

TEST(a_sender_that_waits_for_room_goes_on_when_the_limit_is_lifted)
{
    test_home_t *home = test_home_start("max_size = 1KiB\n");
    process_t *sender = process_start("seq 1000 | zjms-send queue:q");
    WAIT_UNTIL(process_wait(process_run("zjms-recv queue:q --browse | grep 1")) == 0);
    ck_assert(process_is_running(sender));
    reload(home, "");
    assert_exit(sender, 0);
    ck_assert_str_eq(output_of("zjms-recv queue:q --drain | wc -l"), "1000\n");
}

TEST(a_running_sender_learns_of_a_new_max_message_size)
{
    test_home_t *home = hosts_configure_one(NULL);
    test_sender_t sender = open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE);
    assert_ok(send_sized(sender.producer, 5000));
    reload(home, "max_message_size = 4KiB\n");
    send_words(sender.producer, "small small");
    assert_err(send_sized(sender.producer, 5000), ZJMS_ETOOLARGE);
    reload(home, "");
    send_words(sender.producer, "small");
    assert_ok(send_sized(sender.producer, 5000));
}

TEST(max_message_size_and_max_disk_can_be_raised_and_lowered)
{
    test_home_t *home = test_home_start("max_message_size = 1KiB\nmax_disk = 1MiB\n");
    const char *send = "ZJMS_MAX_MESSAGE_SIZE=8MiB zjms-send queue:q --file large";
    output_of("head -c 6000000 /dev/zero >large");
    assert_contains(process_errors(process_run("%s", send)), "max_message_size");
    reload(home, "max_disk = 1MiB\nqueue.q.when_full = refuse\n");
    assert_contains(process_errors(process_run("%s", send)), "max_disk");
    reload(home, "max_memory = 32MiB\n");
    output_of("%s", send);
    assert_contains(output_of("zjms-admin status --json"), "\"max_memory\":33554432,");
    reload(home, "max_disk = 1MiB\nqueue.q.when_full = refuse\n");
    assert_contains(process_errors(process_run("%s", send)), "max_disk");
    ck_assert_str_eq(output_of("zjms-recv queue:q --count 1 --json | wc -l"), "1\n");
}

TEST(a_mistake_changes_nothing_and_is_reported)
{
    static const char *const mistakes[][2] = {{"max_size = 2KiB\nmax_memroy = 1GiB\n", "zjms.conf, line 2"},
                                              {"max_size = 2KiB\nmax_disk = 1KiB\n", "leaves no space"}};
    test_home_t *home = test_home_start("max_size = 1KiB\n");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        test_home_configure(home, mistakes[i][0]);
        const char *errors = process_errors(assert_exit(process_run("zjms-dispatcher --reload"), 2));
        assert_contains(errors, mistakes[i][1]);
        assert_contains(errors, "keeps its old settings");
        assert_contains(shown("", "max_size"), "\"value\":\"1KiB\"");
        assert_contains(output_of("zjms-admin status"), mistakes[i][1]);
    }
    output_of("rm home/zjms.conf && mkfifo home/zjms.conf");
    process_signal(test_dispatcher(home), SIGHUP);
    process_await_errors(test_dispatcher(home), "is not a regular file");
}

TEST(a_setting_that_needs_a_restart_is_named_until_it_gets_one)
{
    test_home_t *home = test_home_start("host = before\n");
    const char *changes = reload(home, "host = after\nmax_deliveries = 3\ntopic.t.on_slow = drop\n");
    ck_assert_str_eq(changes, "host: before -> after (needs a restart)\nmax_deliveries: 10 -> 3 (applied)\n"
                              "topic.t.on_slow: (not set) -> drop (applies to new programs)\n");
    ck_assert_str_eq(output_of("zjms-dispatcher --reload"), "host: before -> after (needs a restart)\n");
    assert_contains(shown("", "host"), "\"value\":\"before\"");
    assert_contains(output_of("zjms-admin status"), "restart the dispatcher to change host");
    test_dispatcher_crash(home);
    assert_contains(output_of("zjms-admin status --json"), "\"settings_problem\":null");
}

TEST(config_show_gives_each_source_and_says_when_the_file_has_changed)
{
    test_home_t *home = test_home_new("max_disk = 1024MiB\nqueue.a.>.max_size = 1MiB\nqueue.a.b.max_size = 2MiB\n");
    process_t *offline = assert_exit(process_run("zjms-admin config show queue:a.b"), 0);
    assert_contains(process_errors(offline), "no dispatcher is running");
    assert_contains(process_output(offline), "2MiB");

    test_dispatcher_start_with(home, "ZJMS_MAX_MEMORY=32MiB");
    const char *file = test_path("home/zjms.conf");
    assert_contains(shown("", "max_memory"), "\"value\":\"32MiB\",\"source\":\"environment ZJMS_MAX_MEMORY\"");
    assert_contains(shown("", "max_disk"), test_format("\"value\":\"1GiB\",\"source\":\"%s, line 1\"", file));
    assert_contains(shown("", "queue.a.>.max_size"), "line 2");
    assert_contains(shown("queue:a.c", "max_size"), test_format("\"1MiB\",\"source\":\"%s, line 2\"", file));
    assert_contains(shown("a.b", "max_size"), test_format("\"2MiB\",\"source\":\"%s, line 3\"", file));
    assert_contains(shown("topic:a.b", "max_size"), "\"value\":\"none\",\"source\":\"default\"");
    ck_assert_str_eq(process_errors(assert_exit(process_run("zjms-admin config show"), 0)), "");

    test_home_configure(home, "max_memory = 8MiB\nmax_disk = 2GiB\n");
    assert_contains(process_errors(assert_exit(process_run("zjms-admin config show"), 0)), "has changed since");
    assert_contains(shown("", "max_disk"), "\"pending\":\"2GiB\"");
    assert_contains(output_of("zjms-admin config reload"), "max_disk");
    assert_contains(shown("", "max_memory"), "\"value\":\"32MiB\"");
    ck_assert_str_eq(process_errors(assert_exit(process_run("zjms-admin config show"), 0)), "");
}

TEST(a_detached_dispatcher_reloads_the_file_that_a_relative_path_named)
{
    output_of("zjms-admin keygen key");
    test_write_file("other.conf", "max_deliveries = 3\n");
    output_of("ZJMS_HOME=home ZJMS_CONFIG=other.conf ZJMS_KEY_FILE=key zjms-dispatcher --detach");
    test_write_file("other.conf", "max_deliveries = 4\n");
    ck_assert_str_eq(output_of("zjms-dispatcher --reload"), "max_deliveries: 3 -> 4 (applied)\n");
    output_of("zjms-dispatcher --stop");
    assert_exit(process_run("zjms-dispatcher --reload"), 4);
}

TEST_EACH(sighup_reloads_even_under_nohup, 2)
{
    test_home_t *home = test_home_new(NULL);
    test_dispatcher_start_with(home, _i ? "trap '' HUP;" : "");
    test_home_configure(home, "auto_create = false\n");
    process_signal(test_dispatcher(home), SIGHUP);
    process_await_errors(test_dispatcher(home), "info: reloaded");
    assert_contains(process_errors(assert_exit(process_run("zjms-send queue:new x"), 2)), "auto_create is off");
}

TEST(a_malformed_secret_is_never_quoted)
{
    static const char *const lines[] = {"password = \"a-secret\"", "password = a-secret # mine",
                                        "store = 'dbname=d password=a-secret'", "store = password=a-secret # mine",
                                        "store = mysql://u:a-secret@h/d"};
    test_home_t *home = test_home_start(NULL);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        test_home_configure(home, test_format("%s\n", lines[i]));
        const char *seen = output_of("{ zjms-dispatcher --check; zjms-dispatcher --reload; zjms-admin status; "
                                     "zjms-admin config show; } 2>&1 || true");
        assert_contains(seen, "has a mistake");
        ck_assert_msg(!strstr(seen, "-secret"), "%.2000s", seen);
    }
    ck_assert_ptr_null(strstr(process_errors(test_dispatcher(home)), "-secret"));
}

TEST(a_password_is_never_shown_or_logged)
{
    test_home_t *home = test_home_start("password = first-secret\n");
    test_home_configure(home, "password = second-secret\n");
    const char *seen = output_of("{ zjms-admin config show && zjms-admin config show --json && zjms-admin status && "
                                 "zjms-dispatcher --reload; } 2>&1");
    assert_contains(seen, "password: (hidden) -> (hidden)");
    ck_assert_ptr_null(strstr(seen, "-secret"));
    ck_assert_ptr_null(strstr(process_errors(test_dispatcher(home)), "-secret"));
}
