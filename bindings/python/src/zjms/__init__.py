"""JMS with no central broker, over ZeroMQ.

    with zjms.connect() as jms, jms.consumer("topic:greetings") as greetings:
        jms.send("topic:greetings", "Hello, world")
        print(greetings.receive().body)

zjms.aio offers the same for asyncio.
"""

from . import _native
from ._connection import Connection, ConnectOptions, connect
from ._consumer import Consumer
from ._directory import Binding, Directory
from ._errors import (
    BusyError,
    ClientIdError,
    ClosedError,
    ConfigError,
    DestinationError,
    Error,
    ExistsError,
    FormatError,
    FullError,
    GapError,
    HeuristicCommitError,
    HeuristicRollbackError,
    InDoubtError,
    InputOutputError,
    InvalidArgumentError,
    NoConsumerError,
    NoDispatcherError,
    NotFoundError,
    ResourceError,
    RolledBackError,
    SecurityError,
    SelectorError,
    StateError,
    TimeoutError,
    TooLargeError,
    UnreachableError,
)
from ._message import Message, SendOptions
from ._producer import Producer
from ._session import Outcome, Session
from ._state import Mode
from ._values import Body, Byte, Char, Float, Long, Object, Short, Value
from ._xa import XAResource, Xid

__version__ = _native.version
"""The version of the library that is running."""

__all__ = [
    "Binding",
    "Body",
    "BusyError",
    "Byte",
    "Char",
    "ClientIdError",
    "ClosedError",
    "ConfigError",
    "ConnectOptions",
    "Connection",
    "Consumer",
    "DestinationError",
    "Directory",
    "Error",
    "ExistsError",
    "Float",
    "FormatError",
    "FullError",
    "GapError",
    "HeuristicCommitError",
    "HeuristicRollbackError",
    "InDoubtError",
    "InputOutputError",
    "InvalidArgumentError",
    "Long",
    "Message",
    "Mode",
    "NoConsumerError",
    "NoDispatcherError",
    "NotFoundError",
    "Object",
    "Outcome",
    "Producer",
    "ResourceError",
    "RolledBackError",
    "SecurityError",
    "SelectorError",
    "SendOptions",
    "Session",
    "Short",
    "StateError",
    "TimeoutError",
    "TooLargeError",
    "UnreachableError",
    "Value",
    "XAResource",
    "Xid",
    "connect",
]
