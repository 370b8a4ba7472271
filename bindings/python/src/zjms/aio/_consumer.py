"""Receiving, on the consumer's descriptor."""

import asyncio
import math
from time import monotonic
from typing import overload

from .. import _consumer, _native
from .._errors import ClosedError
from .._native import try_receive
from .._values import check_timeout
from ._message import Message
from ._wrapper import AsyncClosing, Calls, awaitable


def _wake(waiter: "asyncio.Future[None]") -> None:
    if not waiter.done():
        waiter.set_result(None)


class Consumer(AsyncClosing[_consumer.Consumer]):
    """Receives from a queue, a topic or a subscription. `async for` gives messages until it is closed."""

    def __init__(self, blocking: _consumer.Consumer, calls: Calls) -> None:
        super().__init__(blocking, calls)
        self._handle = blocking._handle
        self._descriptor = blocking.fileno()
        self._waiters: list[asyncio.Future[None]] = []
        self.destination = blocking.destination
        self.selector = blocking.selector

    @overload
    async def receive(self, timeout: None = None) -> Message: ...
    @overload
    async def receive(self, timeout: float) -> Message | None: ...
    async def receive(self, timeout: float | None = None) -> Message | None:
        """Give the next message, or None if none came within `timeout` seconds. Cancelling it loses nothing."""
        seconds = check_timeout(timeout)
        # Nothing is awaited once a message is taken, which is what makes cancelling safe.
        now = monotonic()
        if now > self._calls.yield_at:
            await self._calls.let_others_run()
        while (message := try_receive(self._handle, Message)) is None:
            if (left := now + seconds - monotonic()) <= 0:
                is_short = seconds < _consumer.SHORT_TIMEOUT
                return _native.consumer_poll(self._handle, Message) if is_short else None
            await self._await_readable(left)
        return message

    async def _await_readable(self, timeout: float) -> None:
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        timer = None if timeout == math.inf else loop.call_later(timeout, _wake, waiter)
        if not self._waiters:
            loop.add_reader(self._descriptor, self._wake_first)
        self._waiters.append(waiter)
        try:
            await waiter
        finally:
            self._waiters.remove(waiter)
            if not self._waiters:
                loop.remove_reader(self._descriptor)
            if timer:
                timer.cancel()

    def _wake_first(self) -> None:
        """The descriptor stays readable while there is more, so the other waiters get their turns."""
        _wake(self._waiters[0])

    def __aiter__(self) -> "Consumer":
        return self

    async def __anext__(self) -> Message:
        try:
            return await self.receive()
        except ClosedError:
            if self.closed:
                raise StopAsyncIteration from None
            raise

    drained = awaitable(_consumer.Consumer.drained)

    @property
    def missed(self) -> int:
        """How many messages of a live topic it has missed so far, by being too slow."""
        return self._blocking.missed

    @property
    def missed_unknown(self) -> bool:
        """Whether a gap of unknown size follows the last message that it received from a live topic."""
        return self._blocking.missed_unknown

    @property
    def closed(self) -> bool:
        """Whether the program has closed it, its session or its connection."""
        return self._blocking.closed
