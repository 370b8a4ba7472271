#!/bin/bash
# Usage, from a build directory: bindings/python/venv.sh [PACKAGE...]
# Makes python/venv there, with each PACKAGE and with zjms on the library of that directory. $PYTHON is the interpreter.
# The exit status is 77 if Python or a package cannot be had.
set -euo pipefail

HERE=$(dirname "$(readlink -f "$0")")
WORK=$PWD/python
VENV=$WORK/venv
PYTHON=${PYTHON:-python3}

unavailable() {
    echo "$1" >&2
    exit 77
}

pip() { "$VENV/bin/python" -m pip --quiet --disable-pip-version-check "$@" >&2; }

mkdir -p "$WORK"
exec 9>"$WORK/lock"
flock 9

"$PYTHON" -c 'import os, sys, sysconfig
sys.exit(sys.version_info < (3, 10) or not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' 2>/dev/null ||
    unavailable "$PYTHON is not Python 3.10 or later with its headers"
identity=$("$PYTHON" -c 'import sys; print(sys.executable, sys.version)' && echo "$VENV" && cat "$HERE/constraints.txt")
if [[ $(cat "$VENV/identity" 2>/dev/null) != "$identity" ]]; then
    "$PYTHON" -m venv --clear "$VENV" >&2 || unavailable "$PYTHON cannot make a virtual environment"
    echo "$identity" >"$VENV/identity"
fi

wanted=()
for package in setuptools "$@"; do
    grep -qsx "$package" "$VENV/installed" || wanted+=("$package")
done
if ((${#wanted[@]})); then
    pip install --no-compile --constraint "$HERE/constraints.txt" "${wanted[@]}" ||
        unavailable "pip could not install ${wanted[*]}"
    printf '%s\n' "${wanted[@]}" >>"$VENV/installed"
fi

make -s V=0 LIBTOOLFLAGS=--silent libzjms.la >&2
sources=("$HERE"/{native,src,pyproject.toml,setup.py,MANIFEST.in})
[[ ! -e $VENV/built || -n $(find "${sources[@]}" -type f -newer "$VENV/built") ]] || exit 0

cat >"$WORK/zjms.pc" <<END
Name: zjms
Description: the library in the build directory
Version: 0
Cflags: -I"$HERE/../../include"
Libs: -L"$PWD/.libs" -lzjms
END
# setuptools writes beside the sources, so it gets a copy.
rm -rf "$WORK/source" "$WORK/wheel"
mkdir "$WORK/source"
cp -r --no-preserve=mode "${sources[@]}" "$WORK/source"
PKG_CONFIG_PATH=$WORK pip wheel --no-build-isolation --no-index --wheel-dir "$WORK/wheel" "$WORK/source"
pip install --no-index --force-reinstall "$WORK"/wheel/zjms-*.whl
touch "$VENV/built"
