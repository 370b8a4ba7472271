/* Sending, receiving, transactions and names in C++. */
#include "support.hpp"

TEST(a_topic_needs_no_dispatcher_and_a_passed_deadline_does_not_wait)
{
    const zjms::Context jms;
    const zjms::Consumer consumer = jms.consumer("topic:orders", "qty > 1");
    ck_assert(!consumer.receive(-1ms) && !consumer.receive(1us) && !consumer.try_receive() && !consumer.wait(0s));
    jms.send("topic:orders", "lead", {{"qty", 1}});
    jms.send(consumer.destination(), "tin", {{"qty", 2}});
    jms.send("topic:orders", std::vector<unsigned char>{0, 255}, {{"qty", 3}});
    ck_assert(consumer.wait() && consumer.receive().text() == "tin");
    ck_assert(consumer.receive_body(ZJMS_BODY_BYTES, patience)->bytes() == zjms::Bytes("\0\xff", 2));
    ck_assert(consumer.selector() == "qty > 1" && !consumer.no_local() && consumer.missed() == 0 && consumer.fd() > 2);
    ck_assert(jms.consumer("topic:orders", {}, true).no_local());
}

TEST(handles_may_outlive_what_made_them)
{
    const zjms::Consumer consumer = zjms::Connection().session().consumer("topic:t");
    assert_throws(ZJMS_ECLOSED, consumer.receive());
}

TEST(a_loop_over_a_consumer_ends_when_it_is_closed_or_woken)
{
    const zjms::Context jms;
    const zjms::Consumer consumer = jms.consumer("topic:t");
    jms.send("topic:t", "one");
    jms.send("topic:t", "two");
    std::vector<zjms::Message> kept;
    for (zjms::Message &message : consumer) {
        kept.push_back(std::move(message));
        if (kept.size() == 2)
            consumer.wake();
    }
    ck_assert(kept.size() == 2 && kept[0].text() == "one" && kept[1].text() == "two");

    auto loop = std::async(std::launch::async, [&] { return std::distance(consumer.begin(), consumer.end()); });
    consumer.close();
    ck_assert(await(std::move(loop)) == 0);
}

TEST(a_producers_settings_and_a_sends_options_reach_the_message)
{
    test_home_start(nullptr);
    const zjms::Context jms;
    const zjms::Producer producer = jms.producer();
    ck_assert(!producer.destination() && producer.time_to_live() == zjms::forever);
    producer.set_priority(2);
    producer.set_time_to_live(1h);
    producer.set_send_timeout(zjms::forever);
    producer.set_property("qty", 2);
    producer.set_type("order");
    ck_assert(producer.priority() == 2 && producer.time_to_live() == 1h && producer.send_timeout() == zjms::forever);
    ck_assert(producer.overrides().type() == "order");

    zjms::Message sent = zjms::text_message("plain");
    producer.send_to("queue:q", sent);
    zjms::SendOptions options;
    options.destination = "queue:q";
    ck_assert(!producer.try_send(zjms::text_message("would wait for the disk"), options));
    options.priority = 9;
    options.time_to_live = zjms::forever;
    producer.send(zjms::text_message("urgent"), options);

    const zjms::Browser browser = jms.browser("queue:q");
    for (int scan = 0; scan < 2; scan++)
        ck_assert(std::distance(browser.begin(), browser.end()) == 2);

    const zjms::Consumer consumer = jms.consumer("queue:q");
    const zjms::Message urgent = next(consumer);
    ck_assert(urgent.priority() == 9 && !urgent.expiration() && urgent.remaining_time_to_live() == zjms::forever);
    const zjms::Message plain = next(consumer);
    ck_assert(plain.id() == sent.id() && plain.priority() == 2 && plain.expiration() == plain.timestamp() + 1h);
    ck_assert(plain.property<int>("qty") == 2 && plain.type() == "order");
}

TEST(a_transaction_rolls_back_when_an_exception_leaves_its_scope)
{
    test_home_start("redelivery_delay = 0\n");
    const zjms::Context jms(ZJMS_SESSION_TRANSACTED);
    assert_throws(ZJMS_EDESTINATION, {
        const auto transaction = jms.transaction();
        jms.send("queue:q", "dropped");
        jms.send("queue:", "fails");
    });
    auto transaction = jms.transaction();
    jms.send("queue:q", "kept");
    const std::string id = jms.session().transaction_id();
    transaction.commit();
    ck_assert(jms.connection().transaction_outcome(id) == ZJMS_OUTCOME_COMMITTED);
    ck_assert(next(jms.consumer("queue:q")).text() == "kept");
    assert_throws(ZJMS_ESTATE, transaction.commit());
    assert_throws(ZJMS_ESTATE, const auto refused = zjms::Context().transaction());
}

