"""Threads, signals, forks and exits, which must neither crash nor hang the interpreter, nor lose a message."""

import _thread
import gc
import os
import random
import signal
import sys
import threading
from contextlib import suppress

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
    is_in,
    program,
    queued,
    run,
    wait_until,
    with_settings,
)

import zjms


@both_destinations
@pytest.mark.parametrize("closed", ["consumer", "session", "connection"])
def test_closing_wakes_a_receive_and_ends_a_loop(jms, destination, closed):
    for is_patient in [True] + [False] * 10:
        connection = zjms.connect()
        session = connection.session()
        consumer = session.consumer(destination)
        receiving, iterating = in_thread(consumer.receive), in_thread(list, consumer)
        if is_patient:
            wait_until(lambda: is_in("_await_message"))
        {"consumer": consumer, "session": session, "connection": connection}[closed].close()
        assert isinstance(receiving.exception(PATIENCE), zjms.ClosedError)
        assert iterating.result(PATIENCE) == []
        connection.close()


@with_settings(max_size="64KiB")
def test_one_thread_receives_while_another_waits_to_send_on_the_same_session(jms):
    consumer = jms.consumer(QUEUE)
    sending = in_thread(lambda: [jms.send(QUEUE, [i, bytes(20000)]) for i in range(50)])
    assert [body[0] for body in bodies(consumer, 50)] == list(range(50))
    sending.result(PATIENCE)


def test_threads_that_share_everything_lose_and_repeat_nothing(jms):
    consumer = jms.consumer(QUEUE)

    def work(name):
        for i in range(300):
            jms.send(QUEUE, [name, i], persistent=i % 50 == 0)
        return bodies(consumer, 300)

    results = [in_thread(work, name) for name in "abcd"]
    received = [body for result in results for body in result.result(PATIENCE)]
    assert sorted(received) == [[name, i] for name in "abcd" for i in range(300)]


@pytest.mark.parametrize("mode", ["auto", "client", "individual", "transacted"])
def test_any_calls_may_race_each_other_and_closing(jms, mode):
    def work(seed, connection, consumers):
        rng = random.Random(seed)
        destination = rng.choice([QUEUE, TOPIC])

        def settle(message):
            if message:
                rng.choice([message.acknowledge, message.release, message.reject, message.__repr__])()

        calls = [
            lambda: connection.send(destination, "a", persistent=rng.random() < 0.2),
            lambda: connection.send_async(destination, {"a": 1}),
            lambda: settle(rng.choice(consumers).receive(rng.choice([0, 0.001]))),
            lambda: consumers.append(connection.consumer(destination)),
            lambda: rng.choice(consumers).close(),
            lambda: rng.choice(consumers).listen(rng.choice([None, bool])),
            lambda: next(connection.browse(QUEUE), None),
            lambda: rng.choice([connection.commit, connection.rollback, connection.recover, connection.acknowledge])(),
        ]
        for _ in range(150):
            with suppress(zjms.Error):
                rng.choice(calls)()
        connection.close()

    for first_seed in range(0, 12, 4):
        connection = zjms.connect(mode=mode, settings={"on_slow": "drop"})
        consumers = [connection.consumer(QUEUE), connection.consumer(TOPIC)]
        for result in [in_thread(work, first_seed + i, connection, consumers) for i in range(4)]:
            result.result(PATIENCE)
        assert all(consumer.closed for consumer in consumers)


def test_what_is_dropped_is_closed_without_the_collector(jms):
    gc.disable()
    try:
        for _ in range(3):
            zjms.connect(client_id="me").send(QUEUE, "a", persistent=False)
    finally:
        gc.enable()
    assert queued(jms) == ["a"] * 3


def test_a_consumer_keeps_its_connection_open(jms):
    consumer = zjms.connect().consumer(TOPIC)
    gc.collect()
    jms.send(TOPIC, "a")
    assert bodies(consumer, 1) == ["a"]


def send_sigint():
    os.kill(os.getpid(), signal.SIGINT)


