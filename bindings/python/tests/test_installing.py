"""The manual's programs run, however the package was installed."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import benchmark
import pytest
from support import SOURCES

import zjms

BUILD = Path.cwd()
PACKAGE = SOURCES / "bindings/python"


def examples_of(page):
    return re.findall(r"^```python\n(.*?)^```$", (SOURCES / page).read_text(), re.M | re.S)


def check(*command, **options):
    result = subprocess.run(command, text=True, capture_output=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_example(python, text, folder):
    """The comment after a print is what it prints."""
    (folder / "example.py").write_text(text)
    if "def test_" in text:
        assert "1 passed" in check(python, "-m", "pytest", "-p", "no:cacheprovider", "example.py", cwd=folder)
    else:
        expected = re.findall(r"print\(.*\)  # (.*)", text)
        assert expected and check(python, "-W", "error", "example.py", cwd=folder).splitlines() == expected


EXAMPLES = examples_of("docs/python.md") + examples_of("README.md")


@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_do_what_they_show(zjms_dispatcher, tmp_path, text):
    run_example(sys.executable, text, tmp_path)


def install(folder, requirement, **environment):
    """Give a new environment's interpreter, which has nothing but zjms, and the path of the library that it loads."""
    check(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    packages = check(python, "-c", "import site; print(site.getsitepackages()[0], end='')")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", packages]
    check(*pip, requirement, env={**os.environ, **environment})
    maps = check(python, "-c", "import zjms.aio, zjms.testing; print(open('/proc/self/maps').read())", cwd=folder)
    return python, set(re.findall(r"(/\S+)/lib(?:zjms|zmq|czmq)\b", maps))


@pytest.mark.skipif(not shutil.which("dpkg"), reason="it needs dpkg")
def test_the_wheel_carries_the_libraries_and_their_licences(zjms_dispatcher, tmp_path):
    wheel = check(PACKAGE / "wheel.sh", tmp_path).strip()
    python, folders = install(tmp_path, wheel)
    assert "-cp310-abi3-" in wheel
    assert [Path(folder).name for folder in folders] == ["zjms.libs"]
    (licenses,) = Path(*folders).parent.glob("zjms-*.dist-info/licenses")
    for package in "libzmq", "libczmq", "libsodium":
        assert "Copyright" in next(licenses.glob(f"{package}*/copyright")).read_text()
    assert list(licenses.glob("*/LGPL*"))
    run_example(python, EXAMPLES[0], tmp_path)


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_pip_builds_a_git_url_against_an_installed_library(zjms_dispatcher, tmp_path):
    prefix, checkout = tmp_path / "prefix", tmp_path / "checkout"
    shutil.copytree(SOURCES / "include", prefix / "include")
    (prefix / "lib").mkdir()
    for library in BUILD.glob(".libs/libzjms.so*"):
        shutil.copy(library, prefix / "lib")
    (prefix / "zjms.pc").write_text(
        f"Name: zjms\nDescription:\nVersion: 0\nCflags: -I{prefix}/include\nLibs: -L{prefix}/lib -lzjms\n"
    )
    shutil.copytree(PACKAGE, checkout / "bindings/python", copy_function=shutil.copyfile)
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]:
        check(*git, *command)
    url = f"git+file://{checkout}#subdirectory=bindings/python"
    python, folders = install(tmp_path, url, PKG_CONFIG_PATH=str(prefix), CFLAGS="-O0")
    assert str(prefix / "lib") in folders
    run_example(python, EXAMPLES[0], tmp_path)


def test_the_package_has_the_librarys_version():
    assert importlib.metadata.version("zjms") == zjms.__version__


def test_the_benchmark_runs(capsys):
    benchmark.main(rounds=1, count=500)
    assert len(re.findall(r"(?: \| [\d,.]+){5} \|", capsys.readouterr().out)) == 2
