/* The indirect ways in which a user might reach what it has no right to. */
#include <zjms.h>

#include "support/jms.h"
#include "support/users.h"

#define TEXT "[1, 'x']"
#define SUBSCRIBE(link, number, topic, name) \
    wire_ask(link, VERB_CONSUME, "%d, 3, '%s', null, ['%s', 2, false]", number, topic, name)
#define CONSUME(link, number, mode, queue) wire_ask(link, VERB_CONSUME, "%d, %d, '%s', null, null", number, mode, queue)
#define XA(link, step) wire_ask(link, VERB_XA, "%d, [1, 'bin:01', 'bin:02'], 7, [], 0, 0", step)

static const char *admin_as(wire_link_t *link, const char *request)
{
    assert_ok(wire_ask(link, VERB_ADMIN, "%s", request));
    return wire_text(link->results);
}

TEST(a_wildcard_needs_a_grant_that_covers_all_that_it_could_match)
{
    static const struct {
        const char *topic;
        bool is_allowed;
    } cases[] = {{"a.*", true},    {"a.x", true},  {"a.>", false},  {"*.x", false},  {">", false},
                 {"a.*.x", false}, {"b.>", true},  {"b.*.c", true}, {"b", false},    {"b.x.>", true},
                 {"*", false},     {"c.*", false}, {"c.d", true},   {"bb.x", false}, {"a", false}};
    wire_link_t *link = server_new_user(server_start(NULL), "u",
                                        "receive topic:a.*, receive topic:b.>, receive topic:c.d, receive queue:>");
    for (int i = 0; i < (int)COUNT_OF(cases); i++) {
        zjms_err_t err = SUBSCRIBE(link, i, test_format("topic:%s", cases[i].topic), test_format("s%d", i));
        ck_assert_msg(err == (cases[i].is_allowed ? ZJMS_OK : ZJMS_ESECURITY), "%s gave %d", cases[i].topic, err);
    }
}

TEST(a_wildcard_grant_on_queues_does_not_open_the_dead_letters_of_a_topic_or_of_another_queue)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "receive queue:>");
    assert_err(CONSUME(link, 1, 3, "queue:DLQ.secret"), ZJMS_ESECURITY);
    server_change_grants(server, "user.grant", "u", "receive topic:secret");
    assert_ok(CONSUME(link, 1, 3, "queue:DLQ.secret"));
    link = server_new_user(server, "v", "receive queue:*.orders, receive queue:DLQ.mine");
    assert_err(wire_ask(link, VERB_BROWSE, "'queue:DLQ.orders', null, null"), ZJMS_ESECURITY);
    assert_ok(CONSUME(link, 1, 3, "queue:DLQ.mine"));
}

static zjms_err_t reject(wire_link_t *link, const json_t *batch, const char *source)
{
    return wire_ask(link, VERB_SETTLE, "[1, 0], 3, 0, 'bad', null, %s, '%s', null, null", wire_text(batch), source);
}

TEST(only_the_message_that_was_delivered_can_be_rejected_and_only_to_its_own_dead_letter_queue)
{
    server_t *server = server_start(NULL);
    assert_ok(wire_send(server_new_user(server, "boss", "send queue:in"), "queue:in", TEXT));
    wire_link_t *link = server_new_user(server, "u", "receive queue:in");
    assert_ok(CONSUME(link, 1, CONSUME_INDIVIDUAL, "queue:in"));
    const char *log = wire_text(json_array_get(link->results, 0));
    json_t *batch = wire_pull(link, 1);
    wire_tell(link, VERB_REPORT, 0, test_format("1, %s, 1, 0, false, false, []", log));

    const struct {
        size_t field;
        json_t *value;
    } forgeries[] = {{0, json_string("queue:other")},
                     {2, json_integer(9)},
                     {12, json_string("bin:9201a179")},
                     {13, json_string("root")}};
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        json_t *forged = json_deep_copy(batch);
        ck_assert_int_eq(json_array_set_new(forged, forgeries[i].field, forgeries[i].value), 0);
        assert_err(reject(link, forged, "queue:in"), ZJMS_ESECURITY);
        json_decref(forged);
    }
    assert_err(reject(link, batch, "queue:payments"), ZJMS_ESECURITY);
    assert_ok(reject(link, batch, "queue:in"));
    assert_ok(CONSUME(server->admin, 1, 3, "queue:DLQ.in"));
    ck_assert_str_eq(wire_text(json_array_get(wire_pull(server->admin, 1), 13)), "\"boss\"");
}

