import pytest

import zjms


@pytest.fixture
def extra_settings():
    return {}


@pytest.fixture
def zjms_settings(extra_settings):
    """A busy machine must not fail a test, nor a timeout rescue one."""
    timeouts = ("connect_timeout", "send_timeout", "close_timeout", "stall_timeout")
    return {**dict.fromkeys(timeouts, 300), **extra_settings}


@pytest.fixture
def jms(zjms_dispatcher):
    with zjms.connect() as connection:
        yield connection
