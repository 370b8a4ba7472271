"""Builds the extension module against the libzjms that pkg-config finds."""

import os
import shlex
import subprocess
from pathlib import Path

from setuptools import Extension, setup


def pkg_config(option: str) -> list[str]:
    try:
        return shlex.split(
            subprocess.check_output([os.environ.get("PKG_CONFIG", "pkg-config"), option, "zjms"], text=True)
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"pkg-config cannot find zjms ({error}). Install zjms and pkg-config, and if zjms is under a prefix of its "
            "own, set PKG_CONFIG_PATH to PREFIX/lib/pkgconfig."
        ) from None


libraries = pkg_config("--libs")
setup(
    ext_modules=[
        Extension(
            "zjms._native",
            sources=sorted(map(str, Path("native").glob("*.c"))),
            depends=["native/native.h"],
            extra_compile_args=["-std=c11", "-fvisibility=hidden", *pkg_config("--cflags")],
            extra_link_args=libraries,
            # So that it finds a library under a prefix that the loader does not search.
            runtime_library_dirs=[flag.removeprefix("-L") for flag in libraries if flag.startswith("-L")],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp310"}, "build_ext": {"force": True}},
)
