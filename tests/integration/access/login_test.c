/* Logging in, changes to users while they are connected, and what is logged. */
#include "support/relay.h"
#include "support/users.h"

#define TEXT "[1, 'x']"

static zjms_err_t try_login(const server_t *server, const char *name, const char *password)
{
    return wire_ask(wire_dial(server->port, server->server_key), VERB_LOGIN, "'%s', '%s'", name, password);
}

static int count_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(an_unknown_user_and_a_wrong_password_get_the_same_answer)
{
    server_t *server = server_start(NULL);
    server_new_user(server, "alice", "");
    assert_err(try_login(server, "alice", "not-her-password"), ZJMS_ESECURITY);
    const char *answer = test_format("%s", zjms_error_detail());
    const char *const others[][2] = {
        {"hunter2hunter2", TEST_PASSWORD}, {"alice", ""}, {"", ""}, {"alice\\n", TEST_PASSWORD}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_err(try_login(server, others[i][0], others[i][1]), ZJMS_ESECURITY);
        ck_assert_str_eq(zjms_error_detail(), answer);
    }
    const char *log = process_errors(test_dispatcher(server->home));
    assert_contains(log, "refused the login of user alice at 127.0.0.1:");
    ck_assert(!strstr(log, "hunter2") && !strstr(log, "not-her-password") && !strstr(log, TEST_PASSWORD));
}

TEST(nothing_is_served_before_a_login_or_after_a_failed_one)
{
    server_t *server = server_start(NULL);
    for (int has_tried = 0; has_tried < 2; has_tried++) {
        wire_link_t *link = wire_dial(server->port, server->server_key);
        if (has_tried)
            assert_err(wire_ask(link, VERB_LOGIN, "'x', 'y'"), ZJMS_ESECURITY);
        else
            assert_err(wire_hello(link, NULL), ZJMS_EPROTOCOL);
        wire_tell(link, VERB_ADMIN, 9, "'queue.create', {'name': 'q'}");
        WAIT_UNTIL(wire_is_closed(link));
    }
    ck_assert_str_eq(server_admin(server, "queue.list", " "), "[]");
}

TEST(a_local_link_that_logs_in_has_only_that_users_rights)
{
    server_t *server = server_start(NULL);
    server_add_user(server, "u", "send queue:a");
    wire_link_t *link = wire_dial_local(server->home);
    assert_ok(wire_ask(link, VERB_LOGIN, "'u', '" TEST_PASSWORD "'"));
    assert_ok(wire_hello(link, NULL));
    assert_ok(wire_send(link, "queue:a", TEXT));
    assert_err(wire_send(link, "queue:b", TEXT), ZJMS_ESECURITY);
}

TEST(many_links_of_one_user_log_in_at_once_and_share_one_slow_check)
{
    enum { LINKS = 100 }; /* more than one address may have waiting for checks of their own */
    server_t *server = server_start(NULL);
    server_add_user(server, "u", "");
    wire_link_t *links[LINKS];
    for (int i = 0; i < LINKS; i++)
        wire_tell(links[i] = wire_dial(server->port, server->server_key), VERB_LOGIN, 1, "'u', '" TEST_PASSWORD "'");
    for (int i = 0; i < LINKS; i++)
        assert_ok(wire_await_reply(links[i], 1));
    assert_contains(server_admin(server, "user.list", " "), "\"connections\":100");
}

TEST(users_and_the_server_key_outlast_a_crash_and_only_the_store_has_a_hash)
{
    server_t *server = server_start(NULL);
    server_add_user(server, "u", "send queue:a, send queue:b");
    server_change_grants(server, "user.revoke", "u", "send queue:b");
    ck_assert_str_eq(server_admin(server, "user.list", " "),
                     "[{\"name\":\"u\",\"connections\":0,\"send\":[\"queue:a\"],\"receive\":[],\"manage\":[]}]");
    test_dispatcher_crash(server->home);
    wire_link_t *link = server_connect(server, "u");
    assert_ok(wire_send(link, "queue:a", TEXT));
    assert_err(wire_send(link, "queue:b", TEXT), ZJMS_ESECURITY);
    process_pause(test_dispatcher(server->home)); /* grep fails if a file goes while it looks */
    const char *home = quoted(test_home_path(server->home));
    ck_assert_str_eq(output_of("cd %s; grep -rlF -D skip '$argon2id$' . | cut -d/ -f2 | sort -u", home), "store\n");
    assert_exit(process_run("grep -rF -D skip " TEST_PASSWORD " %s", home), 1);
}