def interrupt_when(condition, how=send_sigint):
    def interrupt():
        wait_until(condition)
        how()

    in_thread(interrupt)


@pytest.fixture
def ctrl_c():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@both_destinations
def test_ctrl_c_ends_a_receive_and_leaves_the_message_that_came_with_it(jms, ctrl_c, destination):
    consumer = jms.consumer(destination)

    def interrupt_and_send():
        wait_until(lambda: is_in("_await_message"))
        send_sigint()
        jms.send(destination, "a")

    with pytest.raises(KeyboardInterrupt):
        in_thread(interrupt_and_send)
        consumer.receive()
    assert bodies(consumer, 1) == ["a"]


@pytest.mark.parametrize("timeout", [0, PATIENCE, "iterate"])
def test_no_python_code_runs_between_taking_a_message_and_returning_it(jms, timeout):
    """Ctrl-C can raise in any such code. So this raises in each frame that holds or returns a message."""
    consumer = jms.consumer(QUEUE)

    def interrupt(frame, event, value):
        if any(isinstance(each, zjms.Message) for each in (value, *frame.f_locals.values())):
            raise KeyboardInterrupt
        return interrupt

    jms.send(QUEUE, "a", delay=0.05 if timeout else 0)
    earlier = sys.gettrace()
    sys.settrace(interrupt)
    try:
        while not (message := next(consumer) if timeout == "iterate" else consumer.receive(timeout)):
            pass
    except KeyboardInterrupt:
        message = None
    finally:
        sys.settrace(earlier)
    assert message and message.body == "a"


def test_ctrl_c_during_a_poll_leaves_the_message_that_the_poll_finds(jms, zjms_dispatcher, ctrl_c):
    jms.send(QUEUE, "a")
    consumer = jms.consumer(QUEUE)
    is_frozen = threading.Event()
    found = []

    def answer_late():
        with frozen(zjms_dispatcher):
            is_frozen.set()
            wait_until(lambda: is_in("poll"))
            _thread.interrupt_main()

    def poll():
        while True:
            found.append(consumer.receive(0))

    answering = in_thread(answer_late)
    is_frozen.wait(PATIENCE)
    with pytest.raises(KeyboardInterrupt):
        poll()
    answering.result(PATIENCE)
    assert any(found) or bodies(consumer, 1) == ["a"]


@with_settings(max_size="64KiB")
@pytest.mark.parametrize("how", [send_sigint, _thread.interrupt_main])
def test_ctrl_c_ends_a_send_that_waits_for_room(jms, ctrl_c, how):
    """interrupt_main wakes no wait, like a signal that comes just before one."""
    fill_queue(jms)
    with pytest.raises(KeyboardInterrupt):
        interrupt_when(lambda: is_in("_attempt"), how)
        jms.send(QUEUE, "x" * 20000)
    jms.send("queue:other", "the session is free again")
    assert {type(body) for body in queued(jms)} == {bytes}


@pytest.mark.parametrize("call", ["commit", "flush", "consumer", "browse", "temporary_queue", "close"])
def test_ctrl_c_ends_a_wait_for_a_stopped_dispatcher(jms, zjms_dispatcher, ctrl_c, call):
    session = jms.session("transacted" if call == "commit" else "auto")
    session.send(QUEUE, "first", persistent=False)
    with frozen(zjms_dispatcher), pytest.raises(KeyboardInterrupt):
        session.send(QUEUE, "unconfirmed", persistent=False)
        interrupt_when(lambda: is_in("_attempt"))
        getattr(session, call)(*[QUEUE] if call in ("consumer", "browse") else [])
    if call == "commit":  # It goes on in the background, and a close that overtook it would roll back.
        wait_until(lambda: queued(jms))
    session.close()
    assert queued(jms) == ["first", "unconfirmed"]


