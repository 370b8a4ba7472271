"""Messages, and the options of a send."""

import reprlib
from collections.abc import Mapping
from concurrent.futures import Future
from typing import TypeAlias, TypedDict

from . import _native, _outcomes, _workers
from ._values import Body, Kind, Value

Content: TypeAlias = Body | _native.BaseMessage


class SendOptions(TypedDict, total=False):
    """The keywords of every send, and of Message()."""

    properties: Mapping[str, Value] | None
    """Values that selectors can test: None, bool, int, float or str."""
    correlation_id: str | bytes | None
    type: str | None
    reply_to: str | None
    persistent: bool
    """Whether the message outlives its dispatcher. The default is True."""
    priority: int
    """From 0, the lowest, to 9. The default is 4."""
    ttl: float | None
    """Seconds until it expires. The default, like 0, is never."""
    delay: float | None
    """Seconds until it may be delivered."""
    kind: Kind
    """Needed only for a text or object message whose body is None."""


class MessageBase(_native.BaseMessage):
    """What the messages of zjms and of zjms.aio share."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<Message {reprlib.repr(self.body)} id={self.id} destination={self.destination}>"


class Message(MessageBase):
    """A body with its properties and headers. Sending one sends a copy, with any changes to its dicts or list."""

    __slots__ = ()

    def acknowledge(self) -> None:
        """Be done with this message in individual mode, or with all that the session has received in client mode."""
        if self._acknowledge_waits:
            _workers.call(_native.message_acknowledge, self, 0)
        else:
            _native.message_acknowledge(self, 0)

    def acknowledge_async(self) -> Future[None]:
        """Begin acknowledge(). The future is done once that is synced to disk."""
        return _outcomes.begin(_native.message_acknowledge, self)

    def release(self, delay: float | None = None, *, reason: str | None = None) -> None:
        """In individual mode, have it delivered again after `delay` seconds, or after the redelivery_delay setting.

        If this was its last delivery, the dead letter gives `reason`.
        """
        _native.message_release(self, delay, reason)

    def reject(self, reason: str | None = None) -> None:
        """In individual mode, move it to its dead-letter queue."""
        _workers.call(_native.message_reject, self, reason)
