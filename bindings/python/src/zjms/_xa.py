"""XA: a session's part in global transactions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import NamedTuple

from . import _native, _workers
from ._errors import Error

_Step = IntEnum("_Step", "START END PREPARE COMMIT ROLLBACK FORGET", start=0)
_JOIN, _SUSPEND, _SUCCESS, _RESUME, _FAIL = 0x00200000, 0x02000000, 0x04000000, 0x08000000, 0x20000000


class Xid(NamedTuple):
    """The name of a branch of a global transaction."""

    format_id: int
    global_id: bytes
    branch: bytes = b""


class XAResource:
    """What a transaction manager drives. Get it from `Session.xa`; zjms_xa(3) has the rules."""

    def __init__(self, session: _native.Handle) -> None:
        self._handle = session

    def _step(self, step: _Step, xid: Xid, argument: int = 0) -> bool:
        return _workers.call(_native.xa_step, self._handle, step, xid.format_id, xid.global_id, xid.branch, argument)

    def start(self, xid: Xid, *, join: bool = False, resume: bool = False) -> None:
        """Assign the session's work from now on to a branch."""
        self._step(_Step.START, xid, (_JOIN if join else 0) | (_RESUME if resume else 0))

    def end(self, xid: Xid, *, suspend: bool = False, fail: bool = False) -> None:
        """End the session's work on a branch. After `fail`, that can only roll back."""
        self._step(_Step.END, xid, (_SUSPEND if suspend else 0) | (_FAIL if fail else 0) or _SUCCESS)

    @contextmanager
    def branch(self, xid: Xid) -> Iterator[None]:
        """Start a branch and end it, ready to be prepared. If the block raises, roll it back."""
        self.start(xid)
        try:
            yield
        except BaseException:
            self._abandon(xid)
            raise
        self.end(xid)

    def _abandon(self, xid: Xid) -> None:
        # The block's own exception is the one to report, and a branch that is not prepared cannot commit by itself.
        with suppress(Error):
            self.end(xid, fail=True)
        with suppress(Error):
            self.rollback(xid)

    def prepare(self, xid: Xid) -> bool:
        """Sync a branch to disk, and tell whether it awaits a decision. One with no work is finished already."""
        return not self._step(_Step.PREPARE, xid)

    def commit(self, xid: Xid, *, one_phase: bool = False) -> None:
        """Commit a branch that is prepared, or with `one_phase` one that is not."""
        self._step(_Step.COMMIT, xid, one_phase)

    def rollback(self, xid: Xid) -> None:
        """Roll a branch back, prepared or not."""
        self._step(_Step.ROLLBACK, xid)

    def forget(self, xid: Xid) -> None:
        """Forget a branch that an administrator completed."""
        self._step(_Step.FORGET, xid)

    def recover(self) -> list[Xid]:
        """List the host's branches that are prepared, or that an administrator completed."""
        return [Xid(*fields) for fields in _workers.call(_native.xa_recover, self._handle)]

    def set_timeout(self, timeout: float | None) -> None:
        """Set how long later branches may stay unprepared: seconds, None for ever, or 0 for the default."""
        _workers.call(_native.xa_set_timeout, self._handle, timeout)

    def is_same_manager(self, other: "XAResource") -> bool:
        """Tell whether both belong to one home, and so can join each other's branches."""
        return _native.xa_is_same_manager(self._handle, other._handle)
