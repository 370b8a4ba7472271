/* Dispatchers finding, refusing and retiring each other, and the directory that they share. */
#include <czmq.h>

#include "base/pack.h"
#include "link/os/curve.h"
#include "support/child.h"
#include "support/home.h"
#include "support/relay.h"
#include "wire/cluster_command.h"

enum { MOST_HOSTS = 20 };

typedef struct {
    test_home_t *home;
    const char *name;
    const char *address;
} host_t;

static const char *reserve_address(void)
{
    int port;
    ck_assert_int_ge(port_reserve(&port), 0);
    return test_format("tcp://127.0.0.1:%d", port);
}

/* `more` comes last, so it can override the rest. */
static void configure(const host_t *host, const char *seed, const char *more)
{
    if (access("key", F_OK) != 0)
        output_of("zjms-admin keygen key");
    test_home_configure(host->home, test_format("host = %s\nlisten = %s\nkey_file = %s\npeers = %s\n%s\n", host->name,
                                                host->address, test_path("key"), seed, more));
}

static host_t new_host(const char *name, const char *seed, const char *more)
{
    host_t host = {test_home_new(NULL), name, reserve_address()};
    configure(&host, seed, more);
    return host;
}

static host_t start_host(const char *name, const char *seed, const char *more)
{
    host_t host = new_host(name, seed, more);
    test_dispatcher_start(host.home);
    return host;
}

static process_t *start_on(host_t host, const char *command)
{
    return process_start("export ZJMS_HOME=%s; %s", quoted(test_home_path(host.home)), command);
}

static const char *on(host_t host, const char *command)
{
    return process_output(assert_exit(start_on(host, command), 0));
}

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static const char *peers_of(host_t host)
{
    return on(host, "zjms-admin peer list --json");
}

static void await_links(host_t host, int count)
{
    WAIT_UNTIL(count_of(peers_of(host), "\"reachable\":true") == count);
}

static void await_problem(host_t host, const char *problem)
{
    WAIT_UNTIL(strstr(on(host, "zjms-admin status --json"), problem));
}

static void start_pair(host_t *a, host_t *b)
{
    *a = start_host("a", "", "");
    *b = start_host("b", a->address, "");
    await_links(*a, 1);
    await_links(*b, 1);
}

/* A change waits for the other hosts for two seconds only, which a loaded machine can take. */
static void await_name(host_t host, const char *name, bool is_bound)
{
    WAIT_UNTIL((process_wait(start_on(host, test_format("zjms-admin lookup %s", name))) == 0) == is_bound);
}

static void await_owner(host_t host, const char *owner)
{
    WAIT_UNTIL(strstr(on(host, "zjms-admin queue list --json"), test_format("\"owner\":\"%s\"", owner)));
}

TEST(one_address_is_enough_to_learn_every_member_and_name)
{
    host_t a, b;
    start_pair(&a, &b);
    on(a, "zjms-admin bind Orders queue:orders");
    host_t c = start_host("c", b.address, "");
    await_links(c, 2);
    await_name(c, "Orders", true);

    test_dispatcher_stop(b.home);
    test_dispatcher_crash(c.home);
    await_links(c, 1);
    assert_contains(on(c, "zjms-admin status --json"), "\"cut_off\":\"b\"");
}

TEST(a_host_that_lists_itself_is_no_peer_of_its_own)
{
    host_t a = new_host("a", "", "");
    configure(&a, a.address, "");
    test_dispatcher_start(a.home);
    WAIT_UNTIL(strcmp(peers_of(a), "") == 0);
    on(a, "zjms-send topic:t taken");
}

static const char *refused_publish(host_t host)
{
    return process_errors(assert_exit(start_on(host, "ZJMS_SEND_TIMEOUT=50ms zjms-send topic:t refused"), 1));
}

