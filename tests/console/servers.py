"""Real dispatchers and consoles on loopback, for the console's tests. Each test runs from a build directory."""

import http.client
import json
import os
import signal
import ssl
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from urllib.parse import urlencode, urlsplit

sys.path.append(str(Path(__file__).resolve().parents[1] / "docs"))
from harness import BUILD, SKIPPED_STATUS, environment, free_port, main

DEADLINE_S = 60 * float(os.environ.get("CK_TIMEOUT_MULTIPLIER", "1"))
PASSWORD = "correct horse: & <battery> "


def skip_all(missing: str) -> NoReturn:
    print(f"skipped: {Path(sys.argv[0]).name} needs {missing}")
    sys.exit(1 if os.environ.get("CI") else SKIPPED_STATUS)


def run_tests() -> None:
    if not (BUILD / "bin/zjms-console").exists():
        skip_all("a build with libmicrohttpd-dev")
    if "#define HAVE_SODIUM" not in (BUILD / "config.h").read_text():
        skip_all("a build with libsodium-dev")
    main()


def wait_until(condition: Callable[[], Any], what: Callable[[], str] = str) -> Any:
    deadline = time.monotonic() + DEADLINE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting; {what()}"
        time.sleep(0.02)
    return result


def stop(process: subprocess.Popen) -> None:
    process.send_signal(signal.SIGCONT)
    process.terminate()
    process.communicate(timeout=DEADLINE_S)


class Host:
    """A home and its dispatcher. What it starts ends with `stack`."""

    def __init__(self, stack: ExitStack, label: str = "alpha", settings: str = "") -> None:
        self.stack = stack
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="zjms-console-")))
        self.environment = environment(ZJMS_HOME=str(self.home))
        timeouts = "".join(
            f"{kind}_timeout = {DEADLINE_S / 4:.0f}s\n" for kind in ("connect", "send", "close", "stall")
        )
        (self.home / "zjms.conf").write_text(f"host = {label}\n{timeouts}{settings}\n")
        self.start()

    def start(self) -> None:
        with (self.home / "log").open("a") as log:
            self.dispatcher = self.spawn("zjms-dispatcher", stderr=log)
        wait_until(lambda: self.attempt("zjms-admin", "status").returncode == 0, (self.home / "log").read_text)

    def stop(self) -> None:
        stop(self.dispatcher)

    def spawn(self, *command: str, **options: Any) -> subprocess.Popen:
        process = subprocess.Popen(command, env=self.environment, **{"stdout": subprocess.DEVNULL, **options})
        self.stack.callback(lambda: process.poll() is None and stop(process))
        return process

    def attempt(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess:
        options = {"env": self.environment, "capture_output": True, "text": True, "timeout": DEADLINE_S * 2}
        return subprocess.run(command, input=stdin, cwd=self.home, **options)

    def run(self, *command: str, stdin: str = "") -> str:
        result = self.attempt(*command, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def admin(self, *words: str) -> list[dict]:
        return [json.loads(line) for line in self.run("zjms-admin", *words, "--json").splitlines()]

    def send(self, destination: str, *messages: dict | str) -> None:
        lines = [json.dumps(each if isinstance(each, dict) else {"text": each}) for each in messages]
        self.run("zjms-send", destination, "--json", stdin="\n".join(lines))

    def browse(self, queue: str) -> list[dict]:
        lines = self.run("zjms-recv", f"queue:{queue}", "--browse", "--json").splitlines()
        return [json.loads(line) for line in lines]

    def texts(self, queue: str) -> list[str]:
        return [message["text"] for message in self.browse(queue)]

    def shell(self, *commands: str) -> None:
        self.run("zjms-shell", stdin="\n".join(["createConnection", *commands]))

    def prepare_branch(self, xid: str, queue: str) -> None:
        work = [f"xaStart 0 {xid}", "send 0.0 prepared", f"xaEnd 0 {xid}", f"xaPrepare 0 {xid}"]
        self.shell("createXASession", f"createProducer 0 queue:{queue}", *work)

    def add_user(self, name: str, *grants: str) -> None:
        self.run("zjms-admin", "user", "add", name, "--password-stdin", stdin=PASSWORD)
        for grant in grants:
            self.admin("user", "grant", name, *grant.split())


def with_users() -> str:
    return f"client_listen = tcp://127.0.0.1:{free_port()}\n"


def start_database(stack: ExitStack) -> str:
    """A throw-away PostgreSQL server, as the setting that names it."""
    script = Path(__file__).resolve().parents[2] / "examples/postgresql.sh"
    has_server = subprocess.run([script, "find"], capture_output=True).returncode == 0
    if not has_server or "#define HAVE_LIBPQ" not in (BUILD / "config.h").read_text():
        assert not os.environ.get("CI"), "the package libpq-dev or postgresql is missing"
        raise unittest.SkipTest("it needs libpq-dev and postgresql")
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="zjms-console-"))
    port = str(free_port())
    subprocess.run([script, "init", folder], check=True)
    server = subprocess.Popen([script, "run", folder, port, "fsync=off"], stderr=subprocess.DEVNULL)
    stack.callback(lambda: (server.send_signal(signal.SIGQUIT), server.wait(DEADLINE_S)))
    subprocess.run([script, "await", port], check=True)
    return f"store = postgresql://zjms@127.0.0.1:{port}/postgres\nlease_timeout = {DEADLINE_S:.0f}s\n"