def test_ctrl_c_ends_a_program_in_the_usual_way(jms, tmp_path):
    text = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with zjms.connect(mode="client") as jms:
            for message in jms.consumer(QUEUE):
                print(message.body)
    """
    jms.send(QUEUE, "a")
    with program(tmp_path, text) as process:
        assert process.stdout.readline() == "a\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")
    assert (process.returncode, queued(jms)) == (-signal.SIGINT, ["a"])


def test_a_program_may_exit_with_everything_open_and_busy(jms, tmp_path):
    text = """
        import atexit, threading
        jms = zjms.connect(on_error=print, settings={"on_slow": "drop"})
        jms.cycle = jms
        busy = threading.Event()
        jms.consumer(TOPIC).listen(lambda message: busy.set())
        def publish():
            while True:
                jms.send_async(TOPIC, "a")
        for work in publish, jms.consumer("queue:idle").receive, lambda: list(jms.consumer(TOPIC)):
            threading.Thread(target=work, daemon=True).start()
        busy.wait()
        session = jms.session()
        atexit.register(session.send, QUEUE, "last")
        for i in range(100):
            session.send(QUEUE, "a", persistent=False)
    """
    for _ in range(3):
        run(tmp_path, text)
    assert queued(jms) == (["a"] * 100 + ["last"]) * 3


def test_an_object_may_use_its_connection_while_the_interpreter_ends(jms, tmp_path):
    text = """
        class Farewell:
            def __init__(self):
                self.jms = zjms.connect()
            def __del__(self):
                self.jms.send("queue:work", "bye")
                self.jms.close()
        farewell = Farewell()
    """
    run(tmp_path, text)
    assert queued(jms) == ["bye"]


def test_a_forked_child_is_refused_what_it_inherits_and_leaves_it_working(jms, tmp_path):
    text = """
        import os, sys, threading
        with zjms.connect(mode="client") as jms, jms.consumer(QUEUE) as consumer:
            jms.send_async(QUEUE, "held").result()
            message = consumer.receive()
            busy = jms.session()
            busy.consumer(TOPIC).listen(lambda message: busy.send(TOPIC, message))
            busy.send(TOPIC, "round and round")
            for _ in range(10):
                if os.fork() == 0:
                    for use in (consumer.receive, consumer.__next__, message.acknowledge, jms.flush, jms.session,
                                lambda: busy.send(TOPIC, "a"), lambda: jms.send_async(QUEUE), consumer.fileno):
                        try:
                            use()
                        except zjms.ClosedError as error:
                            assert "fork" in str(error)
                        else:
                            sys.exit("it was not refused")
                    with zjms.connect() as own:
                        own.send_async("queue:out", message).result()
                    sys.exit()
                assert os.wait()[1] == 0
            message.acknowledge()
            jms.send(QUEUE, "after")
            print(consumer.receive().body)
    """
    assert run(tmp_path, text) == "after\n"
    assert (queued(jms), queued(jms, "queue:out")) == (["after"], ["held"] * 10)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_of_multiprocessing_flush_what_they_leave_open(jms, tmp_path, method):
    text = f"""
        import multiprocessing
        def work():
            global own
            own = zjms.connect()
            for i in range(5000):
                own.send(QUEUE, "a", persistent=False)
        if __name__ == "__main__":
            with zjms.connect() as jms, jms.consumer(QUEUE) as consumer:
                children = [multiprocessing.get_context({method!r}).Process(target=work) for _ in range(2)]
                for child in children:
                    child.start()
                for child in children:
                    child.join()
                count = 0
                while (message := consumer.receive(0)) or not consumer.drained():
                    count += message is not None
                print(count, [child.exitcode for child in children])
    """
    assert run(tmp_path, text) == "10000 [0, 0]\n"


def test_waiting_calls_let_other_threads_run(jms, zjms_dispatcher):
    jms.send(QUEUE, "a")
    started = threading.Event()
    with frozen(zjms_dispatcher):
        sending = in_thread(lambda: (started.set(), jms.send(QUEUE, "b")))
        started.wait(PATIENCE)
        wait_until(lambda: is_in("call"))
        assert not sending.done()
    sending.result(PATIENCE)