TEST(a_requeue_or_a_move_cannot_put_messages_where_the_user_may_not)
{
    wire_link_t *link = server_new_user(
        server_start(NULL), "u", "manage queue:DLQ.>, send queue:DLQ.>, manage queue:a, send queue:a, receive queue:a");
    assert_err(wire_ask(link, VERB_ADMIN, "'queue.requeue', {'name': 'DLQ.payments'}"), ZJMS_ESECURITY);
    const char *misrouted = "[1, 'x', {'JMS_zjms_subscription_id': 'subscription:0123'}]";
    assert_err(wire_send(link, "queue:DLQ.a", misrouted), ZJMS_ESECURITY);
    assert_ok(wire_send(link, "queue:a", misrouted));
    assert_err(wire_ask(link, VERB_ADMIN, "'queue.move', {'from': 'a', 'to': 'DLQ.a'}"), ZJMS_ESECURITY);
    assert_err(wire_ask(link, VERB_ADMIN, "'queue.purge', {'name': 'a', ' name': 'payments'}"), ZJMS_EPROTOCOL);
}

TEST(a_reply_to_must_be_a_destination_that_the_requester_may_use)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "send queue:requests, receive queue:replies");
    assert_err(wire_send(link, "queue:requests", "[1, 'x', null, {'3': 'queue:payments'}]"), ZJMS_ESECURITY);
    assert_ok(wire_send(link, "queue:requests", "[1, 'x', null, {'3': 'queue:replies'}]"));
    /* Nor does receiving a reply-to give the responder a right. */
    assert_err(wire_send(server_new_user(server, "v", "receive queue:requests"), "queue:replies", TEXT),
               ZJMS_ESECURITY);
}

TEST(a_reply_to_a_temporary_queue_needs_no_grant_and_only_its_connection_can_read_it)
{
    server_t *server = server_start(NULL);
    wire_link_t *asker = server_new_user(server, "asker", "send queue:requests");
    wire_link_t *responder = server_new_user(server, "responder", "receive queue:>, manage queue:>");
    const char *temporary = wire_temporary(server, asker, 1);
    assert_ok(wire_ask(asker, VERB_CREATE, "'%s'", temporary));
    assert_ok(wire_send(asker, "queue:requests", test_format("[1, 'x', null, {'3': '%s'}]", temporary)));
    assert_ok(wire_send(responder, temporary, TEXT));

    assert_err(wire_send(server_new_user(server, "new", ""), temporary, TEXT), ZJMS_ESECURITY);
    assert_err(CONSUME(responder, 1, 3, temporary), ZJMS_EDESTINATION);
    assert_err(wire_ask(responder, VERB_BROWSE, "'%s', null, null", temporary), ZJMS_EDESTINATION);
    assert_err(wire_ask(responder, VERB_DELETE, "'%s'", temporary), ZJMS_EDESTINATION);
    assert_err(wire_ask(responder, VERB_ADMIN, "'queue.purge', {'name': '%s'}", temporary), ZJMS_ESECURITY);
    ck_assert(!strstr(admin_as(responder, "'queue.list', {}"), "$tmp"));
    assert_ok(CONSUME(asker, 1, 3, temporary));
    ck_assert_str_eq(wire_text(json_array_get(wire_pull(asker, 1), 13)), "\"responder\"");
}

