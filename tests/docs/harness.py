"""What the documents' tests share. Each runs from a build directory."""

import os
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


def main() -> None:
    """Run the script's tests, and count them in the form that tests/run reads."""
    result = unittest.main(exit=False).result
    failed = len(result.failures) + len(result.errors)
    print(f"{Path(sys.argv[0]).name}: {result.testsRun - failed} passed, {failed} failed, 0 skipped")
    sys.exit(1 if failed else 0)
