"""A class for each error code of the library."""

import builtins
import os
from typing import ClassVar

_CLASSES: dict[int, type["Error"]] = {}


class Error(Exception):
    """The base of all that zjms raises. Except after InDoubtError, the work was not done."""

    code: int = 0
    """The library's zjms_err_t."""
    retriable: bool = False
    """Whether the work was certainly not done, and the same call may succeed later."""
    _codes: ClassVar[tuple[int, ...]] = ()

    def __init_subclass__(cls) -> None:
        for code in vars(cls).get("_codes", ()):
            _CLASSES[code] = cls
        cls.code = cls._codes[0] if cls._codes else 0


class InvalidArgumentError(Error, ValueError):
    """An argument is wrong."""

    _codes: ClassVar[tuple[int, ...]] = (1,)


class DestinationError(InvalidArgumentError):
    """The destination is malformed or gone."""

    _codes = (8,)


class SelectorError(InvalidArgumentError):
    """The selector is malformed."""

    _codes = (9,)


class FormatError(InvalidArgumentError):
    """A message cannot hold that value there."""

    _codes = (11, 10, 12, 13, 17, 18)


class TooLargeError(InvalidArgumentError):
    """A message, name, selector or transaction is past its limit."""

    _codes = (23,)


class TimeoutError(Error, builtins.TimeoutError):
    """Nothing happened in time."""

    _codes = (3,)


class StateError(Error):
    """The call is not allowed now, or on this object."""

    _codes: ClassVar[tuple[int, ...]] = (5, 14, 19)


class ClosedError(StateError):
    """The object is closed, or was inherited through fork."""

    _codes = (4,)


class SecurityError(Error):
    """Access was refused."""

    _codes = (6,)


class ClientIdError(Error):
    """The client id is malformed or in use."""

    _codes = (7,)


class RolledBackError(Error):
    """The work was rolled back, and what was received comes again."""

    _codes = (15,)


class InDoubtError(Error):
    """The work may or may not have been done."""

    _codes = (20,)


class ResourceError(Error):
    """Memory, descriptors, threads or a budget ran out."""

    _codes: ClassVar[tuple[int, ...]] = (16, 2)


class FullError(ResourceError):
    """The destination or the disk is full."""

    _codes = (22,)


class UnreachableError(Error, ConnectionError):
    """A host that is needed cannot be reached."""

    _codes: ClassVar[tuple[int, ...]] = (31,)


class NoDispatcherError(UnreachableError):
    """No dispatcher runs in this home."""

    _codes = (21,)


class NoConsumerError(Error):
    """Nobody is consuming from the destination."""

    _codes = (34,)


class GapError(Error):
    """A consumer of a live topic missed messages, and none has come since. Only on_error gets it."""

    _codes = (35,)


class NotFoundError(Error, LookupError):
    """Nothing has that name."""

    _codes = (24,)


class ExistsError(Error):
    """The name is taken."""

    _codes = (25,)


class BusyError(Error):
    """The subscription or destination is in use."""

    _codes = (26,)


class ConfigError(Error):
    """A setting or a settings file is wrong."""

    _codes = (27,)


class InputOutputError(Error):
    """A file or socket failed, or what came from one is damaged."""

    _codes = (28, 29, 30)


class HeuristicCommitError(Error):
    """An administrator committed the XA branch."""

    _codes = (32,)


class HeuristicRollbackError(Error):
    """An administrator rolled the XA branch back."""

    _codes = (33,)


def from_code(code: int, detail: str, errno: int, retriable: bool) -> Error:
    error = _CLASSES.get(code, Error)(detail)
    error.code = code
    error.retriable = retriable
    if errno:
        error.__cause__ = OSError(errno, os.strerror(errno))
    return error
