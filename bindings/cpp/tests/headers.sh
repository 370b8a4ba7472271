#!/bin/bash
# The C++ headers cover the C API, compile cleanly under strict warnings, and refuse what JMS has no type for.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/../../../tests/checks/common.sh"
SOURCES=$(dirname "$SOURCES")
HEADERS=$SOURCES/bindings/cpp/include

# What these do, C++ does through a more general function.
SHORTHANDS=(zjms_{null,bool,byte,short,char,int,long,float,double} zjms_message_{new,set}_text
    zjms_context_send_{text,bytes} zjms_directory_new{,_for} zjms_session_new_classic zjms_send_options_clear
    zjms_{,jms_}version_numbers)

compile() { "${CXX:-c++}" -fsyntax-only -I"$SOURCES/include" -I"$HEADERS" -x c++ "$@"; }

every_function_of_the_c_api_is_reached() {
    sed -nE 's/^ +(zjms_[a-z0-9_]+);$/\1/p' "$SOURCES/src/libzjms.sym" >"$SCRATCH/exported"
    grep -q . "$SCRATCH/exported"
    { grep -rhoE '\bzjms_[a-z0-9_]+' "$HEADERS" && printf '%s\n' "${SHORTHANDS[@]}"; } >"$SCRATCH/reached"
    find_lines -vxFf "$SCRATCH/reached" "$SCRATCH/exported" | sed 's/$/ has no counterpart in C++/'
}

compiles_without_warnings() {
    compile "$@" -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Wcast-qual \
        -Wnon-virtual-dtor -Wzero-as-null-pointer-constant - <<<'#include <zjms.hpp>'
}

# is_refused STANDARD CODE ADVICE
is_refused() {
    ! compile -std="$1" - <<<$'#include <zjms.hpp>\n'"$2" 2>"$SCRATCH/errors" || echo "it compiles"
    grep -q "$3" "$SCRATCH/errors"
}

check every_function_of_the_c_api_is_reached
check compiles_without_warnings -std=c++17
check compiles_without_warnings -std=c++20 -fno-rtti
check is_refused c++14 '' 'needs C++17'
check is_refused c++17 'zjms::Value value = 1U;' 'signed integer'
check is_refused c++17 'void f() { zjms::Consumer().set_listener([](auto &) { return false; }); }' 'to fail, it throws'
finish
