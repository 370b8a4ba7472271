#!/usr/bin/python3 -B
"""Who may use the console, with which rights, and within which limits."""

import base64
import copy
import shutil
import ssl

from servers import BUILD, PASSWORD, Console, Host, ServerTest, environment, run_tests, wait_until, with_users

PRIVATE = [
    ("GET", "/metrics"),
    ("GET", "/api/rights"),
    ("GET", "/api/overview"),
    ("GET", "/api/queues"),
    ("GET", "/api/history"),
    ("GET", "/api/commands/status"),
    ("POST", "/api/commands/queue.create?name=q"),
    ("GET", "/api/messages?destination=queue:q"),
    ("POST", "/api/messages?destination=queue:q"),
    ("POST", "/api/watches?destination=topic:t"),
    ("GET", "/api/watches/x"),
    ("DELETE", "/api/watches/x"),
    ("POST", "/api/logout"),
]


class Guards(ServerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = Host(cls.shared, settings=with_users())
        cls.console = Console(cls.host, "--allow-host", "Ops.Example")

    def test_every_call_needs_the_token(self):
        token = self.console.token
        self.assertRegex(self.console.address, r"^http://127\.0\.0\.1:\d+/#token=[0-9a-f]{32}$")
        for method, path in PRIVATE:
            for key in ["", token[:-1], token + token, "0" * 32]:
                self.assertEqual(self.console.request(method, path, key=key).status, 401, path)
        self.assertEqual(self.console.request("GET", f"/api/queues?token={token}", key="").status, 401)
        self.assert_refused(self.console.request("POST", "/api/login", {"token": ""}, key=""), 401, "token")

    def test_another_site_is_refused_even_with_the_token(self):
        port = self.console.port
        for origin in ["http://other.example", "null", f"http://127.0.0.1:{port + 1}", f"http://127.0.0.1:{port}.x"]:
            reply = self.console.request("POST", "/api/commands/queue.create", {"name": "foreign"}, Origin=origin)
            self.assert_refused(reply, 403, "another site")
        for host in [f"other.example:{port}", "127.0.0.1.other.example", "localhost.other.example"]:
            self.assert_refused(self.console.request("GET", "/", Host=host, Origin=f"http://{host}"), 403, "not called")
        for host in [f"localhost:{port}", "[::1]:9", "ops.example"]:
            self.assertEqual(
                self.console.request("GET", "/api/queues", Host=host, Origin=f"https://{host}").status, 200
            )
        self.assertEqual(self.console.get("queues", name="foreign")["matched"], 0)

    def test_every_reply_has_the_policy_and_no_cookie(self):
        for method, path in [("GET", "/"), ("GET", "/main.js"), ("GET", "/../zjms.conf"), ("OPTIONS", "/api/login")]:
            headers = self.console.request(method, path).headers
            self.assertIn("default-src 'none'; script-src 'self';", headers["Content-Security-Policy"])
            self.assertEqual(
                (headers["Referrer-Policy"], headers["X-Content-Type-Options"]), ("no-referrer", "nosniff")
            )
            self.assertEqual((headers["Set-Cookie"], headers["Access-Control-Allow-Origin"]), (None, None))
        self.assertEqual(self.console.request("GET", "/../zjms.conf").status, 404)

    def test_a_large_body_is_refused_before_it_is_read(self):
        for path, size in [("/api/login", 129 << 10), ("/api/messages?destination=queue:q", 17 << 20)]:
            self.assert_refused(self.console.request("POST", path, **{"Content-Length": str(size)}), 413, "at most")
        with self.assertRaises(ConnectionError):
            self.console.request("POST", "/api/login", iter([bytes(64 << 10)] * 4))

    def test_messages_on_their_way_are_bounded(self):
        path = "/api/messages?destination=queue:bounded"
        console = Console(self.host)  # Another test's message counts until a moment after its reply.
        connections = [console.connect() for _ in range(8)]
        headers = {"Authorization": f"Bearer {console.token}", "Content-Length": "9", "Expect": "100-continue"}
        for connection in connections:
            self.addCleanup(connection.close)
            connection.request("POST", path, headers=headers)
            self.assertIn(b"100 Continue", connection.sock.recv(100))
        self.assert_refused(console.request("POST", path), 429, "8 messages")
        for connection in connections:
            connection.close()
        wait_until(lambda: console.request("POST", path).status == 400)
        console.stop()

    def test_an_argument_that_is_not_text_is_refused(self):
        for query in ["search=%ff", "search=a%00b", "%ff=1"]:
            self.assert_refused(self.console.request("GET", f"/api/queues?{query}"), 400, "UTF-8")

    def test_logins_end_and_are_bounded(self):
        keys = [self.console.post("login", {"token": self.console.token})["key"] for _ in range(17)]
        self.assertEqual(sum(self.console.request("GET", "/api/queues", key=key).status == 200 for key in keys), 16)
        self.console.post("logout", {}, keys[-1])
        self.assertEqual(self.console.request("GET", "/api/queues", key=keys[-1]).status, 401)

    def test_watches_are_bounded(self):
        ids = [self.console.post("watches", {"destination": "topic:t"})["id"] for _ in range(8)]
        self.assert_refused(self.console.request("POST", "/api/watches", {"destination": "topic:t"}), 429, "8 topics")
        for watch in ids:
            self.assertEqual(self.console.request("DELETE", f"/api/watches/{watch}").status, 200)
        self.assertEqual(self.host.admin("topic", "subscribers"), [])

    def test_a_user_sees_and_does_only_what_is_granted(self):
        console = self.console
        self.host.add_user("clerk", "receive queue:open", "send queue:inbox")
        self.host.send("queue:open", "readable")
        self.host.send("queue:hidden", "classified")
        self.host.admin("topic", "create", "hidden.news")
        self.host.admin("bind", "hidden/name", "queue:hidden")
        wait_until(lambda: console.get("history", of="queues", name="hidden")["depth"][-1])
        key = console.log_in("clerk")
        for path in ["overview", "queues", "topics", "commands/queue.list", "commands/topic.list", "commands/names"]:
            self.assertNotIn("hidden", str(console.get(path, key)), path)
        self.assertNotIn("hidden", console.request("GET", "/metrics", key=key).text)
        self.assertEqual(console.get("overview", key)["totals"]["depth"], 1)
        self.assertFalse(any(console.get("history", key, of="queues", name="hidden")["depth"]))
        self.assertEqual(
            console.get("messages", key, destination="queue:open")["rows"][0]["message"]["text"], "readable"
        )
        console.post("messages?destination=queue:inbox", {"text": "signed"}, key)
        self.assertEqual(self.host.browse("inbox")[0]["properties"]["JMSXUserID"], "clerk")
        for method, path, body in [
            ("GET", "messages?destination=queue:hidden", None),
            ("POST", "messages?destination=queue:open", {"text": "forged"}),
            ("POST", "watches", {"destination": "topic:hidden.news"}),
            ("POST", "commands/queue.purge", {"name": "open"}),
            ("POST", "commands/bind", {"name": "mine", "dest": "queue:hidden"}),
            ("POST", "commands/user.grant", {"name": "clerk", "right": "manage", "dest": "system"}),
            ("GET", "commands/why?dest=queue:hidden", None),
            ("GET", "commands/config.show", None),
            ("GET", "commands/user.list", None),
        ]:
            self.assert_refused(console.request(method, f"/api/{path}", body, key), 403, "clerk")
        self.assertEqual(self.host.texts("open"), ["readable"])

        self.host.admin("user", "revoke", "clerk", "receive", "queue:open")
        self.assertEqual(console.request("GET", "/api/messages?destination=queue:open", key=key).status, 403)
        self.host.admin("user", "remove", "clerk")
        wait_until(lambda: console.request("GET", "/api/queues", key=key).status == 401)

    def test_the_manager_of_one_queue_counts_and_deletes_chosen_messages(self):
        self.host.add_user("keeper", "manage queue:kept.>", "send queue:other")
        self.host.send("queue:kept.a", *[{"text": str(n), "properties": {"n": n}} for n in range(3)])
        key = self.console.log_in("keeper")
        for extra in [{"dry_run": True}, {"count": 1}]:
            reply = self.console.post("commands/queue.purge", {"name": "kept.a", "selector": "n = 1", **extra}, key)
            self.assertEqual(reply["rows"][0]["count"], 1)
        self.assertEqual(self.host.texts("kept.a"), ["0", "2"])

        def rights(key, **query):
            return {right for right, is_given in self.console.get("rights", key, **query).items() if is_given}

        self.assertEqual(rights(key), {"manage", "send"})
        self.assertEqual(rights(key, destination="queue:kept.a"), {"manage"})
        self.assertEqual(rights(key, destination="topic:kept.a"), set())
        self.assertEqual(rights(None), {"system", "manage", "send", "receive"})
        self.assertEqual(self.console.request("GET", "/api/rights?destination=kept.a", key=key).status, 400)

    def test_a_user_watches_a_topic_until_the_right_is_revoked(self):
        self.host.add_user("watcher", "receive topic:ticks")
        key = self.console.log_in("watcher")
        watch = "watches/" + self.console.post("watches", {"destination": "topic:ticks"}, key)["id"]
        self.assertEqual([row["on_slow"] for row in self.host.admin("topic", "subscribers")], ["drop"])
        self.host.send("topic:ticks", "tin")
        [row] = wait_until(lambda: self.console.get(watch, key)["rows"])
        self.assertEqual(row["message"]["text"], "tin")
        self.host.admin("user", "revoke", "watcher", "receive", "topic:ticks")
        wait_until(lambda: self.console.request("GET", f"/api/{watch}", key=key).status == 403)
        wait_until(lambda: not self.host.admin("topic", "subscribers"))

    def test_a_console_that_is_a_network_client_has_its_users_rights(self):
        self.host.admin("user", "add", "far", "--out", "far.conf")
        self.host.admin("user", "grant", "far", "receive", "queue:far")
        self.host.add_user("near", "receive queue:near")
        self.host.send("queue:far", "1")
        self.host.send("queue:near", "2")
        elsewhere = copy.copy(self.host)
        elsewhere.environment = environment(ZJMS_CONFIG=str(self.host.home / "far.conf"))
        console = Console(elsewhere)
        for key, queue in [(None, "far"), (console.log_in("near"), "near")]:
            self.assertEqual([row["name"] for row in console.get("queues", key)["rows"]], [queue])
        console.stop()

    def test_not_even_an_administrator_reaches_the_files_or_another_login(self):
        self.host.add_user("boss", "manage system")
        key = self.console.log_in("boss")
        factory = {"name": "f", "file": str(self.host.home / "zjms.conf")}
        self.assert_refused(self.console.request("POST", "/api/commands/factory.create", factory, key), 403, "token")
        for option in [{"out": str(self.host.home / "made.conf")}, {"password_stdin": True}]:
            reply = self.console.request("POST", "/api/commands/user.add", {"name": "made", **option}, key)
            self.assert_refused(reply, 400, "takes no argument")
        watch = "/api/watches/" + self.console.post("watches", {"destination": "topic:t"})["id"]
        self.assertEqual(self.console.request("GET", watch, key=key).status, 404)
        self.assertEqual(self.console.request("DELETE", watch).status, 200)

    def test_a_program_logs_in_with_a_header(self):
        self.host.add_user("scraper", "manage system")

        def scrape(credentials):
            header = "Basic " + base64.b64encode(credentials.encode()).decode()
            return self.console.request("GET", "/metrics", Authorization=header)

        self.assertIn("zjms_dispatcher_up 1\n", scrape(f"scraper:{PASSWORD}").text)
        self.assert_refused(self.console.request("GET", "/metrics", key=f"scraper:{PASSWORD}"), 401, "basic scheme")
        for credentials in [f"scraper:{PASSWORD.strip()}", "scraper:", "scraper", ":", "root:"]:
            self.assertEqual(scrape(credentials).status, 401, credentials)
        reply = self.console.request("POST", "/api/login", {"user": "nobody", "password": PASSWORD}, key="")
        self.assertEqual(reply.status, 401)
        self.host.run("zjms-admin", "user", "passwd", "scraper", "--password-stdin", stdin="another one")
        wait_until(lambda: scrape(f"scraper:{PASSWORD}").status == 401)
        self.assertEqual(scrape("scraper:another one").status, 200)

    def complaint(self, *options):
        result = self.host.attempt("zjms-admin", "console", *options)
        self.assertNotEqual(result.returncode, 0)
        return result.stderr

    def test_mistakes_in_the_options_are_named(self):
        self.assertIn("--tls-cert", self.complaint("--listen", "0.0.0.0:0"))
        self.assertIn("in use", self.complaint("--listen", f"127.0.0.1:{self.console.port}"))
        self.assertIn("HOST:PORT", self.complaint("--listen", "7680"))
        self.assertIn("go together", self.complaint("--tls-key", "zjms.conf"))
        any_port = ["--listen", "127.0.0.1:0"]
        self.assertIn("PEM", self.complaint(*any_port, "--tls-cert", "zjms.conf", "--tls-key", "zjms.conf"))
        self.assertIn("one token", self.complaint(*any_port, "--token-file", "zjms.conf"))

    def test_it_serves_tls(self):
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=a"
        )
        self.host.run("openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1")
        certificate, key = (str(self.host.home / name) for name in ("cert.pem", "key.pem"))
        trust = ssl.create_default_context(cafile=certificate)
        console = Console(self.host, "--tls-cert", certificate, "--tls-key", key, tls=trust)
        self.assertTrue(console.address.startswith("https://"))
        self.assertEqual(console.get("overview")["status"]["host"], "alpha")
        console.stop()

    def test_a_token_file_is_made_private_and_is_read_however_it_was_saved(self):
        path = self.host.home / "token"
        first = Console(self.host, "--token-file", str(path))
        token = path.read_text().strip()
        self.assertEqual((path.stat().st_mode & 0o777, first.token), (0o600, ""))
        path.write_bytes(f"\ufeff {token} \r\n\r\n".encode())
        for console in (first, Console(self.host, "--token-file", str(path))):
            self.assertIsNone(console.get("overview", token)["user"])
            console.stop()

    def test_zjms_admin_says_when_the_console_is_not_installed(self):
        alone = shutil.copy(BUILD / "bin/zjms-admin", self.host.home)
        self.assertIn("the console is not installed", self.host.attempt(alone, "console").stderr)
        self.assertNotIn("microhttpd", self.host.run("readelf", "-d", alone))


if __name__ == "__main__":
    run_tests()
