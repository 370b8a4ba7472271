"""The lines in which interop_test.py and its peers describe messages."""

NULL, BOOL, BYTE, SHORT, CHAR, INT, LONG, FLOAT, DOUBLE, STRING, BYTES = range(11)


def spell(what, name, type_, value):
    if type_ in (STRING, BYTES):
        value = "x" + value.hex()
    elif type_ in (FLOAT, DOUBLE):
        value = value.hex().replace("inf", "Infinity").replace("nan", "NaN")
    return f"{what} x{name.encode().hex()} {type_} {value}"


def parse(line):
    what, name, type_, text = line.split()
    parsers = {FLOAT: float.fromhex, DOUBLE: float.fromhex, STRING: unhex, BYTES: unhex}
    return what, unhex(name).decode(), int(type_), parsers.get(int(type_), int)(text)


def unhex(text):
    return bytes.fromhex(text[1:])