TEST(listings_leave_out_what_the_user_has_no_right_on)
{
    server_t *server = server_start(NULL);
    wire_link_t *other = server_new_user(server, "other", "send queue:>, receive topic:>");
    wire_link_t *link = server_new_user(server, "u", "receive queue:mine, receive topic:news");
    assert_ok(wire_send(other, "queue:secret", TEXT));
    assert_ok(wire_send(other, "queue:mine", TEXT));
    assert_ok(SUBSCRIBE(other, 1, "topic:news", "secret"));
    assert_ok(SUBSCRIBE(link, 1, "topic:news", "mine"));
    server_admin(server, "bind", "'name': 'jms/secret', 'destination': 'queue:secret'");
    server_admin(server, "bind", "'name': 'jms/mine', 'destination': 'queue:mine'");
    assert_ok(wire_ask(link, VERB_RECORDS, "4, null"));
    ck_assert_uint_eq(json_array_size(json_array_get(link->results, 0)), 1);
    const char *listings[] = {admin_as(link, "'queue.list', {}"), admin_as(link, "'subscription.list', {}")};
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        assert_contains(listings[i], "mine");
        ck_assert_msg(!strstr(listings[i], "secret"), "%s", listings[i]);
    }

    /* Nor can another request with the same number use up the filter. */
    buffer_t frame = {0};
    wire_pack(&frame, VERB_SYNC, 99, "");
    wire_pack(&frame, VERB_ADMIN, 99, "'queue.list', {}");
    wire_send_frame(link, buffer_slice(&frame), false);
    buffer_free(&frame);
    for (int i = 0; i < 2; i++) {
        assert_ok(wire_await_reply(link, 99));
        ck_assert(!strstr(wire_text(link->results), "secret"));
    }
}

TEST(another_users_subscription_cannot_be_read_replaced_or_deleted_even_after_a_restart)
{
    server_t *server = server_start(NULL);
    wire_link_t *owner = server_new_user(server, "owner", "receive topic:>");
    assert_ok(SUBSCRIBE(owner, 1, "topic:t", "s"));
    assert_ok(wire_ask(owner, VERB_CANCEL, "1"));
    assert_ok(wire_send(server->admin, "topic:t", TEXT));
    server_add_user(server, "u", "receive topic:>");
    test_dispatcher_crash(server->home);
    server_reopen(server);

    wire_link_t *link = server_connect(server, "u");
    assert_err(SUBSCRIBE(link, 1, "topic:t", "s"), ZJMS_ESECURITY);
    assert_err(SUBSCRIBE(link, 2, "topic:other", "s"), ZJMS_ESECURITY);
    assert_err(wire_ask(link, VERB_CONSUME, "3, 3, 'topic:t', null, ['s', 2, false, 2, 0, 'owner']"), ZJMS_ESECURITY);
    assert_err(wire_ask(link, VERB_UNSUBSCRIBE, "'s'"), ZJMS_ESECURITY);
    server_change_grants(server, "user.grant", "u", "manage topic:t");
    assert_ok(SUBSCRIBE(link, 4, "topic:t", "s"));
    wire_pull(link, 4);
    server_change_grants(server, "user.revoke", "u", "manage topic:t");
    ck_assert_int_eq(json_integer_value(json_array_get(wire_await(link, VERB_ENDED), 1)), ZJMS_ESECURITY);
    assert_ok(SUBSCRIBE(server_connect(server, "owner"), 1, "topic:t", "s"));
}

TEST(the_client_id_of_another_users_subscription_cannot_be_taken)
{
    server_t *server = server_start(NULL);
    server_add_user(server, "owner", "receive topic:t");
    server_add_user(server, "u", "receive topic:t");
    wire_link_t *owner = server_log_in(server, "owner"), *link = server_log_in(server, "u");
    assert_ok(wire_hello(owner, "billing"));
    assert_ok(wire_ask(owner, VERB_CONSUME, "1, 3, 'topic:t', null, ['s', 0, false]"));
    assert_ok(wire_ask(owner, VERB_BYE, " "));
    assert_err(wire_hello(link, "billing"), ZJMS_ESECURITY);
    assert_ok(wire_hello(link, "another"));
}

