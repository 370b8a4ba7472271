#!/usr/bin/python3 -B
"""Every kind of body and every type of value passes unchanged from each language to each.

Each language has a peer. `PEER QUEUE` sends the messages that its input describes, and `PEER QUEUE COUNT` receives that
many and describes them. A description is lines of "WHAT NAME TYPE VALUE". WHAT is "message", whose name is the kind of
body, then any of "property", "entry" and "field", and last "end". TYPE is a zjms_type_t. Names, strings and bytes are
"x" and then hexadecimal, and floating-point numbers are hexadecimal too, so that nothing is rounded.
"""

import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lines import BOOL, BYTE, BYTES, CHAR, DOUBLE, FLOAT, INT, LONG, NULL, SHORT, STRING, parse, spell

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "docs"))

from harness import BUILD, SKIPPED_STATUS, SOURCES, environment, free_port  # noqa: E402

TIMEOUT_S = 300
REMOUNT = 'findmnt -rno TARGET -O rw | xargs -n1 mount -o remount,bind,ro 2>/dev/null; ! test -w /tmp && exec "$@"'
READ_ONLY = ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c", REMOUNT, "sh"]
NOTHING = (NULL, 0)
SPECIAL_REALS = [0.0, -0.0, 1.5, math.inf, -math.inf, math.nan]
SAMPLES = {
    NULL: [0],
    BOOL: [0, 1],
    **{
        type_: [-(2 ** (bits - 1)), -1, 0, 1, 2 ** (bits - 1) - 1]
        for type_, bits in [(BYTE, 8), (SHORT, 16), (INT, 32), (LONG, 64)]
    },
    CHAR: [0, ord("a"), 0x20AC, 0xD800, 0xFFFF],
    FLOAT: [*SPECIAL_REALS, *map(float.fromhex, ["0x1.99999ap-4", "0x1p-149", "0x1.fffffep127"])],
    DOUBLE: [*SPECIAL_REALS, 0.1, 5e-324, sys.float_info.max],
    STRING: [text.encode() for text in ["", "tin", "12", "a\0b", "\ufeffé € 😀\r\n", "é" * 40000]],
    BYTES: [b"", b"tin", bytes(range(256)), b"\xff\0" * 40000],
}
VALUES = [(type_, sample) for type_, samples in SAMPLES.items() for sample in samples]
PROPERTIES = [("property", f"é{i}", *value) for i, value in enumerate(VALUES) if value[0] not in (CHAR, BYTES)]
JAVA_SERIALIZED_STRING = b"\xac\xed\x00\x05t\x00\x03tin"


def message(kind, body=NOTHING, parts=()):
    return [("message", kind, *body), *parts]


MESSAGES = [
    message("none"),
    message("none", parts=PROPERTIES),
    message("text"),
    *(message("text", (STRING, text)) for text in SAMPLES[STRING]),
    *(message("bytes", (BYTES, data)) for data in SAMPLES[BYTES]),
    message("object"),
    message("object", (BYTES, JAVA_SERIALIZED_STRING)),
    message("map"),
    message("map", parts=[*(("entry", f"{i} 😀", *value) for i, value in enumerate(VALUES)), *PROPERTIES]),
    message("stream"),
    message("stream", parts=[*(("field", "", *value) for value in VALUES), *PROPERTIES]),
]


def comparable(lines):
    """Only fields have an order, and delivery adds properties."""
    kept = [line for line in lines if line[1] not in ("JMSXDeliveryCount", "JMSXUserID")]
    return [spell(*line) for line in sorted(kept, key=lambda line: line[:2])]


def differences(description):
    lines = map(parse, description.splitlines())
    received = [list(group) for is_end, group in itertools.groupby(lines, lambda line: line[0] == "end") if not is_end]
    for sent, got in itertools.zip_longest(MESSAGES, received, fillvalue=[]):
        for ours, theirs in itertools.zip_longest(comparable(sent), comparable(got), fillvalue="nothing"):
            if ours != theirs:
                yield f"  sent {ours[:100]}\n   got {theirs[:100]}"


class Missing(Exception):
    """What a language needs is not on this machine."""


def run(command, text="", place=None):
    place = place or {"ZJMS_HOME": os.environ["ZJMS_HOME"]}
    settings = environment(**place, LD_LIBRARY_PATH=str(BUILD / ".libs"), ZJMS_CONNECT_TIMEOUT="60s")
    return subprocess.run(
        command, input=text, env=settings, text=True, capture_output=True, check=True, timeout=TIMEOUT_S
    ).stdout