TEST(a_host_that_has_never_reached_its_peers_holds_persistent_publishes_back_until_it_has)
{
    host_t a = start_host("a", "", "");
    on(a, "zjms-recv topic:t --durable d --subscribe-only");
    test_dispatcher_stop(a.home);
    host_t b = new_host("b", a.address, "");
    assert_contains(refused_publish(b), "start zjms-dispatcher");
    test_dispatcher_start(b.home);
    assert_contains(refused_publish(b), a.address);
    on(b, "zjms-send queue:q taken && zjms-send topic:t taken --non-persistent");
    process_t *publisher = start_on(b, "zjms-send topic:t waited");

    test_dispatcher_start(a.home);

    assert_exit(publisher, 0);
    test_dispatcher_stop(a.home);
    test_dispatcher_crash(b.home);
    on(b, "zjms-send topic:t later");
    test_dispatcher_start(a.home);
    ck_assert_str_eq(on(a, "zjms-recv topic:t --durable d --count 2"), "waited\nlater\n");
}

/* The new host has published before it could join, or has not. */
TEST_EACH(subscribers_are_told_of_a_gap_if_a_host_published_before_it_joined, 2)
{
    host_t a = start_host("a", "", "");
    process_t *subscriber = start_on(a, "exec zjms-recv topic:t --count 1 --ready-file ready");
    WAIT_UNTIL(access("ready", F_OK) == 0);
    host_t b = new_host("b", a.address, "");
    if (_i)
        on(b, "zjms-send topic:t unheard --non-persistent");

    test_dispatcher_start(b.home);
    WAIT_UNTIL(*on(b, "zjms-admin topic subscribers --json"));
    WAIT_UNTIL(!_i || strstr(on(a, "zjms-admin topic subscribers --json"), "\"unknown_gaps\":1"));
    on(b, "zjms-send topic:t heard");

    process_wait(subscriber);
    ck_assert_str_eq(process_output(subscriber), "heard\n");
    ck_assert_int_eq(strstr(process_errors(subscriber), "missed") != NULL, _i);
}

TEST(a_host_that_has_not_joined_makes_older_publishers_send_to_its_dispatcher)
{
    host_t a = new_host("a", "", ""), b = start_host("b", a.address, "");
    /* A publisher of 1.0.0 sends everything to the dispatcher while there is a subscription that it cannot parse. */
    const char *count = "(ls \"$ZJMS_HOME\"/registry/subscriptions || true) | wc -l";
    ck_assert_str_eq(on(b, count), "1\n");
    ck_assert_str_eq(on(b, "zjms-admin topic list --json"), "");
    on(b, "mv \"$ZJMS_HOME\"/registry removed");
    WAIT_UNTIL(strcmp(on(b, count), "1\n") == 0);

    test_dispatcher_start(a.home);

    on(b, "zjms-send topic:t taken");
    ck_assert_str_eq(on(b, count), "0\n");
}

TEST(new_hosts_that_reach_only_each_other_have_not_joined_until_none_misses_a_peer)
{
    host_t a = new_host("a", "", ""), b = start_host("b", a.address, ""), c = start_host("c", b.address, "");
    configure(&a, test_format("%s, %s", a.address, c.address), "");
    await_links(c, 1);
    test_dispatcher_crash(c.home);
    await_links(c, 1);
    WAIT_UNTIL(strstr(refused_publish(c), "only hosts that are new too"));
    /* With status 4 it has asked for nothing, since a busy machine kept it from connecting in that time. */
    const char *subscribe = "ZJMS_CONNECT_TIMEOUT=2s zjms-recv topic:t --durable d --subscribe-only";
    process_t *subscriber;
    WAIT_UNTIL(process_wait(subscriber = start_on(b, subscribe)) != 4);
    assert_contains(process_errors(assert_exit(subscriber, 1)), a.address);

    test_dispatcher_start(a.home);

    on(c, "zjms-recv topic:t --durable d --subscribe-only");
    on(a, "zjms-send topic:t x");
    on(b, "zjms-send topic:t x");
    ck_assert_str_eq(on(c, "zjms-recv topic:t --durable d --count 2"), "x\nx\n");
}

