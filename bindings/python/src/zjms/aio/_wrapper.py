"""How the objects of zjms.aio use the blocking ones that they wrap."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import suppress
from functools import partial, wraps
from time import monotonic
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from .. import _workers
from .._closing import Closing

_P = ParamSpec("_P")
_R = TypeVar("_R")
_S = TypeVar("_S")
_C = TypeVar("_C", bound=Closing)
_A = TypeVar("_A", bound="AsyncClosing[Any]")

# Calls that need not wait still let other tasks run after this many seconds.
_LONGEST_RUN = 0.002


def _settle(future: "asyncio.Future[Any]", result: _workers.Result) -> None:
    value, error = result
    if future.cancelled():
        return
    if error is None:
        future.set_result(value)
    else:
        future.set_exception(error)


def in_thread(function: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> "asyncio.Future[_R]":
    loop = asyncio.get_running_loop()
    future: asyncio.Future[_R] = loop.create_future()

    def report(result: _workers.Result) -> None:
        with suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
            loop.call_soon_threadsafe(_settle, future, result)

    _workers.submit(partial(function, *args, **kwargs), report)
    return future


class Calls:
    """A session's calls that may wait. They run one at a time, in the order in which they were made."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self.pending = 0
        self.yield_at = 0.0

    async def acquire(self) -> None:
        self.pending += 1
        try:
            await self._lock.acquire()
        except BaseException:
            self.pending -= 1
            raise

    def release(self, _: object = None) -> None:
        self.pending -= 1
        self._lock.release()

    def release_after(self, job: Callable[[], _R]) -> Awaitable[_R]:
        """A thread cannot be cancelled, so the next call waits for it even if this caller does not."""
        future = in_thread(job)
        future.add_done_callback(self.release)
        return asyncio.shield(future)

    async def run(self, job: Callable[[], _R]) -> _R:
        await self.acquire()
        return await self.release_after(job)

    async def let_others_run(self) -> None:
        try:
            await asyncio.sleep(0)
        finally:  # Otherwise calls that are always cancelled at their first wait would never get past this one.
            self.yield_at = monotonic() + _LONGEST_RUN


class Wrapper(Generic[_S]):
    def __init__(self, blocking: _S, calls: Calls) -> None:
        self._blocking = blocking
        self._calls = calls


def awaitable(
    method: Callable[Concatenate[_S, _P], _R],
) -> Callable[Concatenate[Wrapper[Any], _P], Coroutine[Any, Any, _R]]:
    """Make a coroutine method from the wrapped object's."""

    @wraps(method)
    async def call(self: Wrapper[Any], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        return await self._calls.run(partial(method, self._blocking, *args, **kwargs))

    return call


class AsyncClosing(Wrapper[_C]):
    async def close(self) -> None:
        """Close it, and wake the calls that wait on it."""
        await in_thread(self._blocking.close)

    async def __aenter__(self: _A) -> _A:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class Opening(Generic[_A]):
    """Something that is being opened. Either await it, or use it in `async with`."""

    def __init__(self, coroutine: Coroutine[Any, Any, _A]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, _A]:
        return self._coroutine.__await__()

    async def __aenter__(self) -> _A:
        self._opened = await self._coroutine
        return self._opened

    async def __aexit__(self, *exception: object) -> None:
        await self._opened.close()
