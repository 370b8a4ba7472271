/* Lambdas as listeners and callbacks: how long they live, and where their exceptions go. */
#include "support.hpp"

namespace
{

/* Keeps its promise when the lambda that holds it is freed. */
auto told_when_freed(std::promise<void> &freed)
{
    const auto tell = [](std::promise<void> *promise) { std::promise<void>(std::move(*promise)).set_value(); };
    return std::unique_ptr<std::promise<void>, decltype(tell)>(&freed, tell);
}

bool is_ready(const std::future<void> &future)
{
    return future.wait_for(0s) == std::future_status::ready;
}

} // namespace

TEST(a_listener_that_throws_gets_its_message_again)
{
    test_home_start("redelivery_delay = 0\n");
    const zjms::Context jms;
    std::promise<int> handled;
    std::vector<std::exception_ptr> thrown;
    jms.send("queue:q", "tin");
    zjms::Consumer consumer = jms.consumer("queue:q");
    consumer.set_listener(
        [&](zjms::Message &message) {
            if (message.delivery_count() == 1)
                throw 42;
            if (message.delivery_count() == 2)
                message.bytes();
            handled.set_value(message.delivery_count());
        },
        [&](const std::exception_ptr &exception) {
            thrown.push_back(exception);
            throw std::logic_error("this goes nowhere");
        });
    ck_assert_int_eq(await(handled.get_future()), 3);
    ck_assert(thrown.size() == 2);
    assert_throws(ZJMS_EFORMAT, std::rethrow_exception(thrown[1]));
}

