#!/bin/bash
# Usage, from a build directory: bindings/python/test.sh [PYTEST_ARGUMENT...]
# The Python package's tests. Outside CI they are skipped if what they need cannot be had.
set -uo pipefail

HERE=$(dirname "$(readlink -f "$0")")
SKIPPED_STATUS=77

output=$("$HERE/venv.sh" pytest pyzmq auditwheel patchelf 2>&1)
status=$?
if ((status != 0)); then
    echo "$output"
    [[ $status == "$SKIPPED_STATUS" && -z ${CI:-} ]] || exit 1
    echo "skipped: the Python package's tests, because ${output##*$'\n'}"
    exit $SKIPPED_STATUS
fi

for name in "${!ZJMS_@}"; do
    [[ $name == ZJMS_SHARED_MEMORY ]] || unset "$name"
done
PATH=$PWD/bin:$PATH python/venv/bin/python -B -X dev -m pytest -q "$HERE/tests" "$@" | awk '
    { print; last = $0 }
    END {
        for (i = split(last, words, /[ ,]+/); i > 1; i--) count[words[i]] = words[i - 1]
        failed = count["failed"] + count["error"] + count["errors"]
        printf "python: %d passed, %d failed, %d skipped\n", count["passed"], failed, count["skipped"]
    }'