TEST(a_revocation_ends_the_consumers_and_transactions_that_needed_the_right_and_no_others)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "send queue:a, send queue:b, receive queue:a, receive queue:b");
    assert_ok(wire_ask(link, VERB_CONSUME, "1, 3, 'queue:a', null, null"));
    assert_ok(wire_ask(link, VERB_CONSUME, "2, 3, 'queue:b', null, null"));
    assert_ok(wire_ask(link, VERB_SEND, "0, 1, %s", wire_batch(link, "queue:a", TEXT)));
    assert_ok(wire_ask(link, VERB_SEND, "0, 2, %s", wire_batch(link, "queue:b", TEXT)));
    const char *stored = test_format("0, 0, %s", wire_batch(link, "queue:a", TEXT));
    assert_ok(wire_ask(link, VERB_SEND, "%s", stored));
    uint64_t stored_request = link->last_request;

    server_change_grants(server, "user.revoke", "u", "receive queue:a, send queue:a");
    assert_contains(wire_text(wire_await(link, VERB_ENDED)), test_format("[1,%d,", ZJMS_ESECURITY));
    assert_err(wire_send(link, "queue:a", TEXT), ZJMS_ESECURITY);
    /* A resend of what was stored must not be reported as refused. */
    wire_tell(link, VERB_SEND, stored_request, stored);
    assert_ok(wire_await_reply(link, stored_request));
    ck_assert_int_ne(wire_ask(link, VERB_COMMIT, "0, 1, []"), ZJMS_OK);
    assert_ok(wire_ask(link, VERB_COMMIT, "0, 2, []"));
    wire_pull(link, 2);
}

TEST(a_removal_or_a_new_password_ends_the_links_and_a_user_of_the_same_name_inherits_no_grant)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "send queue:a");
    server_admin(server, "user.passwd", "'name': 'u', 'password': 'another password'");
    WAIT_UNTIL(wire_is_closed(link));
    assert_err(try_login(server, "u", TEST_PASSWORD), ZJMS_ESECURITY);
    link = wire_dial(server->port, server->server_key);
    assert_ok(wire_ask(link, VERB_LOGIN, "'u', 'another password'"));
    server_admin(server, "user.remove", "'name': 'u'");
    WAIT_UNTIL(wire_is_closed(link));
    assert_err(try_login(server, "u", "another password"), ZJMS_ESECURITY);
    assert_err(wire_send(server_new_user(server, "u", ""), "queue:a", TEXT), ZJMS_ESECURITY);
}

TEST(an_administrator_who_changes_its_own_password_gets_the_answer)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "root", "manage system"), *other = server_connect(server, "root");
    assert_ok(wire_ask(link, VERB_ADMIN, "'user.passwd', {'name': 'root', 'password': 'another password'}"));
    WAIT_UNTIL(wire_is_closed(other));
}

TEST(refusals_and_acts_are_logged_with_the_user_and_address_at_a_bounded_rate)
{
    enum { REFUSALS = 500 };
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "root", "manage system");
    for (int i = 0; i < REFUSALS; i++)
        assert_err(wire_ask(link, VERB_CREDIT, "'queue:q', 1, 0"), ZJMS_ESECURITY);
    assert_ok(wire_ask(link, VERB_ADMIN, "'user.add', {'name': 'v', 'password': 'not for the log'}"));
    ck_assert_int_ne(wire_ask(link, VERB_ADMIN, "'queue.delete', {'name': 'a\\nforged line'}"), ZJMS_OK);
    ck_assert_int_ne(wire_ask(link, VERB_ADMIN, "'unbind', {'name': 'a\\nforged line'}"), ZJMS_OK);
    const char *log = process_errors(test_dispatcher(server->home));
    assert_contains(log, "asks for user.grant name=\"root\" right=\"manage\" destination=\"system\"");
    assert_contains(log, "asks for user.add name=\"v\"\n");
    assert_contains(log, "unbind of user root at 127.0.0.1:");
    ck_assert(!strstr(log, "not for the log") && !strstr(log, "\nforged"));
    int lines = count_in(log, "refused user root at 127.0.0.1:");
    ck_assert_msg(lines > 0 && lines < REFUSALS / 2, "%d lines", lines);
}

