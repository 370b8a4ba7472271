/* What a network client needs, and what it is told when it cannot connect. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/calls.h"
#include "support/child.h"
#include "support/relay.h"

#define OTHER_KEY "98f4ba8966015ae07c77ec8e6cde22cbd49a4c18b581b150a0bdd0c3193d3a58"

static void start(const char *settings)
{
    hosts_require_network();
    hosts_configure_one(settings);
}

static const char *own_url(void)
{
    return test_format("tcp://127.0.0.1:%d", client_port_of(SENDING_SIDE));
}

/* Nothing listens at it, and nothing else can. */
static const char *dead_url(void)
{
    int port;
    ck_assert_int_ge(port_reserve(&port), 0);
    return test_format("tcp://127.0.0.1:%d", port);
}

static zjms_factory_t *factory_with(const char *lines)
{
    test_write_file("client.conf", test_format("url = %s\n%s%s\n", own_url(), network_credentials(), lines));
    zjms_factory_t *factory;
    assert_ok(zjms_factory_new(test_path("client.conf"), &factory));
    return OWN(factory);
}

/* With no home there is no zjms.conf to give a busy machine longer timeouts. */
static void write_file_for_no_home(void)
{
    test_write_file("client.conf", test_format("url = %s\nconnect_timeout = 20s\nsend_timeout = 20s\n%s", own_url(),
                                               network_credentials()));
}

static void expect_refusal(const zjms_factory_t *factory, zjms_err_t err, const char *cause)
{
    zjms_connection_t *connection;
    assert_err(zjms_connection_new(factory, &connection), err);
    assert_contains(zjms_error_detail(), cause);
    ck_assert_ptr_null(connection);
}

TEST(a_wrong_password_or_key_is_refused_without_waiting_for_the_timeout)
{
    start("connect_timeout = 1h\n");
    expect_refusal(factory_with("password = not the right one"), ZJMS_ESECURITY, "password");
    expect_refusal(factory_with("server_key = " OTHER_KEY), ZJMS_ESECURITY, "server_key");
}

/* A short connect_timeout may end before the cause has shown itself. */
static void await_cause(const zjms_factory_t *factory, const char *cause)
{
    zjms_connection_t *connection;
    zjms_err_t err;
    WAIT_UNTIL((err = zjms_connection_new(factory, &connection)) != ZJMS_ENODISPATCHER ||
               strstr(zjms_error_detail(), cause));
    assert_err(err, ZJMS_ENODISPATCHER);
}

TEST(each_address_that_cannot_be_used_is_named_with_its_cause)
{
    start("connect_timeout = 0\n");
    const char *first = dead_url(), *second = dead_url();
    await_cause(factory_with(test_format("url = %s, %s", first, second)),
                test_format("%s: nothing listens there, or it cannot be reached; %s: nothing", first, second));
}

TEST(an_address_that_is_dead_or_silent_is_passed_over)
{
    start(NULL);
    int silent_port, silent_fd = port_reserve(&silent_port);
    ck_assert_int_eq(listen(silent_fd, 1), 0);
    hosts_set_url(SENDING_SIDE, test_format("%s, tcp://127.0.0.1:%d, tcp://localhost:%d", dead_url(), silent_port,
                                            client_port_of(SENDING_SIDE)));
    expect_no_more(open_sender(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).producer,
                   open_receiver(ROUTE_QUEUE, ZJMS_AUTO_ACKNOWLEDGE).consumer);
}

CHILD(is_a_proxy_with_nothing_behind_it)
{
    int target_port;
    ck_assert_int_ge(port_reserve(&target_port), 0);
    relay_run((int)strtol(argument, NULL, 10), target_port);
}

TEST(a_proxy_whose_dispatcher_is_down_is_not_taken_for_a_wrong_key)
{
    start("connect_timeout = 1500ms\n");
    const char *url = dead_url();
    child_start(is_a_proxy_with_nothing_behind_it, strrchr(url, ':') + 1);
    await_cause(factory_with(test_format("url = %s", url)), "as a proxy does");
}

