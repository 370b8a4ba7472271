# shellcheck shell=bash
# What the checks share. Each runs from a build directory, and is a list of `check`s followed by `finish`.
set -uo pipefail
export LC_ALL=C

# shellcheck disable=SC2034 # for the scripts that include this
SOURCES=$(dirname "$(dirname "$(dirname "$(readlink -f "$0")")")")
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
passed=0
failed=0

# check FUNCTION [ARGUMENT...]: it passes if no command in it fails and it prints nothing.
check() {
    local complaints status
    complaints=$(
        set -e
        "$@" 2>&1
    )
    status=$?
    if ((status == 0)) && [[ -z $complaints ]]; then
        passed=$((passed + 1))
    else
        printf 'FAIL %s (exit status %d)\n%s\n' "$*" "$status" "$complaints"
        failed=$((failed + 1))
    fi
}

finish() {
    echo "${0##*/}: $passed passed, $failed failed, 0 skipped"
    ((failed == 0))
}

# As grep, but finding nothing is no failure.
find_lines() { grep "$@" || (($? == 1)); }

# compare_lists NAME FILE NAME FILE
compare_lists() {
    [[ -s $2 ]] || echo "there is nothing in $1"
    comm -23 <(sort "$2") <(sort "$4") | sed "s|\$| is in $1 but not in $3|"
    comm -13 <(sort "$2") <(sort "$4") | sed "s|\$| is in $3 but not in $1|"
}

# quietly COMMAND...: shows its output only if it fails.
quietly() { "$@" >"$SCRATCH/output" 2>&1 || { echo "failed: $*" && cat "$SCRATCH/output" && false; }; }

# example_in PAGE FILE: prints the fenced block that starts with a comment that names the file.
example_in() { awk -v first="/* $2 */" '$0 == first { on = 1 } /^```/ { on = 0 } on' "$1"; }
