#!/bin/bash
# Usage, from a build directory: bindings/python/lint.sh
# Checks the format and lint of all Python in the repository, and the package's types and C.
set -euo pipefail

HERE=$(dirname "$(readlink -f "$0")")
BUILD=$PWD

"$HERE/venv.sh" mypy pytest ruff
make -s python-tidy
PATH=$BUILD/python/venv/bin:$PATH
cd "$HERE/../.."
ruff format --no-cache --diff
ruff check --no-cache
cd "$HERE"
mypy --strict --cache-dir "$BUILD/python/mypy"
