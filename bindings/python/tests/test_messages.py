import gc
import math
import pickle
import random
import struct
import time
import tracemalloc
import types

import pytest
from support import PATIENCE, QUEUE, TOPIC, both_destinations

import zjms
from zjms import Byte, Char, Float, Long, Object, Short

PROPERTY_VALUES = [
    *(None, True, False, 0, -(2**31), 2**31 - 1, 2**31, -(2**63), 2**63 - 1, -0.0, 1e308, math.inf, math.nan),
    *(Byte(-128), Short(32767), Long(1), Float(0.1), "", "a\0b", "naïve \U0001f980"),
]
VALUES = [*PROPERTY_VALUES, b"", b"\0\xff", Char("é"), Char("\ud800")]
BODIES = [None, "", "tin\0\U0001f980", b"", bytes(range(256)) * 1000, {}, [], VALUES, Object(b""), Object(b"\xac\xed")]
BODIES.append({f"entry {i}": value for i, value in enumerate(VALUES)})


def exactly(value):
    """A form that tells 1, 1.0, True and Byte(1) apart, and in which nan equals itself."""
    if isinstance(value, dict):
        return [(key, exactly(each)) for key, each in value.items()], dict
    if isinstance(value, list):
        return [exactly(each) for each in value], list
    return repr(value), type(value)


@pytest.fixture
def echo(jms):
    consumer = jms.consumer(TOPIC)

    def send_and_receive(*args, **options):
        jms.send(TOPIC, *args, **options)
        return consumer.receive(PATIENCE)

    return send_and_receive


@both_destinations
def test_every_body_and_property_arrives_and_is_forwarded_unchanged(jms, destination):
    properties = {f"p{i}": value for i, value in enumerate(PROPERTY_VALUES)}
    consumer = jms.consumer(destination)
    for body in BODIES:
        jms.send(destination, body, properties=properties)
        jms.send(destination, consumer.receive(PATIENCE))
        message = consumer.receive(PATIENCE)
        assert exactly(message.body) == exactly(body)
        assert exactly(message.properties) == exactly(properties)


def test_random_maps_and_streams_arrive_unchanged(echo):
    rng = random.Random(15)
    makers = [
        lambda: rng.getrandbits(rng.randrange(1, 64)) * rng.choice((1, -1)),
        lambda: struct.unpack("d", rng.randbytes(8))[0],
        lambda: rng.randbytes(rng.randrange(300)),
        lambda: "".join(chr(rng.choice((rng.randrange(128), rng.randrange(0xE000, 0x110000)))) for _ in range(40)),
        lambda: rng.choice(VALUES),
    ]
    for _ in range(200):
        stream = [rng.choice(makers)() for _ in range(rng.randrange(40))]
        for body in stream, {str(i): value for i, value in enumerate(stream)}:
            assert exactly(echo(body).body) == exactly(body)


def test_other_buffers_mappings_and_sequences_are_taken_as_their_plain_kin(echo):
    assert echo(bytearray(b"ab")).body == b"ab"
    assert echo(memoryview(b"abcd")[::2]).body == b"ac"
    assert echo(types.MappingProxyType({"a": bytearray(b"x")})).body == {"a": b"x"}
    assert echo((1, "two")).body == [1, "two"]


def test_a_null_text_or_object_keeps_its_kind(echo):
    for kind in "none", "text", "object":
        message = echo(echo(None, kind=kind))
        assert (message.kind, message.body) == (kind, None)


def test_headers_arrive(jms):
    before = time.time()
    options = {"correlation_id": "c", "type": "order", "reply_to": TOPIC, "persistent": False, "priority": 7}
    sent = jms.send(QUEUE, "a", ttl=1000, **options)
    message = jms.consumer(QUEUE).receive(PATIENCE)
    assert {name: getattr(message, name) for name in options} == options
    assert message.id == sent.id and message.id.startswith("ID:")
    assert before - 0.01 <= message.timestamp == message.delivery_time <= time.time()
    assert message.expiration == pytest.approx(message.timestamp + 1000, abs=0.002)
    assert 900 < message.remaining_ttl <= 1000
    assert (message.destination, message.delivery_count, message.redelivered) == (QUEUE, 1, False)