TEST(a_connection_id_cannot_be_taken_over_or_put_on_messages_without_its_secret)
{
    server_t *server = server_start(NULL);
    wire_link_t *victim = server_new_user(server, "u", "send queue:q"), *link = server_log_in(server, "u");
    uid128_t own = link->id;
    link->id = victim->id;
    assert_err(wire_hello(link, NULL), ZJMS_ESECURITY);
    link->id = own;
    assert_ok(wire_hello(link, NULL));
    assert_err(wire_ask(link, VERB_SEND, "0, 0, %s", wire_batch(victim, "queue:q", TEXT)), ZJMS_ESECURITY);
    assert_ok(wire_send(victim, "queue:q", TEXT));
}

TEST(another_users_transaction_and_xa_branch_are_out_of_reach_even_after_a_restart)
{
    server_t *server = server_start(NULL);
    wire_link_t *owner = server_new_user(server, "owner", "send queue:q");
    wire_link_t *link = server_new_user(server, "own", "send queue:q");
    assert_ok(wire_ask(owner, VERB_NAME, "1"));
    const char *id = wire_text(json_array_get(owner->results, 0));
    assert_ok(wire_ask(owner, VERB_OUTCOME, "%s", id));
    assert_err(wire_ask(link, VERB_OUTCOME, "%s", id), ZJMS_ESECURITY);

    assert_ok(XA(owner, XA_STEP_START));
    assert_err(XA(link, XA_STEP_JOIN), ZJMS_ESECURITY);
    assert_ok(wire_ask(owner, VERB_SEND, "0, 7, %s", wire_batch(owner, "queue:q", TEXT)));
    assert_ok(XA(owner, XA_STEP_END));
    assert_ok(XA(owner, XA_STEP_PREPARE));
    test_dispatcher_crash(server->home);
    link = server_connect(server, "own");
    for (int step = XA_STEP_START; step < XA_STEP_RECOVER; step++)
        assert_err(XA(link, step), ZJMS_ESECURITY);
    assert_ok(XA(link, XA_STEP_RECOVER));
    ck_assert_str_eq(wire_text(link->results), "[[]]");
    assert_ok(XA(server_connect(server, "owner"), XA_STEP_COMMIT));
}

TEST(a_new_user_with_a_removed_users_name_gets_none_of_its_subscriptions_and_branches)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "send queue:q, receive topic:t");
    assert_ok(SUBSCRIBE(link, 1, "topic:t", "kept"));
    assert_ok(XA(link, XA_STEP_START));
    assert_ok(wire_ask(link, VERB_SEND, "0, 7, %s", wire_batch(link, "queue:q", TEXT)));
    assert_ok(XA(link, XA_STEP_END));
    assert_ok(XA(link, XA_STEP_PREPARE));
    server_admin(server, "user.remove", "'name': 'u'");

    link = server_new_user(server, "u", "send queue:q, receive topic:t");
    assert_err(SUBSCRIBE(link, 1, "topic:t", "kept"), ZJMS_ESECURITY);
    assert_err(wire_ask(link, VERB_UNSUBSCRIBE, "'kept'"), ZJMS_ESECURITY);
    assert_err(XA(link, XA_STEP_COMMIT), ZJMS_ESECURITY);
    ck_assert_str_eq(admin_as(link, "'subscription.list', {}"), "[[]]");
    assert_contains(server_admin(server, "subscription.list", " "), "\"user\":\"u\"");
    assert_contains(server_admin(server, "xa.list", " "), "\"user\":\"u\"");
}

