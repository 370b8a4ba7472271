"""Connections."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypedDict

from . import _native, _workers
from ._directory import Path, Settings, encode_entries, encode_path
from ._errors import Error
from ._listener import check_callback, end_all, listeners_of
from ._session import Session
from ._state import ConnectionState, Mode, OnSlow, SessionState

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ConnectOptions(TypedDict, total=False):
    """The keywords of connect()."""

    mode: Mode
    """When the first session is done with a message that it has received. The default is "auto": at once."""
    on_slow: OnSlow | None
    """What live topics do when the first session's consumers cannot keep up."""
    client_id: str | None
    """The owner of durable subscriptions that are not shared."""
    home: Path | None
    """The folder through which this host's programs meet, in place of $ZJMS_HOME."""
    settings: Settings | None
    """Keys of zjms.conf(5), which win over files and the environment."""
    settings_file: Path | None
    factory: str | None
    """The name of a connection factory in the directory, whose settings the connection then has."""
    names: Mapping[str, str] | None
    """Entries of a jndi.properties file, as {"queue.jms/Orders": "orders"}."""
    names_file: Path | None
    """A jndi.properties file, in place of $ZJMS_JNDI."""
    user: str | None
    password: str | None
    on_error: Callable[[Error], object] | None
    """Told of a failure that no call could raise, such as a dispatcher that stays away."""


class Connection(Session):
    """A connection together with its first session. Closing it closes all its sessions."""

    @property
    def client_id(self) -> str | None:
        """The owner of its unshared durable subscriptions."""
        return _native.connection_client_id(self._state.connection.handle)

    @property
    def home(self) -> str:
        """The folder through which this host's programs meet."""
        return _native.factory_home(self._state.connection.factory)

    def stop(self) -> None:
        """Pause delivery, and wait for running listeners. Sending still works."""
        connection = self._state.connection
        listeners = listeners_of(connection, None, "stop")
        _native.connection_set_started(connection.handle, False)
        for listener in listeners:
            listener.await_return()

    def start(self) -> None:
        """Resume delivery."""
        _native.connection_set_started(self._state.connection.handle, True)

    def close(self) -> None:
        """Close every session. Raises InDoubtError if some of what was sent is not confirmed."""
        connection = self._state.connection
        end_all(listeners_of(connection, None, "close"))
        connection.closed = True
        _workers.call(connection.handle.close)


def _prepare(options: ConnectOptions) -> ConnectionState:
    settings = dict(options.get("settings") or {})
    if (home := options.get("home")) is not None:
        settings["home"] = os.fspath(home)
    factory = _native.factory_new(encode_path(options.get("settings_file")), encode_entries(settings))
    state = ConnectionState(factory, options.get("names_file"), options.get("names"))
    if (name := options.get("factory")) is not None:
        state.factory = _native.directory_lookup_factory(state.directory._handle, name)
    if (client_id := options.get("client_id")) is not None:
        _native.factory_set_client_id(state.factory, client_id)
    state.on_error = options.get("on_error")
    return state


def connect(**options: Unpack[ConnectOptions]) -> Connection:
    """Open a connection, which delivers at once. Live topics need no dispatcher."""
    if unknown := options.keys() - ConnectOptions.__optional_keys__:
        known = ", ".join(ConnectOptions.__annotations__)
        raise TypeError(f"connect() has no keyword {min(unknown)!r}; it takes {known}")
    check_callback("on_error", options.get("on_error"))
    state = _prepare(options)
    _workers.call(state.open, options.get("user"), options.get("password"))
    connection = Connection(SessionState(state, options.get("mode", "auto"), options.get("on_slow")))
    connection.start()
    return connection
