"""The `with` statement of all that can be closed."""

from abc import ABC, abstractmethod
from typing import TypeVar

_C = TypeVar("_C", bound="Closing")


class Closing(ABC):
    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self: _C) -> _C:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
