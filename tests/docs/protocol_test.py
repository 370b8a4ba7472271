#!/usr/bin/python3 -B
"""A client written from zjms-protocol(7) works with the dispatcher and with the tools."""

import hashlib
import json
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness

try:
    import msgpack
    from zjms_client import Client, Message, Refusal, Verb
except ModuleNotFoundError as missing:
    print(f"skipped: protocol_test.py needs python3-{missing.name}")
    sys.exit(harness.SKIPPED_STATUS)

EDESTINATION, ESELECTOR, EUNSUPPORTED, EFULL, EPROTOCOL = 8, 9, 19, 22, 29
LONG_WAIT_MS = 30_000
SETTINGS = "queue.small.max_size = 1KiB\nqueue.small.when_full = refuse\nqueue.strict.auto_create = false\n"


def int_value(number):
    return msgpack.ExtType(3, struct.pack(">i", number))


class ProtocolTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        (self.home / "zjms.conf").write_text(SETTINGS)
        self.environment = harness.environment(ZJMS_HOME=str(self.home))
        dispatcher = subprocess.Popen(["zjms-dispatcher"], env=self.environment, stderr=subprocess.DEVNULL)
        self.addCleanup(dispatcher.wait)
        self.addCleanup(dispatcher.terminate)
        self.client = Client(self.home)
        self.addCleanup(self.client.close)

    def tool(self, *command):
        return subprocess.run(
            command, env=self.environment, stdout=subprocess.PIPE, text=True, check=True, timeout=60
        ).stdout

    def assert_refused(self, code, call, *arguments):
        with self.assertRaises(Refusal) as caught:
            call(*arguments)
        self.assertEqual(caught.exception.code, code, caught.exception)

    def test_messages_come_back_by_priority_and_are_gone_once_acknowledged(self):
        sent = [self.client.send("queue:q", message) for message in (Message("a"), Message(b"\xff", priority=9))]
        consumer = self.client.consume("queue:q")
        first, second = (self.client.receive(consumer, LONG_WAIT_MS) for _ in sent)
        self.assertEqual((first.body, first.id, first.delivery_count), (b"\xff", sent[1], 1))
        self.assertEqual((second.body, second.id), ("a", sent[0]))
        self.assertIsNone(self.client.receive(consumer))
        self.client.acknowledge(second)
        [queue] = self.client.call(Verb.ADMIN, "queue.list", {})[0]
        self.assertEqual((queue["depth"], queue["in_flight"], queue["dequeued"]), (0, 0, 2))

    def test_zjms_recv_reads_what_the_client_sends(self):
        headers = {1: "c", 2: "order", 3: "queue:replies"}
        sent = self.client.send("queue:q", Message("café", {"qty": int_value(12), "price": 1.5}, headers, 7))
        line = json.loads(self.tool("zjms-recv", "queue:q", "--count", "1", "--json", "--selector", "qty > 10"))
        expected = {
            "id": sent,
            "text": "café",
            "priority": 7,
            "persistent": True,
            "correlation_id": "c",
            "type": "order",
            "reply_to": "queue:replies",
            "properties": {"qty": {"int": 12}, "price": 1.5},
        }
        self.assertEqual({key: line[key] for key in expected}, expected)

    def test_the_client_reads_what_zjms_send_sends_one_message_a_pull(self):
        texts = [str(number) for number in range(50)]
        ids = self.tool("zjms-send", "queue:q", "--print-ids", "-H", "qty:int=-3", "--type", "t", *texts).split()
        self.assertEqual([message.id for message in self.client.browse("queue:q")], ids)
        consumer = self.client.consume("queue:q", "qty < 0")
        for text, message_id in zip(texts, ids, strict=True):
            message = self.client.receive(consumer, LONG_WAIT_MS)
            self.assertEqual(
                (message.body, message.id, message.properties, message.headers),
                (text, message_id, {"qty": int_value(-3)}, {2: "t"}),
            )

    def test_what_is_recovered_or_left_unsettled_comes_again(self):
        self.client.send("queue:q", Message("a"))
        other = Client(self.home)
        consumer = other.consume("queue:q")
        other.call(Verb.RECOVER, other.receive(consumer, LONG_WAIT_MS).taken, None)
        self.assertEqual(other.receive(consumer, LONG_WAIT_MS).delivery_count, 2)
        other.close()
        self.assertEqual(self.client.receive(self.client.consume("queue:q"), LONG_WAIT_MS).delivery_count, 3)

    def test_a_transaction_moves_a_message_only_when_it_commits(self):
        self.client.send("queue:in", Message("a"))
        consumer = self.client.consume("queue:in")
        self.client.send("queue:out", Message("undone"), transaction=1)
        self.client.call(Verb.ROLLBACK, 1, self.client.receive(consumer, LONG_WAIT_MS).taken, None)
        self.client.send("queue:out", Message("done"), transaction=2)
        taken = self.client.receive(consumer, LONG_WAIT_MS).taken
        self.assertEqual(self.client.browse("queue:out"), [])
        self.client.call(Verb.COMMIT, self.client.floor(), 2, taken)
        self.assertEqual(self.tool("zjms-recv", "queue:out", "--drain"), "done\n")
        self.assertEqual(self.tool("zjms-recv", "queue:in", "--drain"), "")

    def test_a_stored_subscription_gets_what_zjms_send_publishes(self):
        consumer = self.client.consume("topic:news.>", None, ["reader", 2, False])
        self.tool("zjms-send", "topic:news.sport", "goal")
        self.assertEqual(self.client.receive(consumer, LONG_WAIT_MS).body, "goal")

    def test_errors_have_the_numbers_on_the_page(self):
        self.assert_refused(EUNSUPPORTED, self.client.call, 63)
        self.assert_refused(EPROTOCOL, self.client.call, Verb.CREDIT, 7)
        self.assert_refused(ESELECTOR, self.client.consume, "queue:q", "qty >")
        self.client.send("queue:small", Message(bytes(600)))
        self.assert_refused(EFULL, self.client.send, "queue:small", Message(bytes(600)))

    def test_browsing_creates_no_queue(self):
        self.assertEqual(self.client.browse("queue:typo"), [])
        self.assertEqual(self.client.browse("queue:DLQ.strict"), [])
        self.assert_refused(EDESTINATION, self.client.browse, "queue:strict")
        self.assert_refused(ESELECTOR, self.client.call, Verb.BROWSE, "queue:typo", "qty >", None)
        self.assertEqual(self.client.call(Verb.ADMIN, "queue.list", {}), [[]])

    def test_the_last_cursor_reads_nothing(self):
        self.client.send("queue:q", Message("a"))
        self.assertEqual(self.client.call(Verb.BROWSE, "queue:q", None, 2**64 - 1), [None, []])

    def test_a_name_can_be_read_from_the_registry(self):
        self.tool("zjms-admin", "bind", "jms/Orders", "queue:orders")
        path = self.home / "registry/names" / hashlib.sha1(b"jms/Orders").hexdigest()
        version, body, digest = msgpack.unpackb(path.read_bytes())
        self.assertEqual((version, digest), (1, hashlib.sha1(body).digest()))
        self.assertEqual(msgpack.unpackb(body), [b"jms/Orders", self.client.host, bytes(16), [1, "queue:orders"]])


class PageTest(unittest.TestCase):
    def test_the_page_has_every_verb_under_its_number(self):
        page = (harness.SOURCES / "man/zjms-protocol.7").read_text()
        headers = "".join(path.read_text() for path in (harness.SOURCES / "src/wire").glob("*.h"))
        enums = "".join(re.findall(r"typedef enum \{\n(.*?)\} \w*verb_t;", re.sub(r"enum \{ .*", "", headers), re.S))
        verbs = re.findall(r"^ +(?:VERB|HOST|CLUSTER|TOPIC)_(\w+) = (\d+),", enums, re.M)
        self.assertIn(("HELLO", "1"), verbs)
        missing = [name for name, number in verbs if not re.search(rf"\b{number} {name}\b", page)]
        self.assertEqual(missing, ["REPLY"], "a reply is shown by its form alone")


harness.main()
