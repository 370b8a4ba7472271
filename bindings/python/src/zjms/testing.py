"""A throw-away dispatcher for tests."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ._closing import Closing
from ._directory import Settings, setting_text
from ._errors import NoDispatcherError

# The dispatcher ends with this command, which ends when it is told to or when this process does.
_REPORT_HOME_AND_WAIT = ("sh", "-c", 'echo "$ZJMS_HOME"; read -r line')


class TemporaryDispatcher(Closing):
    """A dispatcher in a home of its own, which joins no group. It is ready once this returns."""

    def __init__(self, settings: Settings | None = None) -> None:
        program = shutil.which("zjms-dispatcher")
        if program is None:
            raise NoDispatcherError(
                "zjms-dispatcher is not on PATH: install zjms, since the wheel has only the library"
            )
        self._folder = tempfile.TemporaryDirectory(prefix="zjms-test-")
        config, log = Path(self._folder.name, "zjms.conf"), Path(self._folder.name, "dispatcher.log")
        config.write_text("".join(f"{key} = {setting_text(key, value)}\n" for key, value in (settings or {}).items()))
        with log.open("wb") as errors:
            self._process = subprocess.Popen(
                [program, "--temporary", "--", *_REPORT_HOME_AND_WAIT],
                env={**os.environ, "ZJMS_CONFIG": str(config)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        home = os.fsdecode(self._process.stdout.readline().rstrip(b"\n")) if self._process.stdout else ""
        if not home:
            cause = log.read_text(errors="replace").strip()
            self.close()
            raise NoDispatcherError(f"the dispatcher did not start: {cause}")
        self.home = Path(home)
        """Its home, for `connect(home=...)`."""
        self.environment = {"ZJMS_HOME": home, "ZJMS_CONFIG": str(config)}
        """The variables that lead a program to it."""
        shutil.copyfile(config, self.home / "zjms.conf")

    def close(self) -> None:
        """Stop it and delete its home."""
        if self._process.returncode is None:
            self._process.communicate(b"\n")
        self._folder.cleanup()
