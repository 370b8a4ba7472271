"""The Python end of interop_test.py, which describes the lines that it reads and prints."""

import sys

from lines import BOOL, BYTE, BYTES, CHAR, DOUBLE, FLOAT, INT, LONG, NULL, SHORT, STRING, parse, spell

import zjms

TYPES = {
    BOOL: bool,
    BYTE: zjms.Byte,
    SHORT: zjms.Short,
    INT: int,
    LONG: zjms.Long,
    FLOAT: zjms.Float,
    DOUBLE: float,
    BYTES: bytes,
}


def to_python(type_, value):
    if type_ == NULL:
        return None
    if type_ == CHAR:
        return zjms.Char(chr(value))
    return value.decode() if type_ == STRING else TYPES[type_](value)


def from_python(value):
    if value is None:
        return NULL, 0
    if isinstance(value, str):
        return (CHAR, ord(value)) if isinstance(value, zjms.Char) else (STRING, value.encode())
    if isinstance(value, bytes):
        return BYTES, value
    # An int is sent as a long if it needs one.
    if type(value) is int and not -(2**31) <= value < 2**31:
        return LONG, value
    type_ = next(type_ for type_, class_ in TYPES.items() if type(value) is class_)
    return type_, value if isinstance(value, float) else int(value)


def send_all(jms, queue):
    for what, name, type_, text in map(parse, sys.stdin):
        value = to_python(type_, text)
        if what == "message":
            kind, body, properties = name, {"map": {}, "stream": []}.get(name, value), {}
            if kind == "object" and body is not None:
                body = zjms.Object(body)
        elif what == "property":
            properties[name] = value
        elif what == "entry":
            body[name] = value
        elif what == "field":
            body.append(value)
        else:
            jms.send(queue, body, properties=properties, **({"kind": kind} if body is None else {}))


def lines_of(message):
    body = message.body
    yield "message", message.kind, None if isinstance(body, dict | list) else body
    yield from (("property", *pair) for pair in message.properties.items())
    if isinstance(body, dict):
        yield from (("entry", *pair) for pair in body.items())
    elif isinstance(body, list):
        yield from (("field", "", value) for value in body)
    yield "end", "", None


with zjms.connect() as connection:
    if len(sys.argv) > 2:
        with connection.consumer(sys.argv[1]) as consumer:
            for _ in range(int(sys.argv[2])):
                for what, name, value in lines_of(consumer.receive()):
                    print(spell(what, name, *from_python(value)))
    else:
        send_all(connection, sys.argv[1])