TEST(messages_are_settled_one_by_one)
{
    test_home_start(nullptr);
    const zjms::Context jms(ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    const zjms::Consumer consumer = jms.consumer("queue:q");
    for (const char *text : {"good", "again", "bad"})
        jms.send("queue:q", text);
    const zjms::Message good = next(consumer), again = next(consumer), bad = next(consumer);
    bad.reject("rust");
    again.release(0s);
    good.acknowledge();
    const zjms::Message second = next(consumer);
    ck_assert(second.text() == "again" && second.redelivered() && second.delivery_count() == 2);
    jms.session().acknowledge_delivery(second.delivery_tag());
    jms.session().flush();
    ck_assert(consumer.drained());
    ck_assert(next(jms.consumer("queue:DLQ.q")).property<std::string>("JMS_zjms_reason") == "rejected: rust");
}

TEST(subscriptions_keep_what_they_select)
{
    test_home_start(nullptr);
    zjms::Factory factory = zjms::Factory::from_file();
    factory.set_client_id("me");
    const zjms::Context jms(factory);
    const zjms::Session &session = jms.session();
    ck_assert(jms.connection().client_id() == "me");
    jms.durable_consumer("topic:t", "alone", "qty = 2");
    jms.shared_durable_consumer("topic:t", "together", "qty = 2");
    const zjms::Consumer shared = jms.shared_consumer("topic:t", "brief", "qty = 2");
    jms.send("topic:t", "lead", {{"qty", 1}});
    jms.send("topic:t", "tin", {{"qty", 2}});
    ck_assert(next(shared).text() == "tin");
    ck_assert(session.shared_consumer("topic:t", "brief", "qty = 2").selector() == "qty = 2");
    ck_assert(next(session.durable_consumer("topic:t", "alone", "qty = 2")).text() == "tin");
    ck_assert(next(session.shared_durable_consumer("topic:t", "together", "qty = 2")).text() == "tin");
    session.unsubscribe("alone");
    assert_throws(ZJMS_EDESTINATION, session.unsubscribe("alone"));
}

TEST(a_requestor_gets_its_reply_and_leaves_its_context_open)
{
    const zjms::Context server;
    zjms::Consumer requests = server.consumer("topic:echo");
    requests.set_listener([&](zjms::Message &request) { server.send(request.reply_to(), request.text()); });
    const zjms::Context client;
    ck_assert(client.requestor("topic:echo").request("tin", patience)->text() == "tin");
    ck_assert(!client.requestor("topic:nobody").request("tin", 1ms));
}

TEST(requests_in_flight_give_futures_and_can_require_a_consumer)
{
    const zjms::Context jms;
    const zjms::Requestor echo = jms.requestor("topic:echo");
    ck_assert(!echo.request_async("unheard", 1ms).get());
    echo.set_require_consumer(true);
    assert_throws(ZJMS_ENOCONSUMER, echo.request("tin", patience));

    zjms::Consumer requests = jms.consumer("topic:echo");
    jms.session().check_consumer("topic:echo");
    auto first = echo.request_async("tin", patience), second = echo.request_async("zinc", patience);
    requests.receive(patience);
    zjms::Message request = *requests.receive(patience), reply = zjms::text_message(request.text());
    reply.set_correlation_id(request.id());
    jms.send(request.reply_to(), reply);
    ck_assert(second.get()->text() == "zinc");
    echo.close();
    assert_throws(ZJMS_ECLOSED, first.get());
}

TEST(a_prepared_branch_is_recovered_and_committed)
{
    test_home_start(nullptr);
    const zjms::Context jms = zjms::Context::xa();
    const zjms::XaResource xa = jms.session().xa();
    const zjms::Xid xid(7, zjms::Bytes("global"), zjms::Bytes("branch")), idle(7, zjms::Bytes("idle"));
    xa.start(xid);
    jms.send("queue:q", "tin");
    xa.end(xid);
    xa.start(idle);
    xa.end(idle);
    ck_assert(xa.prepare(xid) && !xa.prepare(idle));

    const std::vector<zjms::Xid> prepared = xa.recover();
    ck_assert(prepared.size() == 1 && prepared[0] == xid && prepared[0].branch().view() == "branch");
    xa.commit(prepared[0]);
    ck_assert(next(jms.consumer("queue:q")).text() == "tin");
}

TEST(names_come_from_code_and_from_the_group)
{
    const char *home = test_home_path(test_home_start(nullptr));
    const zjms::Factory factory = zjms::Factory::with({{"home", home}});
    const zjms::Directory names(factory, {}, {{"queue.jms/Orders", "orders"}});
    names.bind_destination("jms/Prices", "topic:prices");
    ck_assert(names.lookup_destination("jms/Orders") == zjms::Destination::queue("orders"));
    ck_assert(zjms::Context(factory).lookup("jms/Prices").text() == "topic:prices");
    ck_assert(names.lookup_factory("QueueConnectionFactory").domain() == ZJMS_DOMAIN_QUEUE);

    const std::vector<zjms::Binding> listed = names.list("jms/");
    ck_assert(listed.size() == 2 && listed[1].target == "topic:prices" && listed[1].source == ZJMS_BINDING_IN_GROUP);
    names.unbind("jms/Prices");
    assert_throws(ZJMS_ENOTFOUND, names.lookup_destination("jms/Prices"));
}
