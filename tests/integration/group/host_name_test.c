/* Names in `listen`, `advertise` and `peers`. Each test has a network, a hosts file and a name server of its own. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
#include <zjms.h>

#include "support/child.h"
#include "support/home.h"

#define HOSTS_FILE                                         \
    "127.0.0.1 localhost\n127.0.1.1 debian\nfd00::1 six\n" \
    "127.0.1.1 mixed\n10.9.9.1 mixed\n10.9.9.1 both\nfd00::1 both\n"

/* The namespaces have no link but loopback, and the mounts are seen nowhere else. */
static void run_in_namespaces(const TTest *child, const char *argument)
{
    test_write_file("hosts", HOSTS_FILE);
    test_write_file("resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n");
    test_write_file("nsswitch.conf", "hosts: files dns\n");
    const char *setup = "for file in hosts resolv.conf nsswitch.conf; do mount --bind $file /etc/$file || exit; done; "
                        "[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd || exit; "
                        "ip link set lo up && ip address add 10.9.9.1/32 dev lo && ip address add fd00::1 dev lo nodad";
    if (process_wait(process_run("unshare -rnm bash -c %s", quoted(setup))) != 0)
        test_skip("this user cannot make network and mount namespaces with IPv6");
    const char *command = test_format("%s && %s", setup, child_command(child, argument));
    assert_exit(process_run("RESOLV_MULTI=on unshare -rnm bash -c %s", quoted(command)), 0);
}

/* It takes questions and never answers. */
static int start_silent_name_server(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(53), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void await_question(int name_server)
{
    char question[512];
    WAIT_UNTIL(recv(name_server, question, sizeof question, 0) > 0);
}

static test_home_t *new_member(const char *settings)
{
    if (access("key", F_OK) != 0)
        output_of("zjms-admin keygen key");
    return test_home_new(test_format("key_file = %s\n%s\n", test_path("key"), settings));
}

static test_home_t *start_member(const char *settings)
{
    test_home_t *home = new_member(settings);
    test_dispatcher_start(home);
    return home;
}

static const char *in(const test_home_t *home)
{
    return test_format("ZJMS_HOME=%s", quoted(test_home_path(home)));
}

static void await_in_peer_list(const test_home_t *home, const char *text)
{
    WAIT_UNTIL(strstr(output_of("%s zjms-admin peer list --json", in(home)), text));
}

static process_t *subscribe(const test_home_t *home, const char *topic, const char *variables)
{
    process_t *subscriber =
        process_start("%s %s zjms-recv topic:%s --ready-file %s", in(home), variables, topic, topic);
    WAIT_UNTIL(access(topic, F_OK) == 0);
    return subscriber;
}

static void publish_until_heard(const test_home_t *home, const char *topic, process_t *subscriber)
{
    WAIT_UNTIL(
        (output_of("%s zjms-send topic:%s heard", in(home), topic), strstr(process_output(subscriber), "heard")));
}

/* The argument is the name by which the first host is known. It listens on IPv6 alone. */
CHILD(links_by_name)
{
    const char *listen = strcmp(argument, "six") == 0 ? "six" : "[fd00::1]";
    test_home_t *a = start_member(test_format("listen = tcp://%s:7001\nadvertise = tcp://%s:7001", listen, argument));
    /* Only the second can dial. */
    test_home_t *b = start_member(
        test_format("listen = tcp://127.0.0.1:7002\nadvertise = tcp://127.0.0.1:9\npeers = tcp://%s:7001", argument));
    await_in_peer_list(b, "\"reachable\":true");
    publish_until_heard(b, "t", subscribe(a, "t", ""));
}

TEST_EACH(a_name_that_answers_only_on_ipv6_links_hosts_and_topics, 2)
{
    run_in_namespaces(links_by_name, _i ? "both" : "six");
}

CHILD(dials_past_a_silent_name_server)
{
    int name_server = start_silent_name_server();
    test_home_t *a =
        start_member("listen = tcp://127.0.0.1:7001\npeers = tcp://silent.test:7009, tcp://127.0.0.1:7002");
    await_question(name_server);
    test_home_t *b = start_member("listen = tcp://127.0.0.1:7002");
    await_in_peer_list(b, "\"reachable\":true");
    await_in_peer_list(a, "the name server does not answer for silent.test");

    subscribe(a, "lost", "ZJMS_ADVERTISE=tcp://silent.test:7001");
    process_t *subscriber = subscribe(a, "found", "");
    publish_until_heard(b, "found", subscriber);
    while (recv(name_server, (char[512]){0}, 512, 0) > 0)
        continue;
    test_home_use(b);
    setenv("ZJMS_CLOSE_TIMEOUT", "0", 1);
    zjms_factory_t *factory;
    zjms_context_t *publisher;
    assert_ok(zjms_factory_new(NULL, &factory));
    assert_ok(zjms_context_new(factory, ZJMS_AUTO_ACKNOWLEDGE, &publisher));
    assert_ok(zjms_context_send_text(publisher, "topic:lost", "first"));
    await_question(name_server);
    assert_ok(zjms_context_send_text(publisher, "topic:found", "second"));
    process_await_output(subscriber, "second");
    zjms_context_destroy(&publisher);
    zjms_factory_destroy(&factory);
}

TEST(a_silent_name_server_holds_up_no_other_link)
{
    run_in_namespaces(dials_past_a_silent_name_server, "");
}

CHILD(listens_by_name)
{
    test_home_t *home = new_member("listen = tcp://debian:7001");
    const char *cause = "debian is the loopback address 127.0.1.1";
    assert_contains(process_errors(assert_exit(process_run("%s zjms-dispatcher", in(home)), 2)), cause);
    assert_contains(process_errors(process_run("%s zjms-recv topic:t --count 1", in(home))), cause);

    start_member("listen = tcp://localhost:7002");
    start_member("listen = tcp://mixed:7003");
    test_home_t *visitor = start_member("listen = tcp://127.0.0.1:7004\npeers = tcp://10.9.9.1:7003, tcp://no.test:1");
    await_in_peer_list(visitor, "\"reachable\":true");
    await_in_peer_list(visitor, "cannot find the address of no.test");
}

TEST(a_name_to_listen_at_means_loopback_only_if_it_says_so)
{
    run_in_namespaces(listens_by_name, "");
}