TEST(a_returning_host_catches_up_and_does_not_bring_a_removed_name_back)
{
    host_t a, b;
    start_pair(&a, &b);
    on(a, "zjms-admin bind Old queue:old");
    await_name(b, "Old", true);
    test_dispatcher_kill(b.home);
    on(a, "zjms-admin unbind Old && zjms-admin bind New queue:new");
    test_dispatcher_crash(a.home);

    test_dispatcher_start(b.home);
    await_name(b, "New", true);
    await_name(b, "Old", false);
    on(b, "zjms-admin bind Last queue:last");
    await_name(a, "Last", true);
    assert_exit(start_on(a, "zjms-admin lookup Old"), 2);
}

TEST(a_host_that_stops_answering_is_noticed_and_taken_back)
{
    host_t a, b;
    start_pair(&a, &b);
    process_pause(test_dispatcher(b.home));
    on(a, "zjms-admin bind Meanwhile queue:q");
    await_links(a, 0);
    process_resume(test_dispatcher(b.home));
    await_links(a, 1);
    await_name(b, "Meanwhile", true);
}

TEST(twenty_hosts_link_up_and_agree_on_a_name)
{
    host_t hosts[MOST_HOSTS];
    for (int i = 0; i < MOST_HOSTS; i++)
        hosts[i] = start_host(test_format("h%d", i), i > 0 ? hosts[i - 1].address : "", "");
    for (int i = 0; i < MOST_HOSTS; i++)
        await_links(hosts[i], MOST_HOSTS - 1);
    on(hosts[7], "zjms-admin bind Shared topic:shared");
    for (int i = 0; i < MOST_HOSTS; i++)
        await_name(hosts[i], "Shared", true);
}

TEST(hosts_that_each_made_the_same_queue_while_apart_end_with_one_that_has_everything)
{
    host_t a = start_host("a", "", ""), b = start_host("b", "", "");
    on(a, "seq 1 100 | zjms-send queue:q");
    on(b, "zjms-admin queue create q && seq 101 200 | zjms-send queue:q");
    test_dispatcher_stop(b.home);
    configure(&b, a.address, "");
    test_dispatcher_start(b.home);

    await_owner(a, "b");
    on(a, test_format("zjms-recv --count 200 queue:q > %s", test_path("all")));
    ck_assert_str_eq(output_of("awk '$1 <= 100' all; awk '$1 > 100' all"), output_of("seq 1 200"));
    ck_assert_str_eq(on(b, "zjms-recv --drain queue:q"), "");
}

TEST(a_former_owner_does_not_take_its_queue_back_by_restarting)
{
    host_t a, b;
    start_pair(&a, &b);
    on(a, "zjms-admin queue create q && zjms-send queue:q one");
    await_owner(b, "a");
    test_dispatcher_kill(a.home);
    on(b, "zjms-admin queue set-owner q b");
    test_dispatcher_start(a.home);
    ck_assert_str_eq(on(b, "zjms-recv --count 1 queue:q"), "one\n");
    await_owner(a, "b");
}

TEST(a_subscribers_record_follows_it_to_the_other_hosts_and_goes_when_it_dies)
{
    host_t a, b;
    start_pair(&a, &b);
    process_t *subscriber = start_on(b, "exec zjms-recv topic:t");
    const char *listing = "find $ZJMS_HOME/registry -path '*/subscribers/[!.]*'";
    WAIT_UNTIL(count_of(on(a, listing), "\n") == 1);
    test_dispatcher_crash(a.home);
    ck_assert_int_eq(count_of(on(a, listing), "\n"), 1);
    process_kill(subscriber);
    WAIT_UNTIL(strcmp(on(a, listing), "") == 0);
}

TEST(a_subscribers_record_that_cannot_be_copied_is_tried_again)
{
    host_t a, b;
    start_pair(&a, &b);
    on(a, "mkdir -p $ZJMS_HOME/registry && touch $ZJMS_HOME/registry/subscribers");
    process_t *subscriber = start_on(b, "exec zjms-recv --count 1 topic:t");
    WAIT_UNTIL(access(test_format("%s/registry/subscribers", test_home_path(b.home)), F_OK) == 0);
    process_await_errors(test_dispatcher(a.home), "miss another host's subscribers");
    on(a, "rm $ZJMS_HOME/registry/subscribers");
    WAIT_UNTIL(strcmp(on(a, "find $ZJMS_HOME/registry -path '*/subscribers/[!.]*'"), "") != 0);
    on(a, "zjms-send topic:t heard");
    ck_assert_str_eq(process_output(assert_exit(subscriber, 0)), "heard\n");
}

