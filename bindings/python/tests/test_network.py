import os
import socket
import subprocess

import pytest
from support import PATIENCE, QUEUE

import zjms


@pytest.fixture
def address():
    """The port stays bound, so the kernel gives it to nobody else, but a dispatcher may listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def shop(tmp_path, address, zjms_settings, monkeypatch):
    """The options of a user who has a settings file and no home. A temporary dispatcher would open no port."""
    for timeout, seconds in zjms_settings.items():
        monkeypatch.setenv(f"ZJMS_{timeout.upper()}", f"{seconds}s")
    server = {**os.environ, "ZJMS_HOME": str(tmp_path / "home"), "ZJMS_CLIENT_LISTEN": address}
    file = tmp_path / "shop.conf"
    subprocess.run(["zjms-dispatcher", "--detach"], env=server, check=True)
    try:
        subprocess.run(["zjms-admin", "user", "add", "shop", "--out", file], env=server, check=True)
        for right in "send", "receive":
            subprocess.run(["zjms-admin", "user", "grant", "shop", right, QUEUE], env=server, check=True)
        yield {"settings_file": file, "home": tmp_path / "absent"}
    finally:
        subprocess.run(["zjms-dispatcher", "--stop"], env=server, check=True)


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