def start_group(stack: ExitStack, *labels: str, settings: str = "") -> list[Host]:
    key = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="zjms-console-"))) / "group.key"
    subprocess.run(["zjms-admin", "keygen", key], env=environment(), check=True, capture_output=True)
    hosts = []
    first = ""
    for label in labels:
        address = f"tcp://127.0.0.1:{free_port()}"
        first = first or address
        hosts.append(Host(stack, label, f"listen = {address}\npeers = {first}\nkey_file = {key}\n{settings}"))
    wait_until(lambda: all(sum(p["reachable"] for p in each.admin("peer", "list")) == len(hosts) - 1 for each in hosts))
    return hosts


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


class Console:
    """A console of one host, and a client of its API that holds the token."""

    def __init__(self, host: Host, *options: str, tls: ssl.SSLContext | None = None) -> None:
        command = ["zjms-admin", "console", "--listen", "127.0.0.1:0", "--interval", "100ms", *options]
        self.process = host.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.communicate()[1]
        self.base, _, self.token = self.address.partition("#token=")
        self.port = urlsplit(self.base).port
        self.tls = tls
        host.stack.callback(self.stop)

    def stop(self) -> None:
        """It must end cleanly, which under a sanitizer also means with no leak."""
        if not self.process.stdout.closed:
            self.process.terminate()
            complaints = self.process.communicate(timeout=DEADLINE_S)[1]
            assert self.process.returncode == 0, complaints

    def connect(self) -> http.client.HTTPConnection:
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=DEADLINE_S, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE_S)

    def request(self, method: str, path: str, body: Any = None, key: str | None = None, **headers: str) -> Reply:
        connection = self.connect()
        try:
            content = json.dumps(body) if isinstance(body, dict) else body
            authorization = f"Bearer {self.token if key is None else key}"
            connection.request(method, path, content, {"Authorization": authorization, **headers})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path: str, key: str | None = None, **query: Any) -> Any:
        reply = self.request("GET", f"/api/{path}?{urlencode(query)}", key=key)
        assert reply.status == 200, reply.text
        return reply.json

    def post(self, path: str, body: Any, key: str | None = None) -> Any:
        reply = self.request("POST", f"/api/{path}", body, key)
        assert reply.status == 200, reply.text
        return reply.json

    def log_in(self, user: str) -> str:
        return self.post("login", {"user": user, "password": PASSWORD}, key="")["key"]


class ServerTest(unittest.TestCase):
    """`shared` ends with the class, and `stack` with each test."""

    @classmethod
    def setUpClass(cls) -> None:
        cls.shared = ExitStack()
        cls.addClassCleanup(cls.shared.close)

    def setUp(self) -> None:
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)

    def assert_refused(self, reply: Reply, status: int, cause: str) -> None:
        self.assertEqual(reply.status, status, reply.text)
        self.assertIn(cause, reply.json["error"])
