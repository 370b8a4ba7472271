"""The fixtures that pytest finds once zjms is installed."""

from collections.abc import Iterator

import pytest

from ._directory import Settings
from .testing import TemporaryDispatcher


@pytest.fixture
def zjms_settings() -> Settings:
    """The settings of zjms_dispatcher. Override or parametrize this to change them."""
    return {}


@pytest.fixture
def zjms_dispatcher(zjms_settings: Settings, monkeypatch: pytest.MonkeyPatch) -> Iterator[TemporaryDispatcher]:
    """A dispatcher for this test alone, which zjms.connect() and child processes then use."""
    with TemporaryDispatcher(zjms_settings) as dispatcher:
        for name, value in dispatcher.environment.items():
            monkeypatch.setenv(name, value)
        yield dispatcher
