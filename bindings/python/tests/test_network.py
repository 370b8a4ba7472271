import asyncio
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
from support import PATIENCE, QUEUE, TOPIC, wait_until

import zjms
import zjms.aio


@contextmanager
def free_address():
    """The port stays bound, so the kernel gives it to nobody else, but a dispatcher may listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def address():
    with free_address() as address:
        yield address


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


def run_in(home, *command):
    environment = {**os.environ, "ZJMS_HOME": str(home)}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def members(tmp_path, zjms_settings, monkeypatch):
    """The homes of a group of two, and the options of a user who dials them in that order."""
    for timeout, seconds in zjms_settings.items():
        monkeypatch.setenv(f"ZJMS_{timeout.upper()}", f"{seconds}s")
    homes, file = [tmp_path / "first", tmp_path / "second"], tmp_path / "shop.conf"
    with ExitStack() as stack:
        listens, urls = ([stack.enter_context(free_address()) for _ in homes] for _ in range(2))
        run_in(homes[0], "zjms-admin", "keygen", tmp_path / "group.key")
        for home, listen, url in zip(homes, listens, urls, strict=True):
            home.mkdir(0o700, exist_ok=True)
            (home / "zjms.conf").write_text(
                f"host = {home.name}\nkey_file = ../group.key\nlisten = {listen}\npeers = {listens[0]}\n"
                f"client_listen = {url}\n"
            )
            run_in(home, "zjms-dispatcher", "--detach")
            stack.callback(run_in, home, "zjms-dispatcher", "--stop")
        for home in homes:
            wait_until(lambda home=home: '"reachable":true' in run_in(home, "zjms-admin", "peer", "list", "--json"))
        admin = partial(run_in, homes[1], "zjms-admin")
        admin("queue", "create", QUEUE, "--owner", "second")
        admin("user", "add", "shop", "--out", file)
        for destination in QUEUE, TOPIC:
            admin("user", "grant", "shop", "send", destination)
        wait_until(lambda: TOPIC in run_in(homes[0], "zjms-admin", "user", "list", "--json"))
        with file.open("a") as settings:
            settings.write(f"url = {', '.join(urls)}\n")
        yield homes, {"settings_file": file, "home": tmp_path / "absent"}


def test_requests_work_at_once_after_a_move_to_another_member(members):
    (first, second), shop = members

    async def main(jms):
        async with zjms.aio.connect(**shop) as async_jms:

            async def expect_echoes():
                for destination in QUEUE, TOPIC:
                    assert jms.request(destination, "a", timeout=PATIENCE).body == "a"
                    assert (await async_jms.request(destination, "b", timeout=PATIENCE)).body == "b"

            await expect_echoes()
            run_in(first, "zjms-dispatcher", "--stop")
            # Each of these waits for its connection to move.
            jms.check_consumer(QUEUE)
            await async_jms.check_consumer(QUEUE)
            await expect_echoes()

    with zjms.connect(home=second) as service:
        for destination in QUEUE, TOPIC:
            service.consumer(destination).listen(lambda request: service.reply(request, request.body))
        with zjms.connect(**shop) as jms:
            asyncio.run(main(jms))