typedef struct {
    server_t *first;
    server_t *second;
} pair_t;

static pair_t start_pair(void)
{
    int ports[2];
    ck_assert(port_reserve(&ports[0]) >= 0 && port_reserve(&ports[1]) >= 0);
    output_of("zjms-admin keygen group.key");
    const char *common = test_format("key_file = %s\nlisten = tcp://127.0.0.1", test_path("group.key"));
    server_t *first = server_start(test_format("host = a\n%s:%d\n", common, ports[0]));
    server_t *second =
        server_start(test_format("host = b\n%s:%d\npeers = tcp://127.0.0.1:%d\n", common, ports[1], ports[0]));
    /* A dispatcher waits only briefly for its group before it is ready. */
    WAIT_UNTIL(strstr(server_admin(first, "user.settings", " "), test_format(":%d", second->port)));
    return (pair_t){first, second};
}

TEST(a_group_shares_its_users_and_one_server_key_which_is_not_the_groups_own)
{
    pair_t pair = start_pair();
    server_add_user(pair.first, "u", "receive queue:q, receive topic:t");
    ck_assert_str_eq(pair.first->server_key, pair.second->server_key);
    assert_contains(server_admin(pair.first, "user.settings", " "),
                    test_format("tcp://127.0.0.1:%d, tcp://127.0.0.1:%d", pair.first->port, pair.second->port));
    const char *public_key = output_of("sed -n 's/.*public-key = \"\\(.*\\)\"/\\1/p' group.key | tr -d '\\n'");
    assert_exit(process_run("ZJMS_SERVER_KEY=%s zjms-admin config show | grep -F -- %s", pair.first->server_key,
                            quoted(public_key)),
                1);

    assert_ok(wire_ask(server_connect(pair.first, "u"), VERB_CONSUME, "1, 3, 'topic:t', null, ['s', 2, false]"));
    wire_link_t *other = server_new_user(pair.second, "v", "receive topic:t"), *link = server_connect(pair.second, "u");
    assert_err(wire_ask(other, VERB_CONSUME, "1, 3, 'topic:t', null, ['s', 2, false]"), ZJMS_ESECURITY);
    assert_ok(wire_ask(link, VERB_CONSUME, "1, 3, 'topic:t', null, ['s', 2, false]"));
    server_change_grants(pair.first, "user.revoke", "u", "receive topic:t");
    wire_await(link, VERB_ENDED);
    server_admin(pair.first, "user.remove", "'name': 'u'");
    WAIT_UNTIL(wire_is_closed(link));
}

TEST(a_host_that_missed_a_removal_or_a_revocation_does_not_undo_it)
{
    pair_t pair = start_pair();
    server_add_user(pair.first, "gone", "");
    server_add_user(pair.first, "kept", "send queue:a");
    test_dispatcher_stop(pair.second->home);
    server_admin(pair.first, "user.remove", "'name': 'gone'");
    server_change_grants(pair.first, "user.revoke", "kept", "send queue:a");
    test_dispatcher_kill(pair.first->home);

    test_dispatcher_start(pair.second->home);
    server_reopen(pair.second);
    for (int i = 0; i < 5; i++) /* so that its versions are the higher ones */
        server_change_grants(pair.second, "user.grant", "gone", test_format("send queue:%d", i));
    server_admin(pair.second, "user.passwd", "'name': 'gone', 'password': 'a newer password'");
    server_change_grants(pair.second, "user.grant", "kept", "send queue:a, send queue:b");
    test_dispatcher_start(pair.first->home);
    server_reopen(pair.first);
    const char *wanted = "[{\"name\":\"kept\",\"connections\":0,\"send\":[\"queue:b\"],\"receive\":[],\"manage\":[]}]";
    WAIT_UNTIL(strcmp(server_admin(pair.first, "user.list", " "), wanted) == 0 &&
               strcmp(server_admin(pair.second, "user.list", " "), wanted) == 0);
}
