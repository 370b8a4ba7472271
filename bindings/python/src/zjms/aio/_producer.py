"""Sending."""

from __future__ import annotations

import asyncio
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from .. import _native, _outcomes, _producer
from .._message import Content, SendOptions
from .._native import try_send
from ._message import Message
from ._wrapper import AsyncClosing, Calls

if TYPE_CHECKING:
    from typing_extensions import Unpack


async def send(sender: _producer.Sender, calls: Calls, message: Message, destination: str) -> Message:
    if not calls.pending and try_send(sender.handle, message, destination, 0):
        if monotonic() > calls.yield_at:
            await calls.let_others_run()
        return message
    # The next send may begin once this one is on its way, so that many tasks share one sync of the disk.
    with _outcomes.expect(message) as (token, outcome):
        await calls.acquire()
        is_released_later = False
        try:
            if not try_send(sender.handle, message, destination, token):
                with sender.lend_producer() as producer:
                    sending = calls.release_after(partial(_native.producer_send, producer, message, destination, token))
                    is_released_later = True
                    await sending
        finally:
            if not is_released_later:
                calls.release()
    return await asyncio.wrap_future(outcome)


class Producer(AsyncClosing[_producer.Producer]):
    """Sends to one destination, with default options. The properties of a send are added to the default ones."""

    @property
    def destination(self) -> str:
        """Where it sends."""
        return self._blocking.destination

    async def send(self, body: Content = None, **options: Unpack[SendOptions]) -> Message:
        """Send as Session.send() does."""
        producer = self._blocking
        return await send(
            producer._sender, self._calls, producer._compose(Message, body, options), producer.destination
        )