TEST(a_listener_keeps_a_message_by_moving_from_it)
{
    test_home_start(nullptr);
    const zjms::Context jms(ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    jms.send("queue:q", "tin");
    zjms::Consumer consumer = jms.consumer("queue:q");
    std::promise<zjms::Message> promise;
    auto future = promise.get_future();
    consumer.set_listener(
        [kept = std::move(promise)](zjms::Message &message) mutable { kept.set_value(std::move(message)); });
    const zjms::Message message = await(std::move(future));
    consumer.set_listener(nullptr);
    ck_assert(!consumer.has_listener() && message.text() == "tin");
    message.acknowledge();
    jms.session().flush();
    ck_assert(consumer.drained());
}

TEST_EACH(a_listener_outlives_its_own_removal_until_it_returns, 3)
{
    const zjms::Context jms;
    zjms::Consumer consumer = jms.consumer("topic:t");
    std::promise<void> freed;
    std::future<void> was_freed = freed.get_future();
    std::promise<bool> was_alive;
    consumer.set_listener([&, _i, token = told_when_freed(freed)](zjms::Message &) {
        if (_i == 0)
            consumer.set_listener(nullptr);
        else if (_i == 1)
            consumer.set_listener([](zjms::Message &) {});
        else
            consumer = {};
        was_alive.set_value(!is_ready(was_freed));
    });
    zjms::Context().send("topic:t", "tin");
    ck_assert(await(was_alive.get_future()));
    await(std::move(was_freed));
    jms.close();
}

TEST(a_listener_follows_its_consumer_through_a_move_and_is_freed_with_it)
{
    const zjms::Context jms;
    std::promise<void> freed, called;
    const std::future<void> was_freed = freed.get_future();
    std::vector<zjms::Consumer> consumers;
    consumers.push_back(jms.consumer("topic:t"));
    consumers[0].set_listener([&, token = told_when_freed(freed)](zjms::Message &) { called.set_value(); });
    consumers.resize(100);
    zjms::Context().send("topic:t", "tin");
    await(called.get_future());
    ck_assert(!is_ready(was_freed));
    consumers.clear();
    ck_assert(is_ready(was_freed));
}

TEST(a_callback_that_is_refused_is_freed_and_never_called)
{
    const zjms::Context jms;
    const zjms::Producer producer = jms.producer("topic:t");
    zjms::Consumer consumer = jms.consumer("topic:t");
    jms.close();
    const auto token = std::make_shared<int>();
    assert_throws(ZJMS_ECLOSED, consumer.set_listener([token](zjms::Message &) { ck_abort(); }));
    assert_throws(ZJMS_ECLOSED, producer.send_async(zjms::empty_message(), [token](auto &&...) { ck_abort(); }));
    assert_throws(ZJMS_ECLOSED, jms.session().acknowledge_async([token](const zjms::Error *) { ck_abort(); }));
    ck_assert(token.use_count() == 1);
}

TEST(asynchronous_work_calls_back_once_each_even_if_callbacks_throw)
{
    test_home_start(nullptr);
    const zjms::Context jms(ZJMS_INDIVIDUAL_ACKNOWLEDGE);
    const auto heard = std::make_shared<std::string>();
    const auto done = [heard](const zjms::Error *error) {
        *heard += error ? error->what() : "ok ";
        throw std::logic_error("this goes nowhere");
    };
    const auto sent = [heard, done](zjms::Message &message, const zjms::Error *error) {
        *heard += message.text();
        done(error);
    };
    const long holders = heard.use_count();
    const zjms::Producer producer = jms.producer("queue:q");
    producer.send_async(zjms::text_message("1"), sent);
    producer.send_async(zjms::text_message("2"), {}, sent);
    jms.session().flush();
    ck_assert(producer.try_send_async(zjms::text_message("3"), {}, sent));
    next(jms.consumer("queue:q")).acknowledge_async(done);
    jms.session().flush();

    const zjms::Context transacted = jms.derive(ZJMS_SESSION_TRANSACTED);
    transacted.send("queue:q", "4");
    transacted.session().commit_async(done);
    transacted.session().flush();
    ck_assert_str_eq(heard->c_str(), "1ok 2ok 3ok ok ok ");
    ck_assert(heard.use_count() == holders);
}

TEST(a_send_callback_hears_of_failure)
{
    test_home_t *home = test_home_start(nullptr);
    const zjms::Context jms(zjms::Factory::with({{"close_timeout", "50ms"}}));
    const zjms::Producer producer = jms.producer("queue:q");
    std::promise<zjms_err_t> outcome;
    process_pause(test_dispatcher(home));
    producer.send_async(zjms::text_message("tin"), [&](zjms::Message &, const zjms::Error *error) {
        outcome.set_value(error ? error->code() : ZJMS_OK);
    });
    assert_throws(ZJMS_EINDOUBT, jms.close());
    ck_assert(await(outcome.get_future()) == ZJMS_EINDOUBT);
    process_resume(test_dispatcher(home));
}

TEST(an_exception_listener_lives_as_long_as_any_context_of_its_connection)
{
    test_home_t *home = test_home_start(nullptr);
    std::promise<void> freed;
    const std::future<void> was_freed = freed.get_future();
    std::promise<zjms_err_t> heard;
    {
        std::optional<zjms::Context> parent(zjms::Factory::with({{"connect_timeout", "1s"}}));
        parent->connection().set_exception_listener([&, token = told_when_freed(freed)](const zjms::Error &error) {
            heard.set_value(error.code());
            throw std::logic_error("this goes nowhere");
        });
        const zjms::Context derived = parent->derive();
        parent.reset();
        /* The short timeout also applies to the first contact with the dispatcher. */
        zjms::Consumer consumer;
        while (code_of([&] { consumer = derived.consumer("queue:q"); }) == ZJMS_ENODISPATCHER)
            continue;
        ck_assert(consumer);
        test_dispatcher_kill(home);
        ck_assert(await(heard.get_future()) == ZJMS_ENODISPATCHER);
        ck_assert(derived.connection().has_exception_listener() && !is_ready(was_freed));
    }
    ck_assert(was_freed.wait_for(patience) == std::future_status::ready);
}
