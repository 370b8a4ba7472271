"""The temporary destinations that replies come to. Each serves one request at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import inf

from . import _native, _workers
from ._consumer import Consumer
from ._errors import DestinationError, Error, TimeoutError
from ._message import Message, MessageBase, SendOptions
from ._state import SessionState

DEFAULT_TIMEOUT = 10.0
_MOST_IDLE = 64
_SHORTEST_TTL = 0.001


def expire_with_timeout(options: SendOptions, seconds: float) -> None:
    """Give a request a time to live no longer than its timeout, so that it is not served after its caller has left."""
    if seconds < (options.get("ttl") or inf):
        options["ttl"] = max(seconds, _SHORTEST_TTL)


class Exchange:
    """One request and its reply."""

    def __init__(self, replies: Consumer) -> None:
        self.replies = replies
        self.may_reuse = False

    def accept(self, request: MessageBase, reply: MessageBase | None, timeout: float | None) -> bool:
        """Tell whether this is the reply, rather than an extra one to an earlier request."""
        if reply is None:
            raise TimeoutError(f"no reply came from {request.destination} within {timeout} s")
        answered = reply.correlation_id
        origin = str(request.id).partition("-")[0]
        if answered not in (request.id, request.correlation_id) and str(answered).startswith(origin):
            return False
        # A topic may have more repliers, and only the request's id would give their replies away.
        self.may_reuse = answered == request.id or self.replies.destination.startswith("queue:")
        return True


class ReplyConsumers:
    def __init__(self, session: SessionState) -> None:
        self._session = session
        self._idle: dict[bool, list[Consumer]] = {False: [], True: []}

    def take_idle(self, destination: str) -> Consumer | None:
        """Pass over those whose destination has ended, as it does when the connection moves to another host."""
        with suppress(IndexError):
            while True:
                replies = self._idle[destination.startswith("queue:")].pop()
                try:
                    _native.try_receive(replies._handle, Message)  # It can only find an extra reply.
                    return replies
                except DestinationError:
                    _workers.submit(partial(self._discard, replies))
        return None

    def open(self, destination: str) -> Consumer:
        """A topic's replies come to a topic, so that they need no dispatcher either."""
        session = self._session.handle
        reply_to = _native.session_new_temporary(session, destination.startswith("queue:"))
        handle = _native.consumer_new(session, reply_to, None, None, False, False, False)
        return Consumer(self._session, handle, reply_to, None)

    def _discard(self, replies: Consumer) -> None:
        with suppress(Error):
            replies.close()
            _native.connection_delete_temporary(self._session.connection.handle, replies.destination)

    @contextmanager
    def exchange(self, replies: Consumer) -> Iterator[Exchange]:
        """After a failure the destination is deleted, so that a late reply has nowhere to arrive."""
        exchange = Exchange(replies)
        try:
            yield exchange
        finally:
            idle = self._idle[replies.destination.startswith("queue:")]
            if exchange.may_reuse and len(idle) < _MOST_IDLE:
                idle.append(replies)
            else:
                _workers.submit(partial(self._discard, replies))
