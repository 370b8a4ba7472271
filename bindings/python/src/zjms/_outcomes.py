"""The one thread that completes futures and calls on_error, with what the library's callbacks have queued."""

import itertools
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from . import _native, _workers
from ._errors import Error

_R = TypeVar("_R")

log = logging.getLogger("zjms")
_tokens = itertools.count(1)
_futures: dict[int, tuple[Future[Any], object]] = {}
_error_handlers: dict[int, Callable[[Error], object]] = {}
_threads: dict[int, threading.Thread] = {}  # at most one, by process; setdefault settles a race with no lock
os.register_at_fork(after_in_child=_threads.clear)


def _deliver(token: int, error: Error | None) -> None:
    if waiting := _futures.pop(token, None):
        future, value = waiting
        if error is None:
            future.set_result(value)
        else:
            future.set_exception(error)
    elif error and (handler := _error_handlers.get(token)):
        handler(error)


def _run() -> None:
    while True:
        try:
            _deliver(*_native.outcome_next())
        except BaseException:
            log.exception("a callback failed")


def _new_token() -> int:
    process = os.getpid()
    if process not in _threads:
        thread = threading.Thread(target=_run, name="zjms-callbacks", daemon=True)
        if _threads.setdefault(process, thread) is thread:
            try:
                thread.start()
            except RuntimeError:
                del _threads[process]
                raise
    return next(_tokens)


@contextmanager
def expect(value: _R) -> Iterator[tuple[int, Future[_R]]]:
    """Give a token for an asynchronous call, and a future that gets `value` if that succeeds."""
    token = _new_token()
    future: Future[_R] = Future()
    future.set_running_or_notify_cancel()
    _futures[token] = future, value
    try:
        yield token, future
    except BaseException:
        _futures.pop(token, None)
        raise


def begin(function: Callable[[_R, int], None], subject: _R) -> Future[None]:
    with expect(None) as (token, future):
        _workers.call(function, subject, token)
    return future


def add_error_handler(handler: Callable[[Error], object]) -> int:
    token = _new_token()
    _error_handlers[token] = handler
    return token


def remove_error_handler(token: int) -> None:
    _error_handlers.pop(token, None)
