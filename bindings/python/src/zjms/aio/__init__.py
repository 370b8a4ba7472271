"""zjms for asyncio: the same classes, whose waiting methods are coroutines. The errors and values are those of zjms."""

from ._consumer import Consumer
from ._message import Message
from ._producer import Producer
from ._session import Connection, Directory, Session, XAResource, connect
from ._wrapper import Opening

__all__ = ["Connection", "Consumer", "Directory", "Message", "Opening", "Producer", "Session", "XAResource", "connect"]