TEST(a_server_key_with_no_url_is_a_mistake_unless_the_url_is_none)
{
    zjms_factory_t *forgetful, *local;
    zjms_connection_t *connection;
    assert_ok(zjms_factory_new_with(NULL, (const char *[]){"server_key", OTHER_KEY, NULL}, &forgetful));
    expect_refusal(OWN(forgetful), ZJMS_ECONFIG, "url is not");
    assert_ok(zjms_factory_new_with(NULL, (const char *[]){"server_key", OTHER_KEY, "url", "none", NULL}, &local));
    assert_ok(zjms_connection_new(OWN(local), &connection));
    zjms_connection_destroy(&connection);
}

TEST(a_url_needs_a_server_key_and_credentials)
{
    start(NULL);
    zjms_factory_t *factory;
    assert_ok(zjms_factory_new_with(NULL, (const char *[]){"url", own_url(), NULL}, &factory));
    expect_refusal(OWN(factory), ZJMS_ECONFIG, "server_key");
    zjms_factory_t *keyed;
    assert_ok(zjms_factory_new_with(NULL, (const char *[]){"url", own_url(), "server_key", OTHER_KEY, NULL}, &keyed));
    expect_refusal(OWN(keyed), ZJMS_ESECURITY, "the user is missing");
}

TEST_EACH(credentials_in_the_call_win_over_the_settings_and_work_in_a_home_too, 2)
{
    start(NULL);
    zjms_factory_t *factory = factory_with("user = nobody\npassword = not the right one");
    if (_i == 1) {
        assert_ok(zjms_factory_new(NULL, &factory));
        OWN(factory);
    }
    zjms_connection_t *connection;
    assert_err(zjms_connection_new_as(factory, NETWORK_USER, "not the right one", &connection), ZJMS_ESECURITY);
    assert_ok(zjms_connection_new_as(factory, NETWORK_USER, NETWORK_PASSWORD, &connection));
    assert_ok(zjms_connection_set_client_id(OWN(connection), ROUTE_NAME));
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    zjms_consumer_t *consumer = route_consumer(ROUTE_DURABLE, session, NULL);
    assert_ok(zjms_connection_start(connection));
    zjms_message_t *message = expect_no_more(open_producer(session, route_destination(ROUTE_DURABLE)), consumer);
    ck_assert_str_eq(string_property(message, "JMSXUserID"), NETWORK_USER);
}

TEST(a_client_id_is_unique_among_local_and_network_connections)
{
    start(NULL);
    zjms_connection_t *network = open_connection(SENDING_SIDE, "id"), *other = open_connection(SENDING_SIDE, NULL);
    zjms_connection_t *local;
    assert_ok(zjms_connection_new(NULL, &local));
    assert_err(zjms_connection_set_client_id(OWN(local), "id"), ZJMS_ECLIENTID);
    assert_ok(zjms_connection_close(network));
    assert_ok(zjms_connection_set_client_id(local, "id"));
    assert_err(zjms_connection_set_client_id(other, "id"), ZJMS_ECLIENTID);
    assert_ok(zjms_connection_set_client_id(other, "another"));
}

static int count_entries(const char *path, const char *link_prefix)
{
    int count = 0;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[256] = "";
        ssize_t size = readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1);
        count += size > 0 && strncmp(target, link_prefix, strlen(link_prefix)) == 0;
    }
    closedir(folder);
    return count;
}

