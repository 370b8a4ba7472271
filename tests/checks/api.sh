#!/bin/bash
# The headers, the version script, the exported symbols and the manual agree.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

DECLARED=$SCRATCH/declared
LISTED=$SCRATCH/listed

every_function_and_parameter_is_described() {
    awk -f "$SOURCES/man/section3.awk" "$SOURCES"/include/zjms/*.h >"$DECLARED"
}

version_script_lists_the_declared_functions() {
    sed -nE 's/^ +(zjms_[a-z0-9_]+);$/\1/p' "$SOURCES/src/libzjms.sym" >"$LISTED"
    compare_lists "the headers" "$DECLARED" src/libzjms.sym "$LISTED"
}

shared_library_exports_the_declared_functions_alone() {
    nm -D --defined-only .libs/libzjms.so | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' >"$LISTED"
    compare_lists "the headers" "$DECLARED" libzjms.so "$LISTED"
}

static_library_exports_the_declared_functions_alone() {
    nm -g --defined-only static/libzjms.a | awk 'NF == 3 { print $3 }' >"$LISTED"
    compare_lists "the headers" "$DECLARED" libzjms.a "$LISTED"
}

every_function_has_a_page_that_describes_it() {
    local name page
    while read -r name; do
        page=man3/$name.3
        read -r request target <"man/$page"
        [[ $request != .so ]] || page=$target
        grep -qxF ".SS $name" "man/$page" || echo "$page does not describe $name"
    done <"$DECLARED"
}

zjms_h_includes_every_header() {
    (cd "$SOURCES/include" && printf '%s\n' zjms/*.h) >"$SCRATCH/headers"
    sed -nE 's/^#include <(.*)>$/\1/p' "$SOURCES/include/zjms.h" >"$LISTED"
    compare_lists include/zjms "$SCRATCH/headers" zjms.h "$LISTED"
}

each_header_compiles_by_itself() {
    "$@" -fsyntax-only -Wall -Wextra -Wpedantic -I"$SOURCES/include" "$SOURCES"/include/zjms/*.h
}

documents_name_only_functions_that_exist() {
    cd "$SOURCES"
    { cat "$DECLARED" && basename -a -s .h include/zjms/*.h | sed 's/^/zjms_/'; } >"$LISTED"
    # A type ends in _t, a family of functions in _, zjms_x_ stands for any class, and zjms_settings is a pytest fixture.
    find . -path './build*' -prune -o -type f \( -name 'README*' -o -name '*.md' -o -path './man/*.[1-8]' \
        -o -path './include/*.h' \) -print0 |
        xargs -0 sed 's/\\f[BIRP]//g' | find_lines -oE '\bzjms_[a-z0-9_]+\(' | tr -d '(' | sort -u |
        find_lines -vE '_t$|^zjms_x_|^zjms_settings$' | find_lines -vxFf "$LISTED" | sed 's/$/ is mentioned but not declared/'
}

pages_format_without_warnings() {
    local page
    for page in "$SOURCES"/man/*.[1-8] $(grep -L '^\.so ' man/man3/*.3); do
        groff -t -k -man -Tutf8 -ww -z "$page"
    done
}

page_covers_every_option_of() {
    local option
    for option in $("bin/$1" --help | grep -E '^ +-|\[--' | grep -oE -- '--[a-z][a-z-]+' | sort -u); do
        sed 's/\\-/-/g' "$SOURCES/man/$1.1" | grep -F -- "$option" >/dev/null || echo "man/$1.1 lacks $option"
    done
}

check every_function_and_parameter_is_described
check version_script_lists_the_declared_functions
check shared_library_exports_the_declared_functions_alone
[[ ! -f static/libzjms.a ]] || check static_library_exports_the_declared_functions_alone
check every_function_has_a_page_that_describes_it
check zjms_h_includes_every_header
check each_header_compiles_by_itself cc -x c -std=c99
check each_header_compiles_by_itself c++ -x c++ -std=c++11
check documents_name_only_functions_that_exist
check pages_format_without_warnings
for tool in dispatcher send recv admin shell; do
    check page_covers_every_option_of "zjms-$tool"
done
[[ ! -x bin/zjms-console ]] || check page_covers_every_option_of zjms-console
finish