TEST(only_an_administrator_learns_the_path_of_a_factorys_file)
{
    server_t *server = server_start(NULL);
    test_write_file("private.conf", "client_id = billing\n");
    output_of("zjms-admin factory create jms/Billing private.conf");
    wire_link_t *link = server_new_user(server, "u", "send queue:q");
    assert_ok(wire_ask(link, VERB_RECORDS, "4, null"));
    assert_contains(wire_text(link->results), "billing");
    ck_assert(!strstr(wire_text(link->results), "private.conf"));
    server_change_grants(server, "user.grant", "u", "manage system");
    assert_ok(wire_ask(link, VERB_RECORDS, "4, null"));
    assert_contains(wire_text(link->results), "private.conf");
}

TEST(a_refused_send_fails_its_whole_transaction)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "u", "send queue:q");
    wire_tell(link, VERB_SEND, 0, test_format("0, 1, %s", wire_batch(link, "queue:q", TEXT)));
    wire_tell(link, VERB_SEND, 0, test_format("0, 1, %s", wire_batch(link, "queue:other", TEXT)));
    ck_assert_int_ne(wire_ask(link, VERB_COMMIT, "0, 1, []"), ZJMS_OK);
    assert_contains(zjms_error_detail(), "may not send to queue:other");
    assert_contains(server_admin(server, "queue.list", " "), "\"depth\":0");
}

static const char *user_of(zjms_message_t *message)
{
    return zjms_message_has_property(message, "JMSXUserID") ? string_property(message, "JMSXUserID") : "nobody";
}

TEST(jmsxuserid_names_the_sender_whatever_it_claims_and_is_not_forwarded)
{
    server_t *server = server_start(NULL);
    wire_link_t *link = server_new_user(server, "mallory", "send queue:q");
    const char *batch = wire_batch(link, "queue:q", "[1, 'a', {'n': 1, 'JMSXUserID': 'root', ' JMSXUserID': 'root'}]");
    assert_ok(wire_ask(link, VERB_SEND, "0, 0, %.*s, 'root']", (int)strlen(batch) - 1, batch));
    assert_ok(wire_send(server->admin, "queue:q", "[1, 'b', {'JMSXUserID': 'root'}]"));
    /* A transaction that is prepared goes through the store another way. */
    assert_ok(XA(link, XA_STEP_START));
    assert_ok(wire_ask(link, VERB_SEND, "0, 7, %s", wire_batch(link, "queue:q", "[1, 'c']")));
    assert_ok(XA(link, XA_STEP_END));
    assert_ok(XA(link, XA_STEP_PREPARE));
    assert_ok(XA(link, XA_STEP_COMMIT));
    test_dispatcher_crash(server->home);

    zjms_factory_t *factory;
    zjms_connection_t *connection;
    zjms_destination_t *queue;
    assert_ok(zjms_factory_new(NULL, &factory));
    assert_ok(zjms_connection_new(factory, &connection));
    assert_ok(zjms_connection_start(connection));
    assert_ok(zjms_destination_new("queue:q", &queue));
    OWN(factory);
    OWN(connection);
    OWN(queue);
    zjms_session_t *session = open_session(connection, ZJMS_AUTO_ACKNOWLEDGE);
    expect_nothing(open_consumer(session, queue, "JMSXUserID = 'root'"));
    zjms_consumer_t *consumer = open_consumer(session, queue, "JMSXUserID = 'mallory'");
    zjms_message_t *message = expect_words(consumer, "a");
    ck_assert_str_eq(user_of(message), "mallory");
    ck_assert_uint_eq(zjms_message_property_count(message), 3);
    ck_assert_str_eq(user_of(expect_words(consumer, "c")), "mallory");
    assert_ok(zjms_producer_send(open_producer(session, queue), message));
    consumer = open_consumer(session, queue, "JMSXUserID IS NULL");
    ck_assert_str_eq(user_of(expect_words(consumer, "b")), "nobody");
    ck_assert_str_eq(user_of(expect_words(consumer, "a")), "nobody");
}
