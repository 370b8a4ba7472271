"""Listeners, each on a Python thread of its own. Those of one session run one at a time."""

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress

from . import _native
from ._errors import ClosedError, Error, StateError
from ._message import Message
from ._outcomes import log
from ._state import ConnectionState, SessionState

_DEFERRING = inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction


def check_callback(what: str, function: object) -> None:
    """Calling a coroutine or generator function runs none of its code, so what it was given would be lost."""
    if function is None:
        return
    if not callable(function):
        raise TypeError(f"{what} is a function or None, not {function!r}")
    if any(test(function) for test in _DEFERRING):
        raise TypeError(f"{what} is called but never awaited or iterated, so {function!r} cannot be async or yield")


class Listener(threading.Thread):
    def __init__(self, session: SessionState, consumer: _native.Handle, function: Callable[[Message], object]) -> None:
        super().__init__(name="zjms-listener", daemon=True)
        self.session = session
        self._consumer = consumer
        self._function = function
        self._is_cancelled = False
        session.connection.listeners.add(self)

    def run(self) -> None:
        try:
            while not self._is_cancelled:
                _native.consumer_wait(self._consumer, None)
                with self.session.listening:
                    if not self._is_cancelled:
                        self._handle_next()
        except Error as error:
            if not self._is_cancelled:
                self._report(error)
        finally:
            self.session.connection.listeners.discard(self)

    def _handle_next(self) -> None:
        message = _native.consumer_poll_deferred(self._consumer, Message)
        if message is None:
            return
        is_handled = False
        try:
            if inspect.iscoroutine(result := self._function(message)):
                result.close()
                raise TypeError("the listener returned a coroutine, which nothing awaits: use zjms.aio")
            is_handled = True
        except BaseException:
            log.exception("the listener failed on %s from %s", message.id, message.destination)
        _native.consumer_settle(self._consumer, is_handled)

    def _report(self, error: Error) -> None:
        if on_error := self.session.connection.on_error:
            on_error(error)
        else:
            log.error("a listener has stopped: %s", error)

    def cancel(self) -> None:
        self._is_cancelled = True
        with suppress(ClosedError):
            _native.consumer_wake(self._consumer)

    def await_return(self) -> None:
        """Wait until the function is not running, unless it is the caller."""
        with self.session.listening:
            pass


def listeners_of(connection: ConnectionState, session: SessionState | None, action: str) -> list[Listener]:
    """List those that an action on the session, or else on the whole connection, has to wait for."""
    if connection.handle.inherited:
        return []
    listeners = [each for each in connection.listeners.copy() if session in (None, each.session)]
    if threading.current_thread() in listeners:
        raise StateError(f"a listener cannot {action} its own {'session' if session else 'connection'}")
    return listeners


def end_all(listeners: list[Listener]) -> None:
    for listener in listeners:
        listener.cancel()
    for listener in listeners:
        listener.await_return()
