#!/usr/bin/python3 -B
"""The README and the pages of docs/ do what they show.

A page's fenced blocks are taken in order, by one shell in a folder of its own:

- A block that starts with a comment that is only a file's name is saved under that name. C must compile cleanly.
- In a `console` block, each line that starts with "$ " is run, and must print the lines below it. There "..." stands
  for any text, and runs of spaces are alike. A command may fail only if it is shown with output.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness

PAGES = [harness.SOURCES / "README.md", *sorted((harness.SOURCES / "docs").glob("*.md"))]
PAGE_TIMEOUT_S = 120
END_OF_COMMAND = "\x1e"
# So that runs side by side do not meet at a page's fixed ports.
LOOPBACK = f"127.{(os.getpid() >> 16) + 1}.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"
PKG_CONFIG = f"""Name: zjms
Description: the library in the build directory
Version: 0
Cflags: -I{harness.SOURCES}/include -I{harness.SOURCES}/bindings/cpp/include
Libs: -L{harness.BUILD}/.libs -Wl,-rpath,{harness.BUILD}/.libs -lzjms
"""


def steps_of(page):
    """Yield (command, expected output)."""
    text = page.read_text().replace("127.0.0.1", LOOPBACK)
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S):
        if named := re.match(r"(?:/\*|#) ([\w/]+\.\w+)(?: \*/)?\n", block):
            yield f"printf %s {shlex.quote(block)} >{named[1]}", ""
            if language == "c":
                yield f"cc -fsyntax-only -Wall -Wextra -Werror $(pkg-config --cflags zjms) {named[1]}", ""
        elif language == "console":
            for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
                command, _, expected = step.partition("\n")
                yield command, expected


def stop_detached_dispatchers(folder):
    for pid_file in folder.rglob("dispatcher.pid"):
        with contextlib.suppress(OSError, ValueError):
            pid = int(pid_file.read_text())
            if f"HOME={folder}\0".encode() in Path(f"/proc/{pid}/environ").read_bytes():
                os.kill(pid, signal.SIGKILL)


def run_commands(commands, folder):
    """Return (output, exit status) for each command that ended, and what the next one had printed."""
    (folder / "zjms.pc").write_text(PKG_CONFIG)
    script = "".join(f"{command}\nprintf '{END_OF_COMMAND}%d{END_OF_COMMAND}' $?\n" for command in commands)
    environment = harness.environment(
        HOME=str(folder),
        PKG_CONFIG_PATH=str(folder),
        EXAMPLES=str(harness.SOURCES / "examples"),
        LC_ALL="C",
        ZJMS_CONNECT_TIMEOUT="60s",
    )
    environment.pop("XDG_STATE_HOME", None)
    with tempfile.TemporaryFile("a+") as output:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(PAGE_TIMEOUT_S)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()
            stop_detached_dispatchers(folder)
        output.seek(0)
        parts = output.read().split(END_OF_COMMAND)
    return list(zip(parts[::2], map(int, parts[1::2]), strict=False)), parts[-1]


def looks_like(output, expected):
    def squeeze(text):
        return "\n".join(" ".join(line.split()) for line in text.strip().splitlines())

    return re.fullmatch(".*".join(map(re.escape, squeeze(expected).split("..."))), squeeze(output), re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class PagesTest(unittest.TestCase):
    def replay(self, name):
        steps = list(steps_of(harness.SOURCES / name))
        self.assertTrue(steps)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            results, rest = run_commands([command for command, _ in steps], Path(folder))
        problems = [
            f"$ {command}\nexpected:\n{expected}got, with exit status {status}:\n{output}"
            for (command, expected), (output, status) in zip(steps, results, strict=False)
            if not looks_like(output, expected) or (status != 0 and not expected)
        ]
        if len(results) < len(steps):
            problems.append(f"$ {steps[len(results)][0]}\ndid not end, after printing:\n{rest}")
        if problems:
            self.fail("\n" + "\n".join(problems))

    def test_readme(self):
        self.replay("README.md")

    def test_tutorial(self):
        self.replay("docs/tutorial.md")

    def test_from_java(self):
        self.replay("docs/from-java.md")

    def test_cpp(self):
        self.replay("docs/cpp.md")

    def test_operations(self):
        self.replay("docs/operations.md")

    def test_group(self):
        self.replay("docs/group.md")

    def test_quickstart_has_the_commands_that_are_mentioned(self):
        usage = subprocess.check_output([harness.SOURCES / "quickstart", "--help"], text=True)
        mentioned = {word for page in PAGES for word in re.findall(r"\./quickstart ([a-z-]+)", page.read_text())}
        self.assertIn("demo", mentioned)
        self.assertLessEqual(mentioned, set(re.findall(r"^  ([a-z-]+) ", usage, re.M)))

    def test_links_lead_somewhere(self):
        broken = []
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors_of(target)):
                    broken.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(broken, [])


harness.main()
