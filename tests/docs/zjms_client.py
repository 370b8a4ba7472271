"""A small client of zjms queues, written from zjms-protocol(7). Comments name the page's sections.

It makes one request at a time and does not reconnect: when the dispatcher goes away, a call raises TimeoutError.
"""

import os
import time
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import msgpack
import zmq

VERSION = 1
MODE_PULLED = 3
KIND_TEXT, KIND_BYTES = 1, 2
PATIENCE_MS = 60_000


class Verb(IntEnum):
    HELLO = 1
    BYE = 2
    CREDIT = 4
    SEND = 5
    CONSUME = 6
    PULL = 9
    ACKNOWLEDGE = 10
    RECOVER = 11
    COMMIT = 12
    ROLLBACK = 13
    BROWSE = 17
    ADMIN = 22
    REPLY = 64
    DELIVER = 65


class Refusal(Exception):
    def __init__(self, code: int, sentence: str) -> None:
        super().__init__(sentence)
        self.code = code


@dataclass
class Message:
    body: Any
    properties: dict[str, Any] = field(default_factory=dict)
    headers: dict[int, Any] = field(default_factory=dict)
    priority: int = 4
    # Of a message that was received:
    id: str = ""
    delivery_count: int = 0
    taken: list[list[int]] = field(default_factory=list)  # names it and its consumer's earlier messages


def unpack_all(data: bytes) -> list[Any]:
    """Commands in a frame, and items in a run, are laid end to end."""
    unpacker = msgpack.Unpacker(raw=False, strict_map_key=False)
    unpacker.feed(data)
    return list(unpacker)


def messages_of(run: list[Any], delivery_count: int) -> list[Message]:
    """MESSAGES: the items share the run's envelope, and their sequence numbers follow on."""
    origin, first, priority, items = run[1], run[2], run[3], run[12]
    messages = []
    for sequence, item in enumerate(unpack_all(items), first):
        body, properties, headers = ([*item, None, None])[1:4]
        message_id = f"ID:{origin.hex()}-{sequence}"
        messages.append(Message(body, properties or {}, headers or {}, priority, message_id, delivery_count))
    return messages


class Client:
    def __init__(self, home: str) -> None:
        self.id = os.urandom(16)
        self.last_request = 0
        self.last_sequence = 0
        self.last_consumer = 0
        self.delivered: list[Message] = []
        # Connecting: going through a descriptor works however long the home's path is.
        self.home_fd = os.open(home, os.O_RDONLY | os.O_DIRECTORY)
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger = 0
        self.socket.connect(f"ipc:///proc/self/fd/{self.home_fd}/dispatcher.sock")
        self.host: bytes = self.call(Verb.HELLO, VERSION, self.id, None)[1]

    def close(self) -> None:
        self.call(Verb.BYE)
        self.socket.close()
        os.close(self.home_fd)

    def call(self, verb: int, *fields: Any) -> list[Any]:
        """Send [verb, request, fields...] and return the results of its reply."""
        self.last_request += 1
        self.socket.send(msgpack.packb([verb, self.last_request, *fields]))
        reply = None
        while reply is None:
            if not self.socket.poll(PATIENCE_MS):
                raise TimeoutError("the dispatcher does not answer")
            for command in unpack_all(self.socket.recv()):
                if command[0] == Verb.DELIVER:
                    self.keep_delivery(*command[2:7])
                elif command[:2] == [Verb.REPLY, self.last_request]:
                    reply = command[2:]
        if reply[0] != 0:
            raise Refusal(reply[0], reply[1])
        return reply[1:]

    def keep_delivery(self, consumer: int, _epoch: int, first: int, delivery_count: int, run: list[Any]) -> None:
        for number, message in enumerate(messages_of(run, delivery_count), first):
            message.taken = [[consumer, number + 1]]
            self.delivered.append(message)

    def floor(self) -> int:
        """Words: with one request at a time, the lowest that awaits a reply is the one about to be made."""
        return self.last_request + 1

    def send(self, destination: str, message: Message, transaction: int = 0) -> str:
        """Send a persistent text or bytes message and return its id. Outside a transaction it is then on disk."""
        kind = KIND_TEXT if isinstance(message.body, str) else KIND_BYTES
        item = msgpack.packb([kind, message.body, message.properties, message.headers])
        self.call(Verb.CREDIT, destination, len(item), PATIENCE_MS // 2)
        self.last_sequence += 1
        wall_ms = time.time_ns() // 1_000_000
        boot_ms = time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000
        envelope = [destination, self.id, self.last_sequence, message.priority, True, wall_ms, 0, wall_ms]
        self.call(Verb.SEND, self.floor(), transaction, [*envelope, boot_ms, None, None, 1, item])
        return f"ID:{self.id.hex()}-{self.last_sequence}"

    def consume(self, destination: str, selector: str | None = None, subscription: list[Any] | None = None) -> int:
        self.last_consumer += 1
        self.call(Verb.CONSUME, self.last_consumer, MODE_PULLED, destination, selector, subscription)
        return self.last_consumer

    def receive(self, consumer: int, wait_ms: int = 0) -> Message | None:
        """A PULL that finds a message is answered after its DELIVER."""
        found = self.call(Verb.PULL, consumer, wait_ms)[0]
        return self.delivered.pop() if found else None

    def acknowledge(self, message: Message) -> None:
        self.call(Verb.ACKNOWLEDGE, message.taken)

    def browse(self, queue: str) -> list[Message]:
        messages: list[Message] = []
        cursor = None
        while True:
            cursor, page = self.call(Verb.BROWSE, queue, None, cursor)[:2]
            for delivery_count, run, *_ in page:
                messages += messages_of(run, delivery_count)
            if cursor is None:
                return messages
