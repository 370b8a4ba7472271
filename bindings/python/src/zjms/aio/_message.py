"""Messages."""

from .. import _native
from .._message import MessageBase
from ._wrapper import in_thread


class Message(MessageBase):
    """A zjms.Message whose methods are coroutines."""

    __slots__ = ()

    async def acknowledge(self) -> None:
        """Be done with this message in individual mode, or with all that the session has received in client mode."""
        if self._acknowledge_waits:
            await in_thread(_native.message_acknowledge, self, 0)
        else:
            _native.message_acknowledge(self, 0)

    async def release(self, delay: float | None = None, *, reason: str | None = None) -> None:
        """In individual mode, have it delivered again after `delay` seconds, or after the redelivery_delay setting.

        If this was its last delivery, the dead letter gives `reason`.
        """
        _native.message_release(self, delay, reason)

    async def reject(self, reason: str | None = None) -> None:
        """In individual mode, move it to its dead-letter queue."""
        await in_thread(_native.message_reject, self, reason)
