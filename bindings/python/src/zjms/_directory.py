"""Settings and names."""

import os
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from . import _native, _workers

Path: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = Mapping[str, str | int | float | bool]


def encode_path(path: Path | None) -> bytes | None:
    return None if path is None else os.fsencode(path)


def setting_text(key: str, value: str | float) -> str:
    """Spell a value as zjms.conf(5) does. A number is seconds where the setting is a duration."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and key.endswith(("_timeout", "_delay", "_retention")):
        return "forever" if value == float("inf") else f"{value:.3f}s"
    return str(value)


def encode_entries(entries: Settings | None) -> tuple[bytes, ...]:
    pairs = (entries or {}).items()
    return tuple(os.fsencode(text) for key, value in pairs for text in (key, setting_text(key, value)))


class Binding(NamedTuple):
    """One name in the directory."""

    name: str
    kind: Literal["destination", "factory"]
    target: str
    """A destination, or a factory's settings file, which may be empty."""
    source: Literal["file", "group", "built-in"]


_KINDS: dict[int, Literal["destination", "factory"]] = {1: "destination", 2: "factory"}
_SOURCES: dict[int, Literal["file", "group", "built-in"]] = {1: "file", 2: "group", 3: "built-in"}


class Directory:
    """The names of destinations and connection factories. Get it from `Session.directory`."""

    def __init__(self, factory: _native.Handle, path: Path | None, names: Mapping[str, str] | None) -> None:
        self._handle = _native.directory_new(factory, encode_path(path), encode_entries(names))

    def lookup(self, name: str) -> str:
        """Give the destination that has this name, as "queue:NAME" or "topic:NAME"."""
        return _native.directory_lookup(self._handle, name)

    def bindings(self, prefix: str = "") -> list[Binding]:
        """List the names that start with `prefix`."""
        found = _native.directory_list(self._handle, prefix)
        return [Binding(name, _KINDS[kind], target, _SOURCES[source]) for name, kind, target, source in found]

    def bind(self, name: str, destination: str, *, replace: bool = False) -> None:
        """Give a destination a name in the whole group."""
        _workers.call(_native.directory_bind, self._handle, name, destination, replace)

    def bind_factory(self, name: str, settings_file: Path | None = None, *, replace: bool = False) -> None:
        """Give a settings file a name in the whole group, for `connect(factory=name)`."""
        _workers.call(_native.directory_bind_factory, self._handle, name, encode_path(settings_file), replace)

    def unbind(self, name: str) -> None:
        """Remove a name from the group."""
        _workers.call(_native.directory_unbind, self._handle, name)
