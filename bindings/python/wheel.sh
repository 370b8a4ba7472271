#!/bin/bash
# Usage, from a build directory: bindings/python/wheel.sh FOLDER
# Writes into FOLDER a wheel that carries libzjms and the libraries that it needs, and prints the wheel's path.
# It runs on this architecture, with Python 3.10 or later and a C library no older than its file's name says.
set -euo pipefail

folder=${1:?give the folder to write the wheel into}
here=$(dirname "$(readlink -f "$0")")
"$here/venv.sh" auditwheel patchelf
repaired=$(mktemp -d)
trap 'rm -rf "$repaired"' EXIT
if ! log=$(PATH=$PWD/python/venv/bin:$PATH auditwheel repair --wheel-dir "$repaired" python/wheel/zjms-*.whl 2>&1); then
    echo "$log" >&2
    exit 1
fi
mkdir -p "$folder"
python/venv/bin/python "$here/add_licenses.py" "$repaired"/*.whl "$folder"
echo "$folder/$(basename "$repaired"/*.whl)"
