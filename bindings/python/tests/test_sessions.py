import contextlib
import itertools
import select
import subprocess
import threading
from fractions import Fraction
from queue import SimpleQueue

import pytest
from support import (
    PATIENCE,
    QUEUE,
    TOPIC,
    bodies,
    both_destinations,
    fill_queue,
    frozen,
    in_thread,
    poll,
    queued,
    with_settings,
)

import zjms
from zjms.testing import TemporaryDispatcher


def test_a_selector_leaves_other_messages_in_the_queue(jms):
    with jms.consumer(QUEUE, selector="qty > 1") as orders:
        for qty in 1, 2:
            jms.send(QUEUE, str(qty), properties={"qty": qty})
        assert poll(orders).body == "2"
        assert orders.receive(timeout=0) is None
        assert orders.receive(timeout=0.11) is None
        assert orders.drained()
    assert queued(jms) == ["1"]


def test_live_topics_need_no_dispatcher_and_queues_say_that_they_do(tmp_path):
    with zjms.connect(home=tmp_path, settings={"connect_timeout": 0.01}) as jms:
        news = jms.consumer("topic:news.*")
        jms.send("topic:news.uk", "a")
        assert news.receive(PATIENCE).destination == "topic:news.uk"
        with pytest.raises(zjms.NoDispatcherError, match="dispatcher") as caught:
            jms.send(QUEUE, "a")
        assert caught.value.retriable


