import asyncio
import contextlib
import functools
import os
import random

import pytest
from support import PATIENCE, QUEUE, TOPIC, both_destinations, fill_queue, frozen, queued, with_settings

import zjms
import zjms.aio

pytestmark = pytest.mark.usefixtures("zjms_dispatcher")


def in_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), PATIENCE))

    return run


@in_loop
async def test_an_on_error_that_would_never_be_awaited_is_refused():
    with pytest.raises(TypeError, match="never awaited"):
        await zjms.aio.connect(on_error=asyncio.sleep)


def test_it_offers_all_that_the_blocking_classes_do():
    replaced = {"listen", "fileno", "send_async", "commit_async", "acknowledge_async"}
    for name in set(zjms.aio.__all__) - {"Opening", "connect"}:
        public = {each for each in dir(getattr(zjms, name)) if not each.startswith("_")}
        assert public - replaced <= set(dir(getattr(zjms.aio, name)))


@both_destinations
@in_loop
async def test_concurrent_sends_keep_their_order(destination):
    async with zjms.aio.connect() as jms, jms.consumer(destination) as consumer:
        sent = await asyncio.gather(*(jms.send(destination, [i], persistent=i % 3 > 0) for i in range(1500)))
        received = [await consumer.receive() for _ in sent]
        assert [(message.id, message.body) for message in received] == [(m.id, [i]) for i, m in enumerate(sent)]
        assert await consumer.receive(0) is None
        assert await consumer.receive(0.01) is None


@both_destinations
@in_loop
async def test_cancelled_receives_lose_nothing(destination):
    rng = random.Random(15)
    async with zjms.aio.connect() as jms, jms.consumer(destination) as consumer:

        async def produce():
            for i in range(500):
                await jms.send(destination, [i], persistent=False)
                await asyncio.sleep(rng.random() / 2000)

        producing = asyncio.create_task(produce())
        received, cancelled = [], 0
        while len(received) < 500:
            receiving = asyncio.create_task(consumer.receive())
            for _ in range(rng.randrange(5)):
                await asyncio.sleep(0)
            receiving.cancel()
            try:
                received += (await receiving).body
            except asyncio.CancelledError:
                cancelled += 1
        await producing
    assert received == list(range(500)) and cancelled > 0


@in_loop
async def test_many_consumers_wait_with_no_thread_each():
    async with zjms.aio.connect() as jms:
        await jms.send(QUEUE, "so that the link to the dispatcher is up")
        before = len(os.listdir("/proc/self/task"))
        consumers = [await jms.consumer(f"queue:q{i}") for i in range(40)]
        receiving = asyncio.gather(*(consumer.receive() for consumer in consumers))
        await asyncio.sleep(0)
        assert len(os.listdir("/proc/self/task")) < before + 5
        await asyncio.gather(*(jms.send(consumer.destination, consumer.destination) for consumer in consumers))
        assert [message.body for message in await receiving] == [consumer.destination for consumer in consumers]


@in_loop
async def test_tasks_share_a_consumer_until_it_closes():
    async with zjms.aio.connect() as jms, jms.consumer(QUEUE) as consumer:
        received = asyncio.Queue()

        async def work():
            async for message in consumer:
                await received.put(message.body)

        workers = asyncio.gather(*(work() for _ in range(5)))
        await asyncio.gather(*(jms.send(QUEUE, [i]) for i in range(100)))
        assert sorted([await received.get() for _ in range(100)]) == [[i] for i in range(100)]
        await jms.close()
        await workers
        with pytest.raises(zjms.ClosedError):
            await consumer.receive()


@in_loop
async def test_receives_that_are_cancelled_at_their_first_wait_still_get_a_waiting_message():
    async with zjms.aio.connect() as jms, jms.consumer(QUEUE) as consumer:
        await jms.send(QUEUE, "a")
        while True:
            receiving = asyncio.create_task(consumer.receive())
            await asyncio.sleep(0)
            if not receiving.cancel():
                break
            await asyncio.wait([receiving])
        assert receiving.result().body == "a"


