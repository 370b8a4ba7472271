#!/usr/bin/python3 -B
"""The console's JSON API, its metrics and its health check, with real dispatchers."""

import base64
import re
import signal
import socket
import threading
from collections import Counter

from servers import Console, Host, ServerTest, free_port, run_tests, start_group, wait_until

BODIES = [
    {"text": 'a "line"\n\u0000 \U0001f600'},
    {"text": None},
    {"bytes": "AP8Q"},
    {"object": "rO0ABXA="},
    {"map": {"most": {"long": "9223372036854775807"}, "small": {"byte": -3}, "__proto__": "x"}},
    {"stream": [{"long": "-9007199254740993"}, 1.5, None, {"char": "x"}, {"double": "NaN"}]},
    {},
]


class OneHost(ServerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = Host(cls.shared, settings="topic.blocking.on_slow = block")
        cls.console = Console(cls.host)

    def names(self, **query):
        return [row["name"] for row in self.console.get("queues", **query)["rows"]]

    def test_the_server_searches_sorts_and_pages(self):
        for name, depth in [("list.9", 1), ("list.10", 3), ("List.x", 2)]:
            self.host.send(f"queue:{name}", *["m"] * depth)
        self.console.post("commands/queue.create", {"name": "list.empty"})
        self.assertEqual(self.names(search="LIST.", sort="name"), ["List.x", "list.9", "list.10", "list.empty"])
        self.assertEqual(self.names(search="list.", sort="-depth", offset=1, limit=2), ["List.x", "list.9"])
        self.assertEqual(self.names(search="list.", only="unconsumed", sort="depth"), ["list.9", "List.x", "list.10"])
        self.assertEqual(self.names(name="list.1"), [])
        self.assertEqual(self.console.get("queues", search="list.", limit=1)["matched"], 4)

    def test_every_kind_of_body_comes_back_as_it_was_sent(self):
        headers = {"properties": {"big": {"long": "9007199254740993"}}, "priority": 4, "reply_to": "queue:replies"}
        ids = [self.console.post("messages?destination=queue:kinds", body | headers)["id"] for body in BODIES]
        rows = self.console.get("messages", destination="queue:kinds")["rows"]
        self.assertEqual([row["kind"] for row in rows], [next(iter(body), "none") for body in BODIES])
        self.assertEqual([row["message"] for row in rows], self.host.browse("kinds"))
        for row, body, message_id in zip(rows, BODIES, ids, strict=True):
            self.assertEqual(row["message"], row["message"] | body | headers | {"id": message_id})

    def test_browsing_selects_and_pages_and_consumes_nothing(self):
        self.host.send("queue:pages", *[{"text": str(n), "properties": {"n": n}} for n in range(10)])
        self.host.send("queue:pages", {"text": "later", "delay": 3_600_000})

        def browse(**query):
            page = self.console.get("messages", destination="queue:pages", **query)
            return [row["message"]["text"] for row in page["rows"]], page["more"]

        self.assertEqual(browse(selector="n > 4", offset=1, limit=2), (["6", "7"], True))
        self.assertEqual(browse(selector="n > 4", offset=3, limit=2), (["8", "9"], False))
        self.assertEqual(browse(which="delayed"), (["later"], False))
        self.assertEqual(len(self.host.browse("pages")), 10)
        reply = self.console.request("GET", "/api/messages?destination=queue:pages&selector=n+%3E")
        self.assert_refused(reply, 400, "selector")

    def test_a_subscription_can_be_browsed(self):
        self.host.run("zjms-recv", "topic:news", "--durable", "reader", "--client-id", "one", "--drain")
        self.host.send("topic:news", "kept")
        rows = self.console.get("messages", subscription="reader", client_id="one")["rows"]
        self.assertEqual([row["message"]["text"] for row in rows], ["kept"])

    def test_a_large_body_is_listed_by_its_start_and_can_be_had_whole(self):
        body = base64.b64encode(b"start" + bytes(1 << 20)).decode()
        self.console.post("messages?destination=queue:large", {"bytes": body})
        [row] = self.console.get("messages", destination="queue:large")["rows"]
        self.assertEqual((row["size"], row["preview"][:5], "bytes" in row["message"]), (5 + (1 << 20), "start", False))
        [row] = self.console.get("messages", destination="queue:large", whole="true")["rows"]
        self.assertEqual(row["message"]["bytes"], body)

    def test_a_dry_run_counts_and_a_change_shows_at_once(self):
        self.host.send("queue:purged", *[{"text": str(n), "properties": {"n": n}} for n in range(5)])
        asked = {"name": "purged", "selector": "n >= 2"}
        self.assertEqual(self.console.post("commands/queue.purge", asked | {"dry_run": True})["rows"][0]["count"], 3)
        self.assertEqual(self.console.post("commands/queue.purge", asked | {"count": 2})["rows"][0]["count"], 2)
        self.assertEqual(self.console.get("queues", name="purged")["rows"][0]["depth"], 3)
        self.assertEqual(self.host.texts("purged"), ["0", "1", "4"])
        self.assertIn("the console", (self.host.home / "log").read_text())

    def test_a_mistake_in_a_purge_deletes_nothing(self):
        self.host.send("queue:safe", "kept")
        for body, cause in [
            ('{"name": "safe", "selecter": "n = 1"}', 'no argument "selecter"'),
            ('{"name": "safe", "selector": null}', "must be a string"),
            ('{"name": "safe", "dry_run": "yes"}', "true or false"),
            ('{"name": "safe", "count": 0}', "whole number"),
            ('{"name": "safe", "name": "other"}', "duplicate"),
            ('{"name": "safe\\u0000x"}', "JSON object"),
            ('["safe"]', "JSON object"),
            ("{}", '"name" is missing'),
        ]:
            self.assert_refused(self.console.request("POST", "/api/commands/queue.purge", body), 400, cause)
        self.assert_refused(self.console.request("GET", "/api/commands/queue.purge?name=safe"), 400, "needs POST")
        self.assertEqual(self.host.texts("safe"), ["kept"])

    def test_an_unknown_argument_is_refused_and_nothing_is_sent(self):
        self.host.send("queue:strict", "first")
        for method, path, body, name in [
            ("POST", "messages?destination=queue:strict&delay=1h", {"text": "too soon"}, "delay"),
            ("POST", "watches", {"destination": "topic:t", "selecter": "n = 1"}, "selecter"),
            ("GET", "messages?destination=queue:strict&selecter=FALSE", None, "selecter"),
            ("GET", "queues?serach=strict", None, "serach"),
            ("GET", "history?of=queues&queue=strict", None, "queue"),
        ]:
            self.assert_refused(self.console.request(method, f"/api/{path}", body), 400, f'no argument "{name}"')
        self.assertEqual(self.host.texts("strict"), ["first"])

    def test_commands_that_work_on_files_are_not_offered(self):
        for action in ["keygen", "store.backup", "store.restore", "top", "console", "peer.reidentify"]:
            self.assert_refused(self.console.request("POST", f"/api/commands/{action}"), 404, "no such command")

    def test_a_query_gives_the_rows_of_the_command_line(self):
        self.host.send("queue:asked", "waits")
        self.assertEqual(self.console.get("commands/why", dest="asked")["rows"], self.host.admin("why", "asked"))
        self.assertEqual(self.console.get("commands/names")["rows"], self.host.admin("names"))

    def test_a_watch_that_nobody_reads_holds_no_publisher_up(self):
        watch = "watches/" + self.console.post("watches", {"destination": "topic:blocking"})["id"]
        [subscriber] = self.console.get("commands/topic.subscribers", topic="blocking")["rows"]
        self.assertEqual(subscriber["on_slow"], "drop")
        count = 4000
        lines = "".join(f"{n:<16000}\n" for n in range(count))
        self.host.run("zjms-send", "topic:blocking", "--non-persistent", stdin=lines)
        seen = []

        def has_newest():
            page = self.console.get(watch)
            self.assertLessEqual(len(page["rows"]), 50)
            seen.append(len(page["rows"]) + page["skipped"])
            return page["rows"] and int(page["rows"][0]["message"]["text"]) == count - 1

        wait_until(has_newest)
        self.assertEqual(sum(seen), count)
        self.assertEqual(self.console.request("DELETE", f"/api/{watch}").status, 200)
        self.assert_refused(self.console.request("GET", f"/api/{watch}"), 404, "ended")

    def test_the_history_has_rates_and_depth(self):
        self.console.post("commands/queue.create", {"name": "charted"})

        def figures():
            self.host.send("queue:charted", *["m"] * 10)
            history = self.console.get("history", of="queues", name="charted")
            return history if (history["in_rate"][-1] or 0) > 0 else None

        history = wait_until(figures)
        self.assertEqual((len(history["depth"]), history["depth"][0], history["out_rate"][-1]), (150, None, 0))
        self.assertLessEqual(history["depth"][-1], len(self.host.browse("charted")))
        wait_until(lambda: self.console.get("history", span="24h")["depth"][-1])
        self.assert_refused(self.console.request("GET", "/api/history?span=1y"), 400, "5m, 1h or 24h")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Failures(ServerTest):
    def test_it_says_when_the_dispatcher_is_away_and_carries_on(self):
        host = Host(self.stack)
        console = Console(host)
        self.assertEqual(console.request("GET", "/healthz", key="")[::2], (200, "ok\n"))
        self.assertEqual(console.get("overview")["problems"], [])
        host.stop()
        wait_until(lambda: console.request("GET", "/healthz", key="").status == 503)
        self.assertEqual([problem["kind"] for problem in console.get("overview")["problems"]], ["dispatcher"])
        self.assert_refused(console.request("GET", "/api/queues"), 503, "dispatcher")
        self.assertIn("zjms_dispatcher_up 0\n", console.request("GET", "/metrics").text)
        self.assertEqual(console.get("topics")["rows"], [])
        host.start()
        wait_until(lambda: console.request("GET", "/healthz", key="").status == 200)
        console.post("messages?destination=queue:again", {"text": "back"})
        self.assertEqual(host.texts("again"), ["back"])

    def test_it_can_be_started_along_with_the_dispatcher(self):
        host = Host(self.stack)
        host.stop()
        late = threading.Thread(target=lambda: wait_until(lambda: is_listening(port)) and host.start())
        port = free_port()
        late.start()
        console = Console(host, "--listen", f"127.0.0.1:{port}", "--interval", "1m")
        self.assertEqual(console.request("GET", "/healthz", key="").status, 200)
        late.join()

    def test_it_stops_while_the_dispatcher_is_frozen(self):
        host = Host(self.stack, settings="close_timeout = 100ms")
        host.environment["ZJMS_CONNECT_TIMEOUT"] = "forever"
        console = Console(host)
        console.get("overview")
        host.dispatcher.send_signal(signal.SIGSTOP)
        waiting = console.connect()
        self.addCleanup(waiting.close)
        waiting.request("GET", "/api/commands/status", headers={"Authorization": f"Bearer {console.token}"})
        console.request("GET", "/")
        console.stop()


def sums_of(*expositions):
    sums = Counter()
    for name, value in re.findall(r"^zjms_(\w+)\{.*\} (\S+)$", "".join(expositions), re.MULTILINE):
        sums[name] += float(value)
    return sums


class Group(ServerTest):
    def test_a_sum_over_hosts_counts_nothing_twice(self):
        hosts = alpha, beta, gamma = start_group(self.stack, "alpha", "beta", "gamma")
        console = Console(alpha)
        alpha.admin("queue", "create", "orders", "--owner", "beta")
        gamma.run("zjms-recv", "topic:news", "--durable", "reader", "--client-id", "one", "--drain")
        alpha.spawn("zjms-recv", "topic:news")
        alpha.send("queue:orders", "1", "2", "3")
        alpha.send("topic:news", "kept")
        wanted = {"queue_depth": 3, "queue_enqueued_total": 3, "subscription_depth": 1}
        wanted |= {"topic_subscribers": 1, "topic_subscriptions": 1, "queue_forwarding": 0}

        def has(sums):
            return {name: sums[name] for name in wanted} == wanted

        wait_until(lambda: has(sums_of(*[host.run("zjms-admin", "metrics") for host in hosts])))
        others = [host.run("zjms-admin", "metrics") for host in (beta, gamma)]
        self.assertTrue(has(sums_of(console.request("GET", "/metrics").text, *others)))
        wait_until(lambda: has(sums_of(console.request("GET", "/metrics?scope=group").text)))
        wait_until(lambda: has(sums_of(gamma.run("zjms-admin", "metrics", "--group"))))

        beta.stop()
        wait_until(lambda: any(problem["kind"] == "host" for problem in console.get("overview")["problems"]))
        alpha.send("queue:orders", "4")
        gamma.send("queue:orders", "5", "6")
        self.assertEqual(
            sums_of(*[host.run("zjms-admin", "metrics") for host in (alpha, gamma)])["queue_forwarding"], 3
        )
        wait_until(lambda: console.get("overview")["owners"]["beta"]["forwarding"] == 3)
        wait_until(lambda: console.get("history", of="queues", name="orders")["depth"][-1] is None)
        wait_until(lambda: console.get("history")["depth"][-1] is not None)
        [problem] = [each for each in console.get("overview")["problems"] if each["kind"] == "host"]
        self.assertEqual(problem["subjects"][0]["row"]["host"], "beta")


if __name__ == "__main__":
    run_tests()
