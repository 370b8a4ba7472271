#!/bin/bash
# The Java provider's tests, run from a build directory. Outside CI they are skipped if what they need cannot be had.
set -uo pipefail

HERE=$(dirname "$(readlink -f "$0")")
REPORTS=$HERE/target/failsafe-reports
SKIPPED_STATUS=77

skip() {
    echo "skipped: the Java provider's tests, because $1"
    [[ -z ${CI:-} ]] || exit 1
    exit $SKIPPED_STATUS
}

if ! command -v mvn >/dev/null || [[ ! $(javac -version 2>&1) =~ javac\ ([0-9]+) ]] || ((BASH_REMATCH[1] < 17)); then
    skip "they need Maven and a JDK, 17 or later"
fi
rm -rf "$REPORTS"
output=$("$HERE/maven.sh" verify 2>&1)
status=$?
echo "$output"
if ((status != 0)) && grep -qE 'Could not transfer artifact|in offline mode' <<<"$output"; then
    skip "Maven could not download their packages"
fi
[[ -f $REPORTS/failsafe-summary.xml ]] || exit 1
awk -F '[<>]' '{ count[$2] = $3 }
    END {
        failed = count["errors"] + count["failures"]
        printf "java: %d passed, %d failed, %d skipped\n", count["completed"] - failed - count["skipped"], failed, count["skipped"]
    }' "$REPORTS/failsafe-summary.xml"
exit "$status"