@in_loop
async def test_a_task_that_never_has_to_wait_can_still_be_cancelled():
    async with zjms.aio.connect() as jms:

        async def publish():
            while True:
                await jms.send(TOPIC, "a")

        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(publish(), 0.02)


@with_settings(max_size="64KiB")
@in_loop
async def test_a_send_that_waits_for_room_holds_up_no_receive_and_can_be_cancelled(jms):
    fill_queue(jms)
    async with zjms.aio.connect() as connection:
        async with connection.producer(QUEUE, timeout=0) as impatient:
            with pytest.raises(zjms.FullError):
                while True:
                    # A busy dispatcher may not answer in time, and then nothing is sent.
                    with contextlib.suppress(zjms.NoDispatcherError):
                        await impatient.send(bytes(20000))
                        break
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(connection.send(QUEUE, "cancelled" * 3000), 0.05)
        consumer = await connection.consumer(QUEUE)
        sending = asyncio.create_task(connection.send(QUEUE, "last" * 7000))
        while isinstance(body := (await consumer.receive()).body, bytes):
            pass
        await sending
    assert (body[:4], queued(jms)) == ("last", [])


@in_loop
async def test_the_loop_runs_while_the_dispatcher_does_not(zjms_dispatcher):
    async with zjms.aio.connect() as jms, jms.session() as other, other.consumer(TOPIC) as news:
        await jms.send(QUEUE, "a")
        with frozen(zjms_dispatcher):
            waiting = asyncio.gather(jms.send(QUEUE, "b"), jms.flush(), jms.temporary_queue())
            await other.send(TOPIC, "live")
            assert (await news.receive()).body == "live"
            assert await news.receive(0.02) is None
            assert not waiting.done()
        await waiting
        assert [message.body async for message in jms.browse(QUEUE)] == ["a", "b"]


@in_loop
async def test_a_cancelled_transaction_is_all_or_nothing(jms):
    async with zjms.aio.connect(mode="transacted") as session:

        async def transact(number):
            async with session.transaction():
                await session.send(QUEUE, [number])
                await asyncio.sleep(0)
                await session.send(QUEUE, [number])

        await transact(-1)
        for steps in range(8):
            task = asyncio.create_task(transact(steps))
            for _ in range(steps):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
        await transact(99)
    found = queued(jms)
    assert found[::2] == found[1::2] and found[-1] == [99] and [1] not in found


@pytest.mark.parametrize(("mode", "left"), [("individual", ["a", "c"]), ("client", ["c"])])
@in_loop
async def test_messages_are_acknowledged(jms, mode, left):
    async with zjms.aio.connect(mode=mode) as session, session.consumer(QUEUE) as consumer:
        for body in "abc":
            await session.send(QUEUE, body)
        await consumer.receive()
        await (await consumer.receive()).acknowledge()
    assert queued(jms) == left


@both_destinations
@in_loop
async def test_concurrent_requests_each_get_their_own_reply(destination):
    async with zjms.aio.connect() as jms, jms.consumer(destination) as requests:
        replies = asyncio.gather(*(jms.request(destination, [i], timeout=PATIENCE) for i in range(10)))
        for request in reversed([await requests.receive() for _ in range(10)]):
            await jms.reply(request, request.body)
        assert [reply.body for reply in await replies] == [[i] for i in range(10)]
        with pytest.raises(zjms.TimeoutError):
            await jms.request(destination, timeout=0.01)
        assert await requests.receive(0) is None
        await requests.close()
        with pytest.raises(zjms.NoConsumerError):
            await jms.request(destination, timeout=None, require_consumer=True)


@in_loop
async def test_xa_and_names(jms):
    xid = zjms.Xid(0, b"global")
    async with zjms.aio.connect(mode="xa") as session:
        await session.directory.bind("Work", QUEUE)
        async with session.xa.branch(xid):
            await session.send("Work", "a")
        assert await session.xa.prepare(xid)
        assert await session.xa.recover() == [xid]
        await session.xa.commit(xid)
    assert queued(jms) == ["a"]
