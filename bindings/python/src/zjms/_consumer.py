"""Receiving."""

from collections.abc import Callable
from time import monotonic

from . import _native, _workers
from ._closing import Closing
from ._errors import ClosedError, StateError
from ._listener import Listener, check_callback, end_all
from ._message import Message
from ._state import SessionState
from ._values import check_timeout

# A shorter wait could end before a queued message has had time to come, so the dispatcher is asked as well.
SHORT_TIMEOUT = 0.1


class Consumer(_native.Receiving, Closing):
    """Receives from a queue, a topic or a subscription. Iterating gives messages until it is closed."""

    def __init__(self, session: SessionState, handle: _native.Handle, destination: str, selector: str | None) -> None:
        self._session = session
        self._handle = self._fast_handle = handle
        self._message_class = Message
        self._listener: Listener | None = None
        self._is_closing = False
        self.destination = destination
        self.selector = selector

    def _plan_receive(self, timeout: float | None = None) -> tuple[_native.Handle, type[Message], float, bool]:
        """Give the handle, the class of messages, the deadline, and whether to ask the dispatcher at the end."""
        if self._listener:
            raise StateError("the consumer has a listener, which gets its messages: call listen(None) first")
        seconds = check_timeout(timeout)
        return self._handle, Message, monotonic() + seconds, seconds < SHORT_TIMEOUT

    def _await_message(self, deadline: float) -> bool:
        """Wait a while, unless the deadline has passed."""
        if (left := deadline - monotonic()) > 0:
            _native.consumer_wait(self._handle, min(left, _workers.LONGEST_WAIT))
        return left > 0

    def __iter__(self) -> "Consumer":
        return self

    def _ends_iteration(self, failure: type[BaseException]) -> bool:
        return issubclass(failure, ClosedError) and bool(self.closed)

    def listen(self, listener: Callable[[Message], object] | None) -> None:
        """Have each message given to a function on another thread, or with None no longer.

        In auto mode a message is acknowledged when the function returns, and delivered again if it raises.
        """
        check_callback("a listener", listener)
        if listener is not None:
            _native.consumer_wake(self._handle)  # It raises if the consumer is closed.
        earlier, self._listener = self._listener, None
        if earlier and not self._handle.inherited:
            end_all([earlier])
        self._fast_handle = self._handle if listener is None else None
        if listener is not None:
            self._listener = thread = Listener(self._session, self._handle, listener)
            thread.start()

    @property
    def missed(self) -> int:
        """How many messages of a live topic it has missed so far, by being too slow."""
        return _native.consumer_missed(self._handle)

    @property
    def missed_unknown(self) -> bool:
        """Whether a gap of unknown size follows the last message that it received from a live topic."""
        return _native.consumer_missed_unknown(self._handle)

    def drained(self) -> bool:
        """Ask whether no matching message is waiting, is held by another consumer, or awaits a retry."""
        return _workers.call(_native.consumer_drained, self._handle)

    def fileno(self) -> int:
        """Give a descriptor for select(), which is readable while there is a message, an error or a new gap."""
        return _native.consumer_fd(self._handle)

    @property
    def closed(self) -> bool:
        """Whether the program has closed it, its session or its connection."""
        return self._is_closing or self._session.closed

    def close(self) -> None:
        """Wait for its listener, and wake its waiting receives. Any thread may close, at any time."""
        self.listen(None)
        self._is_closing = True
        _workers.call(self._handle.close)
