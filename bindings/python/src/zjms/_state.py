"""What a connection or a session shares with all that is made from it.

Children refer to these and never to the public objects, so there are no cycles, and what a program drops is closed.
"""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar

from . import _native, _outcomes
from ._directory import Directory, Path
from ._errors import Error

if TYPE_CHECKING:
    from ._listener import Listener

_T = TypeVar("_T")
Mode: TypeAlias = Literal["auto", "client", "individual", "transacted", "dups_ok", "xa"]
OnSlow: TypeAlias = Literal["block", "drop", "conflate"]

_LITERAL_PREFIXES = ("queue:", "topic:")
_MODES = {"auto": 1, "client": 2, "individual": 4, "transacted": 0, "dups_ok": 3, "xa": -1}
_ON_SLOW = {"block": 0, "drop": 1, "conflate": 2, None: -1}


def _choose(what: str, choices: Mapping[_T, int], choice: _T) -> int:
    if choice not in choices:
        raise ValueError(f"{what} is one of {', '.join(map(repr, choices))}, not {choice!r}")
    return choices[choice]


class ConnectionState:
    def __init__(self, factory: _native.Handle, names_file: Path | None, names: Mapping[str, str] | None) -> None:
        self.factory = factory
        self.names = names_file, dict(names or {})
        self.closed = False
        self.listeners: set[Listener] = set()
        self.on_error: Callable[[Error], object] | None = None
        self._directory: Directory | None = None

    def open(self, user: str | None, password: str | None) -> None:
        token = 0
        if self.on_error:
            # The handler may refer to the connection, so only the connection may hold it.
            reference = weakref.ref(self)

            def report(error: Error) -> None:
                if (state := reference()) and state.on_error:
                    state.on_error(error)

            token = _outcomes.add_error_handler(report)
            weakref.finalize(self, _outcomes.remove_error_handler, token)
        self.handle = _native.connection_new(self.factory, user, password, token)

    @property
    def directory(self) -> Directory:
        if self._directory is None:
            self._directory = Directory(self.factory, *self.names)
        return self._directory

    def resolve(self, name: str) -> str:
        return name if isinstance(name, str) and name.startswith(_LITERAL_PREFIXES) else self.directory.lookup(name)


class SessionState:
    def __init__(self, connection: ConnectionState, mode: Mode, on_slow: OnSlow | None) -> None:
        self.connection = connection
        self.mode = mode
        self.handle = _native.session_new(
            connection.handle, _choose("mode", _MODES, mode), _choose("on_slow", _ON_SLOW, on_slow)
        )
        self.is_closing = False
        self.listening = threading.RLock()  # held while one of its listeners has a message
        _flush_when_process_ends(self)

    @property
    def closed(self) -> bool:
        return self.is_closing or self.connection.closed


def _flush_if_open(reference: weakref.ref[SessionState]) -> None:
    if (session := reference()) and not session.closed:
        _native.session_flush(session.handle)


def _flush_when_process_ends(session: SessionState) -> None:
    """The library flushes at exit(), but a child of multiprocessing ends with _exit()."""
    if "multiprocessing.util" in sys.modules:
        import multiprocessing.util

        if multiprocessing.parent_process():
            multiprocessing.util.Finalize(session, _flush_if_open, (weakref.ref(session),), exitpriority=0)