def test_a_correlation_id_may_be_bytes(echo):
    assert echo(echo(correlation_id=b"\0\xff")).correlation_id == b"\0\xff"


def test_a_message_is_sent_as_it_now_is_and_stays_as_it_was(echo):
    message = zjms.Message({"a": 1}, properties={"p": 1}, priority=9, type="t")
    message.body["b"] = 2
    message.properties["q"] = 2
    copy = echo(message, type=None)
    assert (copy.body, copy.properties, copy.priority, copy.type) == ({"a": 1, "b": 2}, {"p": 1, "q": 2}, 9, None)
    assert (message.id, message.type) == (None, "t")


@pytest.mark.parametrize(
    ("body", "options", "error", "cause"),
    [
        (1, {}, TypeError, "a body is"),
        ({"a": {"b": 1}}, {}, TypeError, "nested"),
        ([[1]], {}, TypeError, "nested"),
        ({1: 1}, {}, TypeError, "must be a str"),
        ({"a\0b": 1}, {}, ValueError, "NUL"),
        ([2**63], {}, OverflowError, "64"),
        ("\ud800", {}, UnicodeEncodeError, "surrogates"),
        (["\ud800"], {}, UnicodeEncodeError, "surrogates"),
        ("", {"properties": {"not a name": 1}}, zjms.InvalidArgumentError, "not a name"),
        ("", {"properties": {"a": b""}}, zjms.FormatError, "byte"),
        ("", {"properties": [1]}, TypeError, "must be a dict"),
        ("", {"correlation_id": 1}, TypeError, "correlation id"),
        ("", {"priority": 10}, ValueError, "priority"),
        ("", {"ttl": -1}, ValueError, "seconds"),
        ("", {"delay": math.nan}, ValueError, "seconds"),
        ("", {"ttl": "1"}, TypeError, "real number"),
        ("", {"kind": "map"}, TypeError, "'text', not 'map'"),
        ("", {"reply_to": "nowhere"}, zjms.NotFoundError, "nowhere"),
        ("", {"priorty": 1}, TypeError, "priorty"),
    ],
)
def test_a_wrong_message_is_refused_with_its_cause(tmp_path, body, options, error, cause):
    with zjms.connect(home=tmp_path) as jms, pytest.raises(error, match=cause):
        jms.send(TOPIC, body, **options)


def test_narrow_types_refuse_what_they_cannot_hold():
    for make, value in (Byte, 128), (Short, -32769), (Long, 2**63), (Float, 1e39), (Char, "\U0001f980"):
        with pytest.raises((OverflowError, ValueError)):
            make(value)


def test_a_value_that_changes_its_container_while_it_is_read_does_no_harm():
    class Vandal:
        def __index__(self):
            body.clear()
            return 1

    body = [Vandal(), "x" * 100]
    assert zjms.Message(body).body == [1, "x" * 100]
    body = {"a": Vandal(), "b": "x" * 100}
    assert zjms.Message(body).body == {"a": 1, "b": "x" * 100}


def test_errors_have_codes_and_cross_between_processes(jms):
    with pytest.raises(zjms.SelectorError) as caught:
        jms.consumer(TOPIC, "qty >")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.code, copy.retriable) == (zjms.SelectorError, str(caught.value), 9, False)


def test_sending_and_receiving_leak_no_objects(echo):
    def churn():
        for _ in range(300):
            for body in BODIES[5:]:
                assert echo(echo(body, properties={"p": "text"}, correlation_id="c")).properties
            with pytest.raises(TypeError):
                zjms.Message({"a": "text", "b": []})
        gc.collect()

    tracemalloc.start()
    try:
        churn()
        before = tracemalloc.get_traced_memory()[0]
        churn()
        assert tracemalloc.get_traced_memory()[0] - before < 8000
    finally:
        tracemalloc.stop()
