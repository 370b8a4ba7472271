"""The JMS types that Python lacks. Each acts as its base, and keeps its own type when it is sent on."""

import math
import struct
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypeVar

Value: TypeAlias = bool | int | float | str | bytes | bytearray | memoryview | None
Body: TypeAlias = str | bytes | bytearray | memoryview | Mapping[str, Value] | list[Any] | tuple[Value, ...] | None
Kind: TypeAlias = Literal["none", "text", "bytes", "map", "stream", "object"]

_I = TypeVar("_I", bound="_Integer")


class _Integer(int):
    __slots__ = ()
    _bits: ClassVar[int]

    def __new__(cls: type[_I], value: SupportsIndex) -> _I:
        self = super().__new__(cls, value)
        if not -(1 << cls._bits - 1) <= self < 1 << cls._bits - 1:
            raise OverflowError(f"a {cls.__name__} has {cls._bits} signed bits, which cannot hold {self}")
        return self


class Byte(_Integer):
    """Java's byte: 8 signed bits."""

    __slots__ = ()
    _bits = 8


class Short(_Integer):
    """Java's short: 16 signed bits."""

    __slots__ = ()
    _bits = 16


class Long(_Integer):
    """Java's long, for a number so small that it would otherwise be sent as an int."""

    __slots__ = ()
    _bits = 64


class Float(float):
    """Java's float: single precision, to which the value is rounded."""

    __slots__ = ()

    def __new__(cls, value: SupportsFloat) -> "Float":
        return super().__new__(cls, struct.unpack("<f", struct.pack("<f", value))[0])


class Char(str):
    """Java's char: one UTF-16 code unit, in a map or a stream."""

    __slots__ = ()

    def __new__(cls, value: str) -> "Char":
        if ord(value) > 0xFFFF:
            raise ValueError(f"a Char is one UTF-16 code unit, and {value!r} takes two")
        return super().__new__(cls, value)


class Object(bytes):
    """The body of an object message: whatever the sender serialized. zjms never unpickles it."""

    __slots__ = ()


def check_timeout(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not timeout >= 0:
        raise ValueError(f"a timeout is None or a number of seconds from 0, not {timeout!r}")
    return timeout