@pytest.mark.parametrize(
    ("use", "error", "cause"),
    [
        (lambda jms: jms.send("work", ""), zjms.NotFoundError, "work"),
        (lambda jms: jms.send("queue:", ""), zjms.DestinationError, "name"),
        (lambda jms: jms.send("queue:a\0b", ""), ValueError, "NUL"),
        (lambda jms: jms.send(None, ""), TypeError, "destination"),
        (lambda jms: jms.consumer(TOPIC, durable=True), ValueError, "subscription="),
        (lambda jms: jms.consumer(TOPIC).receive(-1), ValueError, "timeout"),
        (lambda jms: jms.session("manual"), ValueError, "'individual'"),
        (lambda jms: jms.transaction().__enter__(), zjms.StateError, "mode='transacted'"),
        (lambda jms: jms.reply(zjms.Message()), zjms.DestinationError, "reply_to"),
        (lambda jms: zjms.connect(clientid="a"), TypeError, "client_id"),
        (lambda jms: zjms.connect(settings={"send_timout": "1s"}), zjms.ConfigError, "send_timeout"),
        (lambda jms: zjms.connect(password="secret"), zjms.SecurityError, "password"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tmp_path, monkeypatch, use, error, cause):
    monkeypatch.setenv("ZJMS_HOME", str(tmp_path))
    with zjms.connect() as jms, pytest.raises(error, match=cause):
        use(jms)


def test_a_durable_subscription_keeps_messages_until_it_is_deleted(jms):
    with zjms.connect(client_id="me") as mine:
        mine.consumer(TOPIC, subscription="s", durable=True, no_local=True).close()
        mine.send(TOPIC, "local")
        jms.send(TOPIC, "kept")
        with mine.consumer(TOPIC, subscription="s", durable=True, no_local=True) as consumer:
            assert bodies(consumer, 1) == ["kept"]
        with pytest.raises(zjms.ClientIdError):
            zjms.connect(client_id=mine.client_id)
        mine.unsubscribe("s")
        with pytest.raises(zjms.DestinationError):
            mine.unsubscribe("s")


@pytest.mark.parametrize("durable", [False, True])
def test_a_shared_subscription_gives_each_message_to_one_consumer(jms, durable):
    first, second = (jms.consumer(TOPIC, subscription="s", shared=True, durable=durable) for _ in range(2))
    for body in "ab":
        jms.send(TOPIC, body)
    assert sorted(bodies(first, 1) + bodies(second, 1)) == ["a", "b"]
    assert first.receive(0) is None


def test_a_transaction_commits_with_its_block_or_rolls_back(jms):
    jms.send(QUEUE, "order")
    with jms.session("transacted") as session, session.consumer(QUEUE) as orders:
        with pytest.raises(KeyError), session.transaction():
            session.send("queue:out", orders.receive(PATIENCE).body + " 1")
            raise KeyError
        with session.transaction():
            message = orders.receive(PATIENCE)
            session.send("queue:out", message.body + " 2")
            name = session.transaction_id()
            assert (message.delivery_count, queued(jms, "queue:out")) == (2, [])
            with pytest.raises(zjms.StateError), session.transaction():
                pass
    assert (queued(jms), queued(jms, "queue:out")) == ([], ["order 2"])
    assert jms.transaction_outcome(name) == "committed"


def test_client_mode_acknowledges_all_so_far(jms):
    for body in "abc":
        jms.send(QUEUE, body)
    with jms.session("client") as session:
        consumer = session.consumer(QUEUE)
        assert bodies(consumer, 1) == ["a"]
        session.recover()
        first, _ = consumer.receive(PATIENCE), consumer.receive(PATIENCE)
        first.acknowledge()
        assert (first.body, first.redelivered, bodies(consumer, 1)) == ("a", True, ["c"])
    assert queued(jms) == ["c"]


def test_individual_mode_settles_each_message_by_itself(jms):
    for body in "abcde":
        jms.send(QUEUE, body)
    with jms.session("individual") as session:
        consumer = session.consumer(QUEUE)
        _, b, c, d, e = (consumer.receive(PATIENCE) for _ in range(5))
        in_thread(d.acknowledge).result(PATIENCE)
        e.acknowledge_async().result(PATIENCE)
        c.reject("no stock")
        b.release(0)
        again = consumer.receive(PATIENCE)
        assert (again.body, again.delivery_count) == ("b", 2)
        again.acknowledge()
    assert queued(jms) == ["a"]
    (dead,) = jms.browse("queue:DLQ.work")
    assert (dead.body, dead.properties["JMS_zjms_reason"]) == ("c", "rejected: no stock")


def test_a_message_that_waits_for_its_retry_is_browsed_as_delayed(jms):
    jms.send(QUEUE, "a")
    with jms.session("individual") as session:
        session.consumer(QUEUE).receive(PATIENCE).release(3600, reason="later")
        assert [message.body for message in session.browse(QUEUE, which="delayed")] == ["a"]
        assert not list(session.browse(QUEUE))
    with pytest.raises(ValueError, match="which must be"):
        jms.browse(QUEUE, which="late")
    with pytest.raises(zjms.Error, match="no such subscription"):
        jms.browse_subscription("none")


def test_asynchronous_calls_complete_their_futures(jms, zjms_dispatcher):
    sent = [jms.send_async(QUEUE, str(i)) for i in range(3000)]
    assert len({future.result(PATIENCE).id for future in sent}) == jms.flush() == 3000
    assert bodies(jms.consumer(QUEUE), 3000) == [str(i) for i in range(3000)]
    with jms.session("transacted") as session:
        session.send("queue:out", "a")
        with frozen(zjms_dispatcher):
            committed = session.commit_async()
            assert not committed.done()
        committed.result(PATIENCE)
    assert queued(jms, "queue:out") == ["a"]


def test_a_producer_has_defaults_that_a_send_can_change(jms):
    with jms.producer(QUEUE, priority=1, properties={"a": 1, "b": 1}) as producer:
        assert select.select([producer], [], [], PATIENCE)[0]
        producer.send("low")
        producer.send_async("high", priority=9, properties={"b": 2}).result(PATIENCE)
        assert producer.send("later", delay=1000).remaining_delay > 900
    found = [(message.body, message.properties) for message in jms.browse(QUEUE, "JMSPriority > 0")]
    assert found[:2] == [("high", {"a": 1, "b": 2}), ("low", {"a": 1, "b": 1})]
    with pytest.raises(zjms.ClosedError):
        producer.send("late")


def test_every_way_to_pass_the_arguments_sends_and_receives_alike(jms):
    consumer, producer = jms.consumer(TOPIC), jms.producer(TOPIC)
    jms.send(TOPIC, "a", priority=5)
    jms.send(body="a", destination=TOPIC, priority=5)
    jms.send(TOPIC, "a", reply_to=QUEUE, priority=5)
    producer.send("a", priority=5)
    producer.send(body="a", priority=5)
    jms.flush()
    received = [consumer.receive(), consumer.receive(None), consumer.receive(timeout=1e300), next(consumer)]
    received.append(consumer.receive(Fraction(PATIENCE)))
    assert [(message.body, message.priority) for message in received] == [("a", 5)] * 5
    jms.send(TOPIC)
    for wrong in lambda: consumer.receive(timeot=1), lambda: consumer.receive("1"), lambda: producer.send(TOPIC, "a"):
        with pytest.raises(TypeError):
            wrong()
    assert bodies(consumer, 1) == [None]


@with_settings(max_size="64KiB")
def test_a_full_queue_fails_a_send_after_the_producers_timeout(jms):
    fill_queue(jms)
    with jms.producer(QUEUE, timeout=0.01) as producer, pytest.raises(zjms.FullError):
        while True:
            # A busy dispatcher may not answer in time, and then nothing is sent.
            with contextlib.suppress(zjms.NoDispatcherError):
                producer.send(bytes(20000))
                break


@both_destinations
def test_a_request_gets_its_own_reply_and_not_a_late_or_extra_one(jms, destination):
    server = jms.session()
    requests = server.consumer(destination)
    with pytest.raises(TimeoutError, match="no reply"):
        jms.request(destination, "expired", timeout=0.01)
    with jms.session("transacted") as client:
        for body in "ab":
            reply = in_thread(lambda body=body: client.request(destination, body, timeout=PATIENCE))
            request = requests.receive(PATIENCE)
            server.reply(request, request.body.upper())
            assert reply.result(PATIENCE).body == body.upper()
            server.reply(request, "extra")


@both_destinations
def test_a_request_can_fail_at_once_when_nobody_consumes(jms, destination):
    with pytest.raises(zjms.NoConsumerError, match=destination) as caught:
        jms.request(destination, "a", timeout=None, require_consumer=True)
    assert caught.value.retriable
    jms.consumer(destination).listen(lambda request: jms.reply(request, request.body))
    assert jms.request(destination, "b", timeout=None, require_consumer=True).body == "b"


def test_a_temporary_queue_can_be_deleted(jms):
    temporary = jms.temporary_queue()
    jms.send(temporary, "a")
    with jms.consumer(temporary) as consumer:
        assert bodies(consumer, 1) == ["a"]
    jms.delete_temporary(temporary)
    with pytest.raises(zjms.DestinationError):
        jms.send(temporary, "b")


def test_a_slow_subscriber_is_told_of_its_gap(jms):
    consumer = jms.session(on_slow="drop").consumer(TOPIC)
    for i in range(1000):
        jms.send(TOPIC, [i, bytes(100_000)])
    # A gap is told with the message after it, and until the consumer catches up that may be dropped too.
    numbers, expected, message = itertools.count(1000), 0, None
    while not (message and message.missed):
        if message := consumer.receive(0.01):
            assert message.body[0] == expected + message.missed
            expected += 1
        else:
            jms.send(TOPIC, [next(numbers)])
    assert consumer.missed >= message.missed


def test_names_lead_to_destinations_and_factories(jms, tmp_path):
    (tmp_path / "billing.conf").write_text("client_id = billing\n")
    jms.directory.bind("jms/Work", QUEUE)
    jms.directory.bind_factory("jms/Billing", tmp_path / "billing.conf")
    with pytest.raises(zjms.ExistsError):
        jms.directory.bind("jms/Work", TOPIC)
    with zjms.connect(factory="jms/Billing", names={"queue.jms/Mine": "work"}) as billing:
        billing.send("jms/Work", billing.client_id, reply_to="jms/Mine")
        message = billing.consumer("jms/Mine").receive(PATIENCE)
    assert (message.body, message.reply_to) == ("billing", QUEUE)
    jms.directory.unbind("jms/Billing")
    assert jms.directory.bindings("jms/") == [("jms/Work", "destination", QUEUE, "group")]


def test_a_prepared_xa_branch_outlives_its_connection(jms):
    kept, failed, empty = (zjms.Xid(1, name, b"\0") for name in (b"kept", b"failed", b"empty"))
    with zjms.connect(mode="xa") as first:
        with first.xa.branch(kept):
            first.send(QUEUE, "kept")
        with pytest.raises(KeyError), first.xa.branch(failed):
            first.send(QUEUE, "failed")
            raise KeyError
        with first.xa.branch(empty):
            pass
        assert (first.xa.prepare(kept), first.xa.prepare(empty)) == (True, False)
    xa = jms.session("xa").xa
    assert (xa.recover(), queued(jms)) == ([kept], [])
    xa.commit(kept)
    assert (xa.recover(), queued(jms)) == ([], ["kept"])


@both_destinations
def test_a_listener_that_raises_gets_the_message_again(jms, destination, caplog):
    seen = SimpleQueue()

    def listener(message):
        seen.put((message.body, message.delivery_count))
        assert message.redelivered

    with jms.consumer(destination) as consumer:
        consumer.listen(listener)
        with pytest.raises(zjms.StateError):
            consumer.receive(0)
        jms.send(destination, "a")
        assert [seen.get(timeout=PATIENCE) for _ in range(2)] == [("a", 1), ("a", 2)]
        consumer.listen(None)
        jms.send(destination, "b")
        assert bodies(consumer, 1) == ["b"]
    assert "the listener failed" in caplog.text


async def coroutine_function(_):
    pass


def generator_function(_):
    yield


async def async_generator_function(_):
    yield


@pytest.mark.parametrize("function", [coroutine_function, generator_function, async_generator_function, "text"])
def test_a_callback_whose_code_would_never_run_is_refused(jms, function):
    with pytest.raises(TypeError, match="a listener is"):
        jms.consumer(QUEUE).listen(function)
    with pytest.raises(TypeError, match="on_error is"):
        zjms.connect(on_error=function)


def test_a_listener_that_returns_a_coroutine_has_not_handled_its_message(jms, caplog):
    counts = SimpleQueue()

    def listener(message):
        counts.put(message.delivery_count)
        return None if message.redelivered else coroutine_function(message)

    jms.send(QUEUE, "a")
    with jms.consumer(QUEUE) as consumer:
        consumer.listen(listener)
        assert [counts.get(timeout=PATIENCE) for _ in range(2)] == [1, 2]
    assert "nothing awaits" in caplog.text


def test_closing_waits_for_a_listener_which_cannot_itself_close_the_connection(jms):
    entered, proceed = SimpleQueue(), threading.Event()
    other = zjms.connect()

    def listener(message):
        with pytest.raises(zjms.StateError) as caught:
            other.close()
        entered.put(caught.value)
        proceed.wait(PATIENCE)
        other.send("queue:out", message.body)

    other.consumer(QUEUE).listen(listener)
    jms.send(QUEUE, "a")
    entered.get(timeout=PATIENCE)
    closing = in_thread(other.close)
    proceed.set()
    closing.result(PATIENCE)
    assert (queued(jms), queued(jms, "queue:out")) == ([], ["a"])


def test_a_stopped_connection_delivers_nothing(jms):
    consumer = jms.consumer(QUEUE)
    jms.stop()
    jms.send(QUEUE, "a")
    assert consumer.receive(0) is None
    jms.start()
    assert select.select([consumer], [], [], PATIENCE)[0]
    assert bodies(consumer, 1) == ["a"]


def test_on_error_hears_of_a_dispatcher_that_stays_away():
    errors = SimpleQueue()
    with TemporaryDispatcher() as dispatcher:
        jms = zjms.connect(home=dispatcher.home, on_error=errors.put, settings={"connect_timeout": 1})
        consumer = None
        while not consumer:
            try:
                consumer = jms.consumer(QUEUE)
            except zjms.NoDispatcherError:
                continue
    assert isinstance(errors.get(timeout=PATIENCE), zjms.NoDispatcherError)
    assert not dispatcher.home.exists()


def test_a_dispatcher_that_cannot_start_says_why():
    with pytest.raises(zjms.NoDispatcherError, match="max_memory"):
        TemporaryDispatcher({"max_memory": "lots"})


def test_the_tools_reach_the_fixtures_dispatcher(jms):
    subprocess.run(["zjms-send", QUEUE, "from the shell"], check=True)
    assert queued(jms) == ["from the shell"]
