import socket
import subprocess

import pytest
from support import PATIENCE, QUEUE

import zjms


@pytest.fixture
def extra_settings():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return {"client_listen": f"tcp://127.0.0.1:{listener.getsockname()[1]}"}


@pytest.fixture
def shop(zjms_dispatcher, tmp_path):
    """The options of a user who has a settings file and no home."""
    file = tmp_path / "shop.conf"
    for words in ("add", "shop", "--out", file), ("grant", "shop", "send", QUEUE), ("grant", "shop", "receive", QUEUE):
        subprocess.run(["zjms-admin", "user", *words], check=True, capture_output=True)
    return {"settings_file": file, "home": tmp_path / "absent"}


def test_a_user_sends_and_receives_within_its_rights(shop):
    with zjms.connect(**shop) as jms:
        jms.send(QUEUE, "hello")
        assert jms.consumer(QUEUE).receive(PATIENCE).properties["JMSXUserID"] == "shop"
        with pytest.raises(zjms.SecurityError, match="may not send"):
            jms.send("queue:other", "hello")
    assert not shop["home"].exists()


def test_a_wrong_password_is_a_security_error(shop):
    with pytest.raises(zjms.SecurityError, match="password"):
        zjms.connect(**shop, user="shop", password="wrong")
