"""Sending. A send is first tried without waiting, which is enough for most and keeps the GIL."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from . import _native, _outcomes, _workers
from ._closing import Closing
from ._errors import ClosedError, Error
from ._message import Content, Message, MessageBase, SendOptions
from ._native import try_send
from ._state import SessionState

if TYPE_CHECKING:
    from typing_extensions import Unpack

_M = TypeVar("_M", bound=MessageBase)


class Sender:
    """The library's producers behind a session's or a Producer's sends.

    A send that has to wait gets a producer to itself, since closing that is the way to end the wait.
    """

    def __init__(self, session: SessionState, destination: str | None = None, timeout: float | None = None) -> None:
        self._session = session
        self._timeout = timeout
        self._is_closed = False
        self._spare: list[_native.Handle] = []
        self._waiting: set[_native.Handle] = set()
        self.handle = self._new_producer(destination)

    def _new_producer(self, destination: str | None) -> _native.Handle:
        return _native.producer_new(self._session.handle, destination, self._timeout is not None, self._timeout)

    def compose(self, cls: type[_M], body: Content, options: SendOptions) -> _M:
        if (reply_to := options.get("reply_to")) is not None:
            options = {**options, "reply_to": self._session.connection.resolve(reply_to)}
        return cls(body, **options)

    def resolve(self, name: str) -> str:
        return self._session.connection.resolve(name)

    @contextmanager
    def lend_producer(self) -> Iterator[_native.Handle]:
        """Give a producer that may wait. An interruption ends its wait."""
        try:
            producer = self._spare.pop()
        except IndexError:
            producer = self._new_producer(None)
        self._waiting.add(producer)
        try:
            if self._is_closed:
                raise ClosedError("the producer is closed")
            yield producer
        except Error:
            self._spare.append(producer)
            raise
        except BaseException:
            _workers.submit(producer.close)
            raise
        else:
            self._spare.append(producer)
        finally:
            self._waiting.discard(producer)

    def send(self, message: Message, name: str, token: int) -> None:
        if try_send(self.handle, message, name, token):
            return
        destination = self.resolve(name)
        if destination is name or not try_send(self.handle, message, destination, token):
            with self.lend_producer() as producer:
                _workers.call(_native.producer_send, producer, message, destination, token)

    def send_async(self, message: Message, name: str) -> Future[Message]:
        with _outcomes.expect(message) as (token, future):
            self.send(message, name, token)
        return future

    def close(self) -> None:
        self._is_closed = True
        for producer in (self.handle, *self._waiting.copy(), *self._spare):
            producer.close()


class Producer(_native.Producing, Closing):
    """Sends to one destination, with default options. The properties of a send are added to the default ones."""

    def __init__(self, sender: Sender, destination: str, defaults: SendOptions) -> None:
        sender.compose(Message, None, defaults)  # A wrong default is refused now.
        self._sender = sender
        self._defaults = defaults
        self._destination = destination
        self._fast_handle, self._message_class = None if defaults else sender.handle, Message

    @property
    def destination(self) -> str:
        """Where it sends."""
        return self._destination

    def _compose(self, cls: type[_M], body: Content, options: SendOptions) -> _M:
        if not self._defaults and not options:
            return cls(body)
        merged: SendOptions = {**self._defaults, **options}
        if properties := self._defaults.get("properties"):
            own = options.get("properties", body.properties if isinstance(body, MessageBase) else None)
            merged["properties"] = {**properties, **(own or {})}
        return self._sender.compose(cls, body, merged)

    def _send(self, body: Content = None, **options: Unpack[SendOptions]) -> Message:
        message = self._compose(Message, body, options)
        self._send_composed(message, self.destination)
        return message

    def _send_composed(self, message: Message, destination: str) -> None:
        self._sender.send(message, destination, 0)

    def send_async(self, body: Content = None, **options: Unpack[SendOptions]) -> Future[Message]:
        """Send as Session.send_async() does."""
        return self._sender.send_async(self._compose(Message, body, options), self.destination)

    def fileno(self) -> int:
        """Give a descriptor for select(), which is readable while the destination has room."""
        return _native.producer_fd(self._sender.handle)

    def close(self) -> None:
        """Wait for its asynchronous sends, and wake any that waits for room."""
        _workers.call(self._sender.close)
