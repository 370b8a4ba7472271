/* zjms-admin user, and the file that it writes. */
#include "support/users.h"

static process_t *run_as(const char *file, const char *command)
{
    return process_run("env -u HOME -u ZJMS_HOME ZJMS_CONFIG=%s %s", file, command);
}

TEST(the_private_file_of_a_user_is_all_that_a_program_needs)
{
    server_start(NULL);
    output_of("umask 0; zjms-admin user add alice --out alice.conf");
    ck_assert_str_eq(output_of("stat -c '%%n %%a' alice*"), "alice.conf 600\n");
    assert_contains(process_errors(run_as("alice.conf", "zjms-send queue:orders.eu hi")), "may not send");
    output_of("zjms-admin user grant alice send 'queue:orders.>'");
    assert_exit(run_as("alice.conf", "zjms-send queue:orders.eu hi"), 0);
    assert_contains(process_errors(run_as("alice.conf", "zjms-send queue:other hi")), "may not send to queue:other");
    assert_contains(output_of("zjms-recv queue:orders.eu --drain --json"), "\"JMSXUserID\":\"alice\"");
    assert_contains(output_of("zjms-admin user list"), "queue:orders.>");
}

TEST(a_file_is_replaced_only_on_request_and_only_once_the_password_is_in_force)
{
    server_start(NULL);
    test_write_file("taken.conf", "precious");
    assert_contains(process_errors(process_run("zjms-admin user add alice --out taken.conf")), "exists");
    assert_contains(process_errors(process_run("zjms-admin user add alice --out missing/alice.conf")), "cannot create");
    assert_contains(process_errors(process_run("zjms-admin user passwd alice --out taken.conf --replace")),
                    "no user alice");
    ck_assert_str_eq(output_of("cat taken*"), "precious");
    output_of("zjms-admin user add alice --out - >old.conf && zjms-admin user grant alice manage system");
    assert_exit(run_as("old.conf", "zjms-admin user passwd alice --out taken.conf --replace"), 0);
    assert_exit(run_as("taken.conf", "zjms-admin user list"), 0);
    assert_contains(process_errors(run_as("old.conf", "zjms-admin user list")), "password is wrong");
}

TEST(a_chosen_password_keeps_its_signs_and_loses_only_its_line_ending)
{
    server_t *server = server_start(NULL);
    output_of("printf '\\xef\\xbb\\xbf%%s\\r\\n' ' #\"\\u=é$x ' | zjms-admin user add alice --password-stdin --out "
              "alice.conf");
    output_of("zjms-admin user grant alice manage system");
    assert_exit(run_as("alice.conf", "zjms-admin status"), 0);
    assert_ok(wire_ask(wire_dial(server->port, server->server_key), VERB_LOGIN, "'alice', ' #\\\"\\\\u=é$x '"));
}

TEST(a_chosen_password_keeps_its_no_break_spaces_in_the_file)
{
    server_start(NULL);
    output_of(
        "echo '\u00a0pass\u00a0\U0001F511word\u00a0' | zjms-admin user add alice --password-stdin --out alice.conf");
    output_of("zjms-admin user grant alice manage system");
    assert_exit(run_as("alice.conf", "zjms-admin status"), 0);
}

TEST(a_password_that_is_not_utf8_is_refused_from_a_pipe_or_a_terminal)
{
    const char *add = "zjms-admin user add alice --password-stdin --out alice.conf";
    server_start(NULL);
    assert_contains(process_errors(assert_exit(process_run("printf 'caf\\xe9 au lait' | %s", add), 2)), "UTF-8");

    process_t *terminal = process_start("script -qec '%s' /dev/null", add);
    process_await_output(terminal, "Password: ");
    process_write(terminal, "caf\xe9 au lait\n");
    process_await_output(terminal, "again: ");
    process_write(terminal, "caf\xe9 au lait\n");
    process_await_output(terminal, "one line of UTF-8");

    ck_assert_str_eq(output_of("find . -name 'alice*'"), "");
}

TEST(why_never_tells_a_user_that_a_topic_it_cannot_see_has_no_subscriber)
{
    server_start("topic.prices.last_value_key = symbol\n");
    output_of("zjms-admin user add alice --out alice.conf && zjms-admin user grant alice manage topic:prices");
    assert_contains(process_errors(assert_exit(run_as("alice.conf", "zjms-admin why topic:news"), 5)),
                    "may not manage topic:news");
    assert_contains(process_output(assert_exit(run_as("alice.conf", "zjms-admin why topic:prices"), 0)),
                    "this user can see no subscriber");
}

TEST(the_url_in_the_file_is_never_a_wildcard)
{
    server_t *server = server_start(NULL);
    test_dispatcher_stop(server->home);
    test_home_configure(server->home, "client_listen = tcp://*:7401\n");
    const char *shown = output_of("zjms-admin config show --json | grep client_advertise");
    assert_contains(shown, ":7401");
    ck_assert(!strstr(shown, "*") && !strstr(shown, "0.0.0.0"));
}

TEST(a_temporary_dispatcher_takes_no_client_port_and_its_command_reaches_no_other)
{
    server_t *server = server_start(NULL);
    output_of("zjms-admin user add alice --out alice.conf");
    output_of("ZJMS_CLIENT_LISTEN=tcp://127.0.0.1:%d zjms-dispatcher --temporary -- true", server->port);
    output_of("zjms-admin user grant alice send queue:q");
    process_run("ZJMS_CONFIG=alice.conf zjms-dispatcher --temporary -- zjms-send queue:q hi");
    ck_assert_str_eq(server_admin(server, "queue.list", " "), "[]");
}

TEST(a_mistake_in_a_user_command_names_its_cause)
{
    static const char *const mistakes[][2] = {
        {"add alice --out a.conf", "already"},
        {"add 'a b' --out a.conf", "a user's name is"},
        {"add bob", "--out FILE"},
        {"add bob --password-stdin </dev/null", "a password is"},
        {"grant alise send queue:a", "the nearest is alice"},
        {"grant alice read queue:a", "send, receive and manage"},
        {"grant alice send orders", "queue:PATTERN"},
        {"grant alice send 'queue:a.>.b'", "last word"},
        {"grant alice send system", "only manage"},
        {"revoke alice send queue:a", "no grant of send on exactly queue:a"},
    };
    server_add_user(server_start(NULL), "alice", "send queue:>");
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        process_t *admin = process_run("zjms-admin user %s", mistakes[i][0]);
        ck_assert_int_ne(process_wait(admin), 0);
        assert_contains(process_errors(admin), mistakes[i][1]);
    }
    ck_assert_str_eq(output_of("find . -name 'a.conf*'"), "");
}
