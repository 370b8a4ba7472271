"""What the documents' tests share. Each runs from a build directory."""

import atexit
import os
import socket
import sys
import unittest
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2]
BUILD = Path.cwd()
SKIPPED_STATUS = 77


def environment(**added: str) -> dict[str, str]:
    """The built tools first on PATH, and none of the caller's zjms settings."""
    settings = {name for name in os.environ if name.startswith("ZJMS_")} - {"ZJMS_SHARED_MEMORY"}
    kept = {name: value for name, value in os.environ.items() if name not in settings}
    return {**kept, "PATH": f"{BUILD / 'bin'}:{kept['PATH']}", **added}


def free_port() -> int:
    """It stays bound, so the kernel gives it to nobody else, but a server with SO_REUSEADDR may listen on it."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def main() -> None:
    """Run the script's tests, and count them in the form that tests/run reads."""
    result = unittest.main(exit=False).result
    failed = len(result.failures) + len(result.errors)
    print(f"{Path(sys.argv[0]).name}: {result.testsRun - failed} passed, {failed} failed, 0 skipped")
    sys.exit(1 if failed else 0)
