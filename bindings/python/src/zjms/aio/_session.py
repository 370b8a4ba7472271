"""Connections and sessions, with their directory and XA resource."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial, wraps
from time import monotonic
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from .. import _connection, _directory, _native, _session, _xa
from .._errors import ClosedError, Error
from .._listener import check_callback
from .._message import Content, MessageBase, SendOptions
from .._requests import DEFAULT_TIMEOUT, expire_with_timeout
from .._state import Mode, OnSlow
from .._values import check_timeout
from ._consumer import Consumer
from ._message import Message
from ._producer import Producer, send
from ._wrapper import AsyncClosing, Calls, Opening, Wrapper, awaitable, in_thread

if TYPE_CHECKING:
    from typing_extensions import Unpack

_P = ParamSpec("_P")
_S = TypeVar("_S")
_A = TypeVar("_A", bound=AsyncClosing[Any])


class Directory(Wrapper[_directory.Directory]):
    """The names of destinations and connection factories."""

    lookup = awaitable(_directory.Directory.lookup)
    bindings = awaitable(_directory.Directory.bindings)
    bind = awaitable(_directory.Directory.bind)
    bind_factory = awaitable(_directory.Directory.bind_factory)
    unbind = awaitable(_directory.Directory.unbind)


class XAResource(Wrapper[_xa.XAResource]):
    """What a transaction manager drives."""

    start = awaitable(_xa.XAResource.start)
    end = awaitable(_xa.XAResource.end)
    prepare = awaitable(_xa.XAResource.prepare)
    commit = awaitable(_xa.XAResource.commit)
    rollback = awaitable(_xa.XAResource.rollback)
    forget = awaitable(_xa.XAResource.forget)
    recover = awaitable(_xa.XAResource.recover)
    set_timeout = awaitable(_xa.XAResource.set_timeout)

    @asynccontextmanager
    async def branch(self, xid: _xa.Xid) -> AsyncIterator[None]:
        """Start a branch and end it, ready to be prepared. If the block raises, roll it back."""
        try:
            await self.start(xid)
        except asyncio.CancelledError:
            await self._calls.run(partial(self._blocking._abandon, xid))
            raise
        try:
            yield
            await self.end(xid)
        except BaseException:
            await self._calls.run(partial(self._blocking._abandon, xid))
            raise

    def is_same_manager(self, other: XAResource) -> bool:
        """Tell whether both belong to one home, and so can join each other's branches."""
        return self._blocking.is_same_manager(other._blocking)


def _opens(
    method: Callable[Concatenate[_session.Session, _P], _S], wrap: Callable[[_S, Calls], _A]
) -> Callable[Concatenate[Session, _P], Opening[_A]]:
    async def open_it(session: Session, job: Callable[[], _S]) -> _A:
        return wrap(await session._calls.run(job), session._calls)

    @wraps(method)
    def begin(self: Session, /, *args: _P.args, **kwargs: _P.kwargs) -> Opening[_A]:
        return Opening(open_it(self, partial(method, self._blocking, *args, **kwargs)))

    return begin


