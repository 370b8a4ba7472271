"""Threads that make the library's waiting calls, so that the main thread can answer Ctrl-C and a loop can go on.

concurrent.futures will not do, because the interpreter waits for its threads before it exits.
"""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeAlias, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")
Result: TypeAlias = tuple[Any, BaseException | None]
_Inbox: TypeAlias = "SimpleQueue[tuple[Callable[[], object], Callable[[Result], object]]]"

# A signal does not always end a wait, as when it comes just before one. So none lasts longer than this many seconds.
LONGEST_WAIT = 0.1
_MOST_IDLE = 4
_idle: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


def _attempt(job: Callable[[], object]) -> Result:
    try:
        return job(), None
    except BaseException as error:
        return None, error


def _work(inbox: _Inbox) -> None:
    stays = True
    while stays:
        job, report = inbox.get()
        result = _attempt(job)
        # What the job refers to must be freed by its owner, and not here at some later moment.
        del job
        if stays := len(_idle) < _MOST_IDLE:
            _idle.append(inbox)
        report(result)
        del report, result


def submit(job: Callable[[], object], report: Callable[[Result], object] = lambda _: None) -> None:
    """Run the job on another thread, which then reports its value or its exception."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        try:
            threading.Thread(target=_work, args=(inbox,), name="zjms-worker", daemon=True).start()
        except RuntimeError:  # No thread can start while the interpreter exits.
            report(_attempt(job))
            return
    inbox.put((job, report))


def _await_result(results: "SimpleQueue[Result]") -> Result:
    while True:
        try:
            return results.get(timeout=LONGEST_WAIT)
        except Empty:
            pass


def call(function: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
    """Make a call that may wait. If a signal's handler raises meanwhile, the call goes on in the background."""
    if threading.get_ident() != threading.main_thread().ident or sys.is_finalizing():
        return function(*args, **kwargs)
    results: SimpleQueue[Result] = SimpleQueue()
    submit(partial(function, *args, **kwargs), results.put)
    value: _R
    value, error = _await_result(results)
    if error is None:
        return value
    try:
        raise error
    finally:
        del error  # It would form a cycle with this frame, and keep the caller's objects open.
