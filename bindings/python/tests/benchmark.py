"""Usage: ./quickstart bench python [ROUNDS]

One process publishes 128-byte bodies and another receives each as bytes. The contenders take turns, and the median
round counts. zjms has its default settings; pyzmq is bare PUB/SUB over ipc, with no high-water mark so that it too
loses nothing.
"""

import asyncio
import multiprocessing
import statistics
import sys
import tempfile
import time

import zmq
import zmq.asyncio

import zjms
import zjms.aio

BODY = bytes(128)
TOPIC = "topic:bench"
PATIENCE = 300


class Stopwatch:
    """Starts when both ends are ready, and reports when this one began and ended, and its CPU time."""

    def __init__(self, barrier, results):
        self.barrier, self.results = barrier, results

    def __enter__(self):
        self.barrier.wait(PATIENCE)
        self.began, self.cpu = time.monotonic(), time.process_time()

    def __exit__(self, *exception):
        self.results.put((self.began, time.monotonic(), time.process_time() - self.cpu))
        self.barrier.wait(PATIENCE)


def run_zjms(is_publisher, folder, count, stopwatch):
    with zjms.connect(home=folder) as jms:
        consumer = None if is_publisher else jms.consumer(TOPIC)
        with stopwatch:
            if is_publisher:
                for _ in range(count):
                    jms.send(TOPIC, BODY)
            else:
                for _ in range(count):
                    assert consumer.receive().body == BODY


async def run_zjms_aio(is_publisher, folder, count, stopwatch):
    async with zjms.aio.connect(home=folder) as jms:
        consumer = None if is_publisher else await jms.consumer(TOPIC)
        with stopwatch:
            if is_publisher:
                for _ in range(count):
                    await jms.send(TOPIC, BODY)
            else:
                for _ in range(count):
                    assert (await consumer.receive()).body == BODY


def open_zmq(is_publisher, folder):
    socket = zmq.Context.instance().socket(zmq.PUB if is_publisher else zmq.SUB)
    socket.hwm = 0
    ready = zmq.Context.instance().socket(zmq.PAIR)
    attach = zmq.Socket.bind if is_publisher else zmq.Socket.connect
    attach(socket, f"ipc://{folder}/data")
    attach(ready, f"ipc://{folder}/ready")
    # Probes go out until the subscription has arrived.
    if is_publisher:
        while not ready.poll(10):
            socket.send(b"probe")
        socket.send(b"last")
    else:
        socket.subscribe(b"")
        socket.recv()
        ready.send(b"")
        while socket.recv() != b"last":
            pass
    ready.close()
    return socket


def run_zmq(is_publisher, folder, count, stopwatch):
    with open_zmq(is_publisher, folder) as socket, stopwatch:
        if is_publisher:
            for _ in range(count):
                socket.send(BODY)
        else:
            for _ in range(count):
                assert socket.recv() == BODY


async def run_zmq_aio(is_publisher, folder, count, stopwatch):
    with open_zmq(is_publisher, folder) as plain, stopwatch:
        socket = zmq.asyncio.Socket.from_socket(plain)
        if is_publisher:
            for _ in range(count):
                await socket.send(BODY)
        else:
            for _ in range(count):
                assert await socket.recv() == BODY


def play(role, *arguments):
    if coroutine := role(*arguments):
        asyncio.run(coroutine)


def measure(role, count):
    """Give messages a second, and both processes' CPU microseconds for each."""
    context = multiprocessing.get_context("spawn")
    stopwatch = Stopwatch(context.Barrier(2), context.Queue())
    with tempfile.TemporaryDirectory() as folder:
        ends = [context.Process(target=play, args=(role, end, folder, count, stopwatch), daemon=True) for end in (1, 0)]
        for end in ends:
            end.start()
        began, ended, cpu = zip(*(stopwatch.results.get(timeout=PATIENCE) for _ in ends), strict=True)
        for end in ends:
            end.join()
            assert end.exitcode == 0
    return count / (max(ended) - min(began)), sum(cpu) / count * 1e6


def main(rounds=5, count=1_000_000):
    print(f"Python {sys.version.split()[0]}, pyzmq {zmq.__version__}; 128-byte bodies, median of {rounds} rounds\n")
    print("| Workload | zjms, messages/s | pyzmq, messages/s | Ratio | zjms, CPU µs each | pyzmq, CPU µs each |")
    print("|---|---|---|---|---|---|")
    for name, roles, size in [
        ("Topic, 1 to 1", (run_zjms, run_zmq), count),
        ("The same with asyncio", (run_zjms_aio, run_zmq_aio), count // 5),
    ]:
        results = [[figure for role in roles for figure in measure(role, size)] for _ in range(rounds)]
        ours, our_cpu, theirs, their_cpu = map(statistics.median, zip(*results, strict=True))
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} | {our_cpu:.2f} | {their_cpu:.2f} |")


if __name__ == "__main__":
    if len(sys.argv) > 2 or not all(word.isdecimal() and int(word) > 0 for word in sys.argv[1:]):
        sys.exit(__doc__)
    main(*map(int, sys.argv[1:]))