class Session(AsyncClosing[_session.Session]):
    """A zjms.Session for the tasks of one event loop. Their sends keep the order in which they began."""

    def __init__(self, blocking: _session.Session) -> None:
        super().__init__(blocking, Calls())
        self._sender = blocking._sender
        self._requester: Session | None = None

    consumer = _opens(_session.Session.consumer, Consumer)
    producer = _opens(_session.Session.producer, Producer)
    unsubscribe = awaitable(_session.Session.unsubscribe)
    check_consumer = awaitable(_session.Session.check_consumer)
    temporary_queue = awaitable(_session.Session.temporary_queue)
    temporary_topic = awaitable(_session.Session.temporary_topic)
    delete_temporary = awaitable(_session.Session.delete_temporary)
    acknowledge = awaitable(_session.Session.acknowledge)
    recover = awaitable(_session.Session.recover)
    commit = awaitable(_session.Session.commit)
    rollback = awaitable(_session.Session.rollback)
    transaction_id = awaitable(_session.Session.transaction_id)
    transaction_outcome = awaitable(_session.Session.transaction_outcome)
    flush = awaitable(_session.Session.flush)

    @property
    def mode(self) -> Mode:
        """When a received message is done with."""
        return self._blocking.mode

    @property
    def closed(self) -> bool:
        """Whether the program has closed it or its connection."""
        return self._blocking.closed

    @property
    def directory(self) -> Directory:
        """The names of destinations and connection factories."""
        return Directory(self._blocking.directory, Calls())

    @property
    def xa(self) -> XAResource:
        """The resource of a session in xa mode."""
        return XAResource(self._blocking.xa, self._calls)

    def session(self, mode: Mode = "auto", *, on_slow: OnSlow | None = None) -> Opening[Session]:
        """Open another session on the same connection."""

        async def open_it() -> Session:
            return Session(self._blocking.session(mode, on_slow=on_slow))

        return Opening(open_it())

    async def send(self, destination: str, body: Content = None, **options: Unpack[SendOptions]) -> Message:
        """Send as zjms.Session.send() does. If this is cancelled, the message may or may not be sent."""
        sender = self._sender
        message = sender.compose(Message, body, options) if options else Message(body)
        return await send(sender, self._calls, message, sender.resolve(destination))

    async def browse(
        self, queue: str, selector: str | None = None, *, which: str = "waiting"
    ) -> AsyncIterator[Message]:
        """Iterate over a queue's "waiting", "delayed", "all" or "outgoing" messages, and remove nothing."""
        browser = await self._calls.run(partial(self._blocking._open_browser, queue, selector, which))
        while message := await self._calls.run(lambda: _native.browser_next(browser, Message)):
            yield message

    async def browse_subscription(
        self, name: str, selector: str | None = None, *, which: str = "waiting", client_id: str | None = None
    ) -> AsyncIterator[Message]:
        """Browse a durable or shared subscription. `client_id` is needed only if several have the name."""
        opening = partial(self._blocking._open_subscription_browser, name, selector, which, client_id)
        browser = await self._calls.run(opening)
        while message := await self._calls.run(lambda: _native.browser_next(browser, Message)):
            yield message

    def _requesting_session(self) -> Session:
        blocking = self._blocking._requesting_session()
        if blocking is self._blocking:
            return self
        if self._requester is None:
            self._requester = Session(blocking)
        return self._requester

    async def request(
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
            await self.check_consumer(destination)
        session = self._requesting_session()
        consumers = session._blocking._replies
        destination = self._sender.resolve(destination)
        blocking = consumers.take_idle(destination) or await session._calls.run(partial(consumers.open, destination))
        with consumers.exchange(blocking) as exchange:
            replies = Consumer(blocking, session._calls)
            options["reply_to"] = replies.destination
            request = await session.send(destination, body, **options)
            deadline = monotonic() + seconds
            while True:
                reply = await replies.receive(max(deadline - monotonic(), 0))
                if exchange.accept(request, reply, timeout) and reply:
                    return reply

    async def reply(self, request: MessageBase, body: Content = None, **options: Unpack[SendOptions]) -> Message:
        """Answer a request. Raises DestinationError if its sender has stopped waiting."""
        return await self.send(_session.address_reply(request, options), body, **options)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        """Commit when the block ends, or roll back if it raises. The session must be in transacted mode."""
        with self._blocking._transaction_block():
            try:
                yield self
                # If this is cancelled before it begins, the work must not be left to the next transaction.
                await self.commit()
            except BaseException:
                with suppress(ClosedError):
                    await self.rollback()
                raise


class Connection(Session):
    """A connection together with its first session. Closing it closes all its sessions."""

    _blocking: _connection.Connection

    start = awaitable(_connection.Connection.start)
    stop = awaitable(_connection.Connection.stop)

    @property
    def client_id(self) -> str | None:
        """The owner of its unshared durable subscriptions."""
        return self._blocking.client_id

    @property
    def home(self) -> str:
        """The folder through which this host's programs meet."""
        return self._blocking.home


def connect(**options: Unpack[_connection.ConnectOptions]) -> Opening[Connection]:
    """Open a connection as zjms.connect() does. `on_error` is called on the event loop."""

    async def open_it() -> Connection:
        if on_error := options.get("on_error"):
            check_callback("on_error", on_error)
            loop = asyncio.get_running_loop()

            def report(error: Error) -> None:
                loop.call_soon_threadsafe(on_error, error)

            options["on_error"] = report
        return Connection(await in_thread(_connection.connect, **options))

    return Opening(open_it())
