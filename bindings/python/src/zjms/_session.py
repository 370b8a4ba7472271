"""Sessions."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING, Literal, TypeAlias

from . import _native, _outcomes, _workers
from ._closing import Closing
from ._consumer import Consumer
from ._directory import Directory
from ._errors import ClosedError, DestinationError, StateError
from ._listener import end_all, listeners_of
from ._message import Content, Message, MessageBase, SendOptions
from ._producer import Producer, Sender
from ._requests import DEFAULT_TIMEOUT, ReplyConsumers, expire_with_timeout
from ._state import Mode, OnSlow, SessionState
from ._values import check_timeout
from ._xa import XAResource

if TYPE_CHECKING:
    from typing_extensions import Unpack

Outcome: TypeAlias = Literal["unknown", "committed", "rolled_back", "pending"]
_OUTCOMES: tuple[Outcome, ...] = ("unknown", "committed", "rolled_back", "pending")


def address_reply(request: MessageBase, options: SendOptions) -> str:
    """Give the destination of a reply, and fill in its options."""
    if request.reply_to is None:
        raise DestinationError(f"the message {request.id} has no reply_to, so it is not a request")
    options.setdefault("correlation_id", request.correlation_id or request.id)
    options.setdefault("persistent", request.persistent)
    return request.reply_to


def _browse_number(which: str) -> int:
    choices = ("waiting", "delayed", "all", "outgoing")
    if which not in choices:
        raise ValueError(f"which must be one of {', '.join(choices)}, not {which!r}")
    return choices.index(which)


class Session(_native.Sending, Closing):
    """One ordered stream of sends and receives, and the unit of acknowledgement and of transactions.

    A destination is "queue:NAME", "topic:NAME", or a name in the directory. Any threads may share a session.
    """

    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._sender = Sender(state)
        self._fast_handle, self._message_class = self._sender.handle, Message
        self._replies = ReplyConsumers(state)
        self._requester: Session | None = None
        self._is_in_block = False

    @property
    def mode(self) -> Mode:
        """When a received message is done with."""
        return self._state.mode

    @property
    def directory(self) -> Directory:
        """The names of destinations and connection factories."""
        return self._state.connection.directory

    @property
    def xa(self) -> XAResource:
        """The resource of a session in xa mode."""
        if self.mode != "xa":
            raise StateError("it is not an XA session: open one with mode='xa'")
        return XAResource(self._state.handle)

    def session(self, mode: Mode = "auto", *, on_slow: OnSlow | None = None) -> Session:
        """Open another session on the same connection."""
        return Session(SessionState(self._state.connection, mode, on_slow))

    def _send(self, destination: str, body: Content = None, **options: Unpack[SendOptions]) -> Message:
        message = self._sender.compose(Message, body, options)
        self._send_composed(message, destination)
        return message

    def _send_composed(self, message: Message, destination: str) -> None:
        self._sender.send(message, destination, 0)

    def send_async(self, destination: str, body: Content = None, **options: Unpack[SendOptions]) -> Future[Message]:
        """Send, waiting only for room. The future is done once the message is as safe as after send()."""
        sender = self._sender
        return sender.send_async(sender.compose(Message, body, options), destination)

    def producer(self, destination: str, *, timeout: float | None = None, **defaults: Unpack[SendOptions]) -> Producer:
        """Make a producer with default options. `timeout` takes the place of the send_timeout setting."""
        destination = self._sender.resolve(destination)
        return Producer(_workers.call(Sender, self._state, destination, timeout), destination, defaults)

    def consumer(
        self,
        destination: str,
        selector: str | None = None,
        *,
        subscription: str | None = None,
        durable: bool = False,
        shared: bool = False,
        no_local: bool = False,
    ) -> Consumer:
        """Make a consumer, which gets every matching message that is sent from now on.

        A topic's `subscription` is `durable`, to keep messages while it has no consumer, or `shared`, to give each
        to one of its consumers, or both. `no_local` skips what this connection publishes.
        """
        if (subscription is not None) != bool(durable or shared):
            raise ValueError("a subscription needs both a name, as subscription='NAME', and durable or shared")
        if shared and no_local:
            raise ValueError("a shared subscription cannot be no_local")
        destination = self._sender.resolve(destination)
        handle = _workers.call(
            _native.consumer_new, self._state.handle, destination, selector, subscription, durable, shared, no_local
        )
        return Consumer(self._state, handle, destination, selector)

    def unsubscribe(self, subscription: str) -> None:
        """Delete a durable subscription and its messages."""
        _workers.call(_native.session_unsubscribe, self._state.handle, subscription)

    def _open_browser(self, queue: str, selector: str | None, which: str) -> _native.Handle:
        resolved = self._sender.resolve(queue)
        return _workers.call(_native.browser_new, self._state.handle, resolved, selector, _browse_number(which))

    def _open_subscription_browser(
        self, name: str, selector: str | None, which: str, client_id: str | None
    ) -> _native.Handle:
        number = _browse_number(which)
        return _workers.call(_native.subscription_browser_new, self._state.handle, name, client_id, selector, number)

    def browse(self, queue: str, selector: str | None = None, *, which: str = "waiting") -> Iterator[Message]:
        """Iterate over a queue's "waiting", "delayed", "all" or "outgoing" messages, and remove nothing."""
        browser = self._open_browser(queue, selector, which)
        return iter(lambda: _workers.call(_native.browser_next, browser, Message), None)

    def browse_subscription(
        self, name: str, selector: str | None = None, *, which: str = "waiting", client_id: str | None = None
    ) -> Iterator[Message]:
        """Browse a durable or shared subscription. `client_id` is needed only if several have the name."""
        browser = self._open_subscription_browser(name, selector, which, client_id)
        return iter(lambda: _workers.call(_native.browser_next, browser, Message), None)

    def _requesting_session(self) -> Session:
        """A request cannot wait for a commit, and its reply needs no acknowledgement."""
        if self.mode == "auto" or self.closed:
            return self
        if self._requester is None:
            self._requester = self.session()
        return self._requester

    def request(
        self,
        destination: str,
        body: Content = None,
        *,
        timeout: float | None = DEFAULT_TIMEOUT,
        require_consumer: bool = False,
        **options: Unpack[SendOptions],
    ) -> Message:
        """Send a message, outside any transaction, and give its reply. Raises TimeoutError if none comes.

        The request expires with its timeout. With `require_consumer`, it fails as check_consumer() does.
        """
        seconds = check_timeout(timeout)
        expire_with_timeout(options, seconds)
        if require_consumer:
            self.check_consumer(destination)
        session = self._requesting_session()
        destination = self._sender.resolve(destination)
        replies = session._replies.take_idle(destination) or _workers.call(session._replies.open, destination)
        with session._replies.exchange(replies) as exchange:
            options["reply_to"] = replies.destination
            request = session.send(destination, body, **options)
            deadline = monotonic() + seconds
            while True:
                reply = replies.receive(max(deadline - monotonic(), 0))
                if exchange.accept(request, reply, timeout) and reply:
                    return reply

    def reply(self, request: MessageBase, body: Content = None, **options: Unpack[SendOptions]) -> Message:
        """Answer a request. Raises DestinationError if its sender has stopped waiting."""
        return self.send(address_reply(request, options), body, **options)

    def check_consumer(self, destination: str) -> None:
        """Raise NoConsumerError if nobody is consuming from the queue or topic."""
        _workers.call(_native.session_check_consumer, self._state.handle, self._sender.resolve(destination))

    def temporary_queue(self) -> str:
        """Make a queue that lasts as long as the connection, which alone can consume from it."""
        return _workers.call(_native.session_new_temporary, self._state.handle, True)

    def temporary_topic(self) -> str:
        """Make a topic that lasts as long as the connection, which alone can subscribe to it."""
        return _workers.call(_native.session_new_temporary, self._state.handle, False)

    def delete_temporary(self, destination: str) -> None:
        """Delete a temporary queue or topic of this connection."""
        _workers.call(_native.connection_delete_temporary, self._state.connection.handle, destination)

    def acknowledge(self) -> None:
        """In client or individual mode, be done with all that has been received."""
        _workers.call(_native.session_acknowledge, self._state.handle, 0)

    def acknowledge_async(self) -> Future[None]:
        """Begin acknowledge()."""
        return _outcomes.begin(_native.session_acknowledge, self._state.handle)

    def recover(self, delay: float | None = None) -> None:
        """Have all that is not acknowledged delivered again, after `delay` or the redelivery_delay setting."""
        _workers.call(_native.session_recover, self._state.handle, delay)

    @contextmanager
    def _transaction_block(self) -> Iterator[None]:
        if self.mode != "transacted":
            raise StateError(
                "the session is not transacted: open one with connect(mode='transacted') or session('transacted')"
            )
        if self._is_in_block:
            raise StateError("a session has one transaction at a time: open another session for this one")
        self._is_in_block = True
        try:
            yield
        finally:
            self._is_in_block = False

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Commit when the block ends, or roll back if it raises. The session must be in transacted mode."""
        with self._transaction_block():
            try:
                yield self
            except BaseException:
                with suppress(ClosedError):  # Closing has rolled it back.
                    self.rollback()
                raise
            self.commit()

    def commit(self) -> None:
        """Make all the transaction's sends and receives take effect as one step, and begin the next."""
        _workers.call(_native.session_commit, self._state.handle, 0)

    def commit_async(self) -> Future[None]:
        """Begin commit(), and return with the next transaction open."""
        return _outcomes.begin(_native.session_commit, self._state.handle)

    def rollback(self, delay: float | None = None) -> None:
        """Discard the transaction's sends, and have its receives delivered again as recover() does."""
        _workers.call(_native.session_rollback, self._state.handle, delay)

    def transaction_id(self) -> str:
        """Name the open transaction, so that transaction_outcome() can tell how it ended."""
        return _workers.call(_native.session_transaction_id, self._state.handle)

    def transaction_outcome(self, transaction_id: str) -> Outcome:
        """Find out how a transaction ended, as after InDoubtError."""
        return _OUTCOMES[_workers.call(_native.connection_outcome, self._state.connection.handle, transaction_id)]

    def flush(self) -> int:
        """Wait until every earlier send is as safe as it promises, and count all the session's sends that are."""
        return _workers.call(_native.session_flush, self._state.handle)

    @property
    def closed(self) -> bool:
        """Whether the program has closed it or its connection."""
        return self._state.closed

    def close(self) -> None:
        """Wait for its listeners, flush, and give back what is not acknowledged or committed."""
        end_all(listeners_of(self._state.connection, self._state, "close"))
        self._state.is_closing = True
        try:
            _workers.call(self._state.handle.close)
        finally:
            if self._requester:
                self._requester.close()