TEST(f17_status_names_a_peer_with_the_wrong_port_key_or_group)
{
    host_t a = start_host("a", "", "");
    output_of("zjms-admin keygen other.key");
    const char *nowhere = reserve_address();
    host_t wrong_port = start_host("b", nowhere, "");
    host_t wrong_key = start_host("c", a.address, test_format("key_file = %s", test_path("other.key")));
    host_t wrong_group = start_host("d", a.address, "group = other");

    await_problem(wrong_port, "no dispatcher listens");
    assert_contains(on(wrong_port, "zjms-admin status"), nowhere);
    await_problem(wrong_key, "it has another key");
    assert_contains(on(wrong_key, "zjms-admin status"), a.address);
    await_problem(wrong_group, "host a is in the group \\\"default\\\", but host d is in \\\"other\\\"");
    ck_assert_str_eq(peers_of(a), "");
}

static void *open_socket(void *context, int type)
{
    void *socket = zmq_socket(context, type);
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){WAIT_LIMIT_MS}, sizeof(int));
    return socket;
}

static void send_greeting_of_version_99(void *socket)
{
    buffer_t frame = {0};
    command_pack(&frame, CLUSTER_GREET, 0, 2);
    pack_uint(&frame, 99);
    pack_uint(&frame, 99);
    zmq_send(socket, frame.data, frame.size, ZMQ_DONTWAIT);
    buffer_free(&frame);
}

TEST(f17_status_names_a_peer_with_another_protocol_version)
{
    const char *address = reserve_address();
    host_t a = new_host("a", address, "");
    curve_key_t key;
    assert_ok(curve_key_load("key", &key));
    void *context = zmq_ctx_new(), *future = open_socket(context, ZMQ_ROUTER);
    assert_ok(curve_serve(future, &key, &key));
    ck_assert_int_eq(zmq_bind(future, address), 0);
    test_dispatcher_start(a.home);

    while (!strstr(on(a, "zjms-admin status --json"), "speaks version 2 and the other version 99")) {
        char id[256];
        int size = zmq_recv(future, id, sizeof id, 0);
        ck_assert_int_gt(size, 0);
        zmq_recv(future, NULL, 0, 0);
        zmq_send(future, id, (size_t)size, ZMQ_SNDMORE);
        send_greeting_of_version_99(future);
    }
    zmq_close(future);
    zmq_ctx_term(context);
}

enum { WITH_NO_KEY, WITH_ANOTHER_KEY, WITH_ONLY_THE_PUBLIC_HALF, WITH_THE_KEY, CREDENTIALS };

/* Any greeting is answered, so whoever is hung up on before an answer could neither send nor read. */
TEST_EACH(only_a_holder_of_the_key_is_heard_or_answered, CREDENTIALS)
{
    host_t a = start_host("a", "", "");
    curve_key_t key, other;
    assert_ok(curve_key_load("key", &key));
    assert_ok(curve_key_new(&other));
    void *context = zmq_ctx_new(), *caller = open_socket(context, ZMQ_DEALER), *events = open_socket(context, ZMQ_PAIR);
    zmq_socket_monitor(caller, "inproc://events", ZMQ_EVENT_DISCONNECTED);
    zmq_connect(events, "inproc://events");
    if (_i != WITH_NO_KEY)
        assert_ok(
            curve_dial(caller, (_i == WITH_ANOTHER_KEY ? other : key).public_text, _i == WITH_THE_KEY ? &key : &other));
    zmq_connect(caller, a.address);
    send_greeting_of_version_99(caller);

    ck_assert_int_gt(zmq_recv(events, NULL, 0, 0), 0);
    ck_assert_int_eq(zmq_recv(caller, NULL, 0, ZMQ_DONTWAIT) > 0, _i == WITH_THE_KEY);
    ck_assert_int_eq(strstr(process_errors(test_dispatcher(a.home)), "the other version 99") != NULL,
                     _i == WITH_THE_KEY);
    zmq_socket_monitor(caller, NULL, 0);
    zmq_close(events);
    zmq_close(caller);
    zmq_ctx_term(context);
}

