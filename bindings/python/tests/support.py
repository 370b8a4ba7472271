import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[3]
PATIENCE = 60
QUEUE = "queue:work"
TOPIC = "topic:news"

both_destinations = pytest.mark.parametrize("destination", [QUEUE, TOPIC])


def with_settings(**settings):
    return pytest.mark.parametrize("extra_settings", [settings], ids=[""])


def bodies(consumer, count):
    return [consumer.receive(PATIENCE).body for _ in range(count)]


def queued(jms, queue=QUEUE):
    return [message.body for message in jms.browse(queue)]


def fill_queue(jms):
    """Leave no room for 20,000 more bytes in a max_size of 64KiB."""
    for _ in range(3):
        jms.send(QUEUE, bytes(20000))


def poll(consumer):
    """A poll gives up on a dispatcher that takes a second, so only a quicker one shows that there is no message."""
    start = time.monotonic()
    message = consumer.receive(timeout=0)
    return consumer.receive(PATIENCE) if message is None and time.monotonic() - start > 0.9 else message


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.002)


def in_thread(function, *args):
    future = Future()

    def run():
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def is_in(function_name):
    """Whether that function is the innermost one of some thread."""
    return any(frame.f_code.co_name == function_name for frame in sys._current_frames().values())


@contextlib.contextmanager
def frozen(dispatcher):
    pid = int((dispatcher.home / "dispatcher.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        threads = Path(f"/proc/{pid}/task")
        wait_until(lambda: all("\nState:\tT" in status.read_text() for status in threads.glob("*/status")))
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def program(folder, text):
    """Start a Python program, with a memory allocator that reports misuse."""
    path = folder / "program.py"
    path.write_text(f"import zjms\nQUEUE, TOPIC = {QUEUE!r}, {TOPIC!r}\n{textwrap.dedent(text)}")
    command = [sys.executable, "-u", "-X", "dev", "-W", "ignore::DeprecationWarning", path]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def run(folder, text):
    """Give the output of a program that must end well and print no complaint."""
    with program(folder, text) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    return output