def java_peer(folder):
    if not (shutil.which("mvn") and shutil.which("javac")):
        raise Missing("it needs Maven and a JDK")
    java = SOURCES / "bindings/java"
    try:
        run([java / "maven.sh", "compile", "dependency:build-classpath"])
    except subprocess.CalledProcessError as error:
        if "Could not transfer artifact" in error.stdout:
            raise Missing("Maven could not download its packages") from error
        raise
    path = f"{folder}:{java}/target/classes:{(java / 'target/test-classpath').read_text()}"
    run(["javac", "-cp", path, "-d", folder, HERE / "JavaPeer.java"])
    unpacked = f"-Djava.library.path={java}/target/classes/org/zjms"
    return ["java", "-XX:TieredStopAtLevel=1", unpacked, "-cp", path, "JavaPeer"]


def python_peer(folder):
    try:
        run([SOURCES / "bindings/python/venv.sh"])
    except subprocess.CalledProcessError as error:
        if error.returncode == SKIPPED_STATUS:
            raise Missing(error.stderr.splitlines()[-1]) from error
        raise
    return [BUILD / "python/venv/bin/python", "-B", HERE / "python_peer.py"]


LANGUAGES = {
    "C": lambda folder: [BUILD / "tests/interop/peer"],
    "C++": lambda folder: [BUILD / "tests/interop/cpp-peer"],
    "Java": java_peer,
    "Python": python_peer,
}


def passes(sender, receiver, peers, place=None):
    queue = f"queue:{sender}-to-{receiver}".replace("+", "p")
    lines = [line for parts in MESSAGES for line in [*parts, ("end", "", *NOTHING)]]
    run([*peers[sender], queue], "".join(f"{spell(*line)}\n" for line in lines), place)
    found = list(differences(run([*peers[receiver], queue, str(len(MESSAGES))], place=place)))
    if found:
        print(f"FAIL {sender} to {receiver}{' over the network' if place else ''}", *found[:10], sep="\n")
    return not found


def pass_as_network_clients(folder, peers):
    """Each language needs only a user's settings file, with no home and nowhere to write."""
    if subprocess.run([*READ_ONLY, "true"], check=False).returncode != 0:
        print("skipped: network clients, because they need a mount namespace")
        return []
    place = {"ZJMS_CONFIG": f"{folder}/user.conf", "HOME": "/proc/none"}
    server = {"ZJMS_HOME": f"{folder}/server", "ZJMS_CLIENT_LISTEN": f"tcp://127.0.0.1:{free_port()}"}
    run(["zjms-dispatcher", "--detach"], place=server)
    try:
        run(["zjms-admin", "user", "add", "peer", "--out", place["ZJMS_CONFIG"]], place=server)
        for right in ("send", "receive"):
            run(["zjms-admin", "user", "grant", "peer", right, "queue:>"], place=server)
        confined = {language: [*READ_ONLY, *command] for language, command in peers.items()}
        return [passes(language, language, confined, place) for language in peers]
    finally:
        run(["zjms-dispatcher", "--stop"], place=server)


def test_all_pairs(folder):
    peers = {}
    for language, prepare in LANGUAGES.items():
        try:
            peers[language] = prepare(folder)
        except Missing as reason:
            print(f"skipped: messages to and from {language}, because {reason}")
    results = [passes(sender, receiver, peers) for sender, receiver in itertools.product(peers, repeat=2)]
    results += pass_as_network_clients(folder, peers)
    failed, skipped = results.count(False), len(LANGUAGES) ** 2 + len(LANGUAGES) - len(results)
    if os.environ.get("CI"):
        failed, skipped = failed + skipped, 0
    print(f"interop_test.py: {sum(results)} passed, {failed} failed, {skipped} skipped")
    return failed == 0


if sys.argv[1:] != ["--in-home"]:
    os.execvpe("zjms-dispatcher", ["zjms-dispatcher", "--temporary", "--", __file__, "--in-home"], environment())
try:
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if test_all_pairs(scratch) else 1)
except subprocess.CalledProcessError as failure:
    sys.exit(f"{failure}\n{failure.stdout[-2000:]}{failure.stderr}")