TEST(a_restored_store_is_refused_by_name_until_it_is_reidentified)
{
    host_t a, b;
    start_pair(&a, &b);
    assert_contains(process_errors(assert_exit(start_on(b, "zjms-admin peer reidentify"), 1)), "needs no new identity");
    on(b, "zjms-recv --durable d --subscribe-only topic:t && zjms-send topic:t published");
    on(b, "zjms-admin queue create q && zjms-send queue:q saved && zjms-admin store backup backup");
    on(a, "zjms-send queue:q forgotten");
    WAIT_UNTIL(strstr(on(a, "zjms-admin status --json"), "\"forwarding\":0"));
    test_dispatcher_stop(b.home);
    test_dispatcher_stop(a.home);
    on(b, "rm -r $ZJMS_HOME/store && zjms-admin store restore backup");
    test_dispatcher_start(a.home);
    test_dispatcher_start(b.home);
    await_problem(a, "the store of host b is older");
    await_problem(b, "run zjms-admin peer reidentify");

    on(b, "zjms-admin peer reidentify");
    await_links(a, 1);
    on(a, "zjms-admin peer retire b");
    assert_contains(process_errors(assert_exit(start_on(a, "zjms-admin peer retire b"), 2)), "retired already");
    ck_assert_str_eq(on(a, "zjms-recv --count 1 queue:q"), "saved\n");
    ck_assert_str_eq(on(b, "zjms-recv --durable d --count 1 topic:t"), "published\n");
    test_dispatcher_crash(b.home);
    await_links(b, 1);
    ck_assert_int_eq(count_of(peers_of(a), "\n"), 1);
}

TEST(a_clone_is_refused_and_its_original_keeps_its_place)
{
    host_t a, b;
    start_pair(&a, &b);
    on(b, "zjms-recv --durable d --subscribe-only topic:t");
    test_dispatcher_stop(b.home);
    host_t clone = new_host("twin", a.address, "");
    on(clone, test_format("cp -a %s/store $ZJMS_HOME", quoted(test_home_path(b.home))));
    test_dispatcher_start(b.home);
    await_links(b, 1);
    test_dispatcher_start(clone.home);
    await_problem(clone, "the store of host twin has a different history");
    await_links(a, 1);

    on(clone, "zjms-admin peer reidentify");
    await_links(a, 2);
    await_links(b, 2);
    on(a, "zjms-send topic:t published");
    ck_assert_str_eq(on(b, "zjms-recv --durable d --count 1 topic:t"), "published\n");
    WAIT_UNTIL(strstr(on(clone, "zjms-admin subscription list --json"), "\"owner\":\"b\""));
    WAIT_UNTIL(strstr(peers_of(a), b.address));
}

TEST(a_host_that_is_alone_keeps_its_subscriptions_under_a_new_identity)
{
    host_t alone = {test_home_new(NULL), "", ""};
    test_dispatcher_start(alone.home);
    on(alone, "zjms-recv --durable d --subscribe-only topic:t && zjms-send topic:t kept");

    on(alone, "zjms-admin peer reidentify");

    ck_assert_str_eq(on(alone, "zjms-recv --durable d --count 1 topic:t"), "kept\n");
}