CHILD(works_with_no_files)
{
    int files = count_entries("/proc/self/fd", "/"), sockets = count_entries("/proc/self/fd", "socket:");
    zjms_directory_t *directory;
    zjms_destination_t *queue, *reply_queue;
    zjms_connection_t *connection;
    assert_ok(zjms_connection_new(NULL, &connection));
    assert_ok(zjms_connection_set_client_id(OWN(connection), "pod"));
    zjms_session_t *session = open_session(connection, ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    assert_ok(zjms_connection_start(connection));
    assert_ok(zjms_directory_new(NULL, &directory));
    assert_ok(zjms_directory_lookup_destination(directory, "jobs", &queue));
    zjms_directory_destroy(&directory);
    assert_ok(zjms_session_new_temporary_queue(session, &reply_queue));
    const zjms_destination_t *destinations[] = {OWN(queue), OWN(reply_queue)};
    for (size_t i = 0; i < COUNT_OF(destinations); i++)
        assert_ok(zjms_message_acknowledge(
            expect_no_more(open_producer(session, destinations[i]), open_consumer(session, destinations[i], NULL))));
    ck_assert_int_eq(count_entries("/proc/self/fd", "/"), files);
    WAIT_UNTIL(count_entries("/proc/self/fd", "socket:") == sockets + 1);
}

TEST(a_client_needs_only_its_settings_and_holds_one_socket_and_no_file)
{
    start(NULL);
    admin_on(SENDING_SIDE, "bind jobs queue:jobs");
    write_file_for_no_home();
    /* Not even root can make a folder in /proc. */
    assert_exit(
        process_run("env -u ZJMS_HOME -u XDG_STATE_HOME HOME=/proc/none TMPDIR=/proc/none ZJMS_CONFIG=%s sh -c %s",
                    quoted(test_path("client.conf")), quoted(child_command(works_with_no_files, ""))),
        0);
}

TEST(the_directory_binds_lists_and_looks_up_through_the_dispatcher)
{
    start(NULL);
    test_write_file("audit.conf", "client_id = auditor\n");
    admin_on(SENDING_SIDE, test_format("factory create Audit %s", quoted(test_path("audit.conf"))));
    zjms_directory_t *directory;
    zjms_destination_t *found;
    zjms_factory_t *factory;
    assert_ok(zjms_directory_new_for(factory_of(SENDING_SIDE), NULL, &directory));

    assert_ok(zjms_directory_bind_destination(directory, "orders", queue_named("eu.orders")));

    assert_err(zjms_directory_lookup_destination(directory, "order", &found), ZJMS_ENOTFOUND);
    assert_contains(zjms_error_detail(), "did you mean \"orders\"");
    assert_ok(zjms_directory_lookup_destination(directory, "orders", &found));
    ck_assert(zjms_destination_equals(OWN(found), queue_named("eu.orders")));
    assert_ok(zjms_directory_lookup_factory(directory, "Audit", &factory));
    ck_assert_str_eq(zjms_factory_client_id(OWN(factory)), "auditor");
    assert_ok(zjms_directory_unbind(directory, "orders"));
    zjms_destination_t *gone;
    assert_err(zjms_directory_lookup_destination(directory, "orders", &gone), ZJMS_ENOTFOUND);
    zjms_directory_destroy(&directory);
}

TEST(the_tools_work_with_a_url_and_refuse_what_needs_the_home)
{
    start(NULL);
    write_file_for_no_home();
    zjms_connection_t *local;
    assert_ok(zjms_connection_new(NULL, &local));
    open_consumer(open_session(OWN(local), ZJMS_AUTO_ACKNOWLEDGE), topic_named("prices"), NULL);
    setenv("ZJMS_CONFIG", test_path("client.conf"), 1);
    setenv("ZJMS_HOME", "/proc/none", 1);

    output_of("zjms-admin bind work queue:work && printf 'a\\nb\\n' | zjms-send work");
    assert_contains(output_of("zjms-admin queue list --json"), "\"depth\":2");
    ck_assert_str_eq(output_of("zjms-recv --count 1 work"), "a\n");
    assert_contains(output_of("zjms-admin names"), "queue:work");
    assert_contains(output_of("zjms-admin topic subscribers --json"), "\"missed\":0");
    assert_contains(output_of("zjms-admin topic list"), "prices");
    assert_contains(output_of("zjms-admin why topic:prices"), "straight from their publishers");
    assert_contains(output_of("zjms-admin metrics"), "work");
    assert_contains(output_of("zjms-admin status"), "clients");
    process_t *check = process_run("zjms-admin store check");
    ck_assert_int_ne(process_wait(check), 0);
    assert_contains(process_errors(check), "on the dispatcher's machine");
    expect_words(open_consumer(open_session_on(RECEIVING_SIDE, ZJMS_AUTO_ACKNOWLEDGE), queue_named("work"), NULL), "b");
}