TEST_EACH(a_live_host_hands_over_its_queues_and_subscriptions_before_it_is_retired, 2)
{
    host_t a, b;
    start_pair(&a, &b);
    on(b, "seq 1000 | zjms-send queue:q && zjms-recv --durable d --subscribe-only topic:t");
    on(b, "seq 500 | zjms-send topic:t");
    assert_exit(start_on(a, "zjms-admin peer retire nobody"), 2);
    process_t *publisher = start_on(a, "seq 1001 9000 | zjms-send topic:t");

    process_t *retirement = start_on(_i ? a : b, "zjms-admin peer retire b");
    if (_i) {
        WAIT_UNTIL(!strstr(on(b, "zjms-admin status --json"), "\"membership\":\"member\""));
        test_dispatcher_crash(b.home);
    }
    process_wait(retirement);
    WAIT_UNTIL(strcmp(peers_of(a), "") == 0);
    await_problem(b, "was retired");
    assert_exit(publisher, 0);
    test_dispatcher_kill(b.home);
    test_dispatcher_crash(a.home);

    ck_assert_str_eq(on(a, "zjms-recv --drain queue:q"), output_of("seq 1000"));
    on(a, test_format("zjms-recv --durable d --count 8500 topic:t > %s", test_path("all")));
    output_of("{ awk '$1 <= 500' all; awk '$1 > 500' all; } > sorted && { seq 500; seq 1001 9000; } | cmp - sorted");
    ck_assert_str_eq(on(a, "zjms-recv --durable d --drain topic:t"), "");
}

TEST(what_awaited_a_dead_host_goes_to_the_one_that_retires_it)
{
    host_t a, b;
    start_pair(&a, &b);
    on(b, "zjms-admin queue create q && zjms-recv --durable d --subscribe-only topic:t");
    const char *listing = "find $ZJMS_HOME/registry -path '*/subscriptions/[!.]*'";
    WAIT_UNTIL(strcmp(on(a, listing), "") != 0);
    test_dispatcher_kill(b.home);
    await_links(a, 0);
    on(a, "zjms-send queue:q waiting && zjms-send topic:t before && zjms-admin peer retire b");
    ck_assert_str_eq(on(a, "zjms-recv --count 1 queue:q"), "waiting\n");
    test_dispatcher_crash(a.home);
    on(a, "zjms-send topic:t after");
    ck_assert_str_eq(on(a, "zjms-recv --durable d --count 2 topic:t"), "before\nafter\n");

    test_dispatcher_start(b.home);
    await_problem(b, "host b was retired");
}

TEST(peers_that_were_never_reached_have_a_series_each)
{
    const char *one = reserve_address(), *other = reserve_address();
    host_t a = start_host("a", test_format("%s, %s, %s", one, other, one), "");
    ck_assert_int_eq(count_of(on(a, "zjms-admin metrics"), "\nzjms_peer_reachable{"), 2);
    ck_assert_str_eq(on(a, "zjms-admin metrics | sed '/^#/d; s/ [^ ]*$//' | sort | uniq -d"), "");
}

/* Runs only inside the network namespace that the test below makes, whose one link leads nowhere else. */
CHILD(hosts_with_beacons)
{
    output_of("ip link set lo up && ip link add near type veth peer name far && ip link set far up && "
              "ip address add 10.9.9.1/24 broadcast + dev near && ip link set near up");
    host_t a = start_host("a", "", "beacon = near\nlisten = tcp://0.0.0.0:7001");
    host_t stranger = start_host("x", "", "beacon = near\ngroup = other");
    host_t b = start_host("b", "", "beacon = near");
    await_links(a, 1);
    await_links(b, 1);
    WAIT_UNTIL(strstr(peers_of(b), "tcp://10.9.9.1:7001"));
    ck_assert_str_eq(peers_of(stranger), "");
}

TEST(hosts_with_beacons_find_each_other_and_no_other_group)
{
    if (process_wait(process_run("unshare -rn ip link add near type veth peer name far")) != 0)
        test_skip("this user cannot make a network namespace with a veth pair");
    assert_exit(process_run("unshare -rn bash -c %s", quoted(child_command(hosts_with_beacons, ""))), 0);
}

TEST(a_beacon_on_an_interface_that_does_not_exist_is_an_error)
{
    host_t a = new_host("a", "", "beacon = no-such-if0");
    assert_contains(process_errors(assert_exit(start_on(a, "zjms-dispatcher"), 2)), "no interface called no-such-if0");
}
