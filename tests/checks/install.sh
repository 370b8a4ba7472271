#!/bin/bash
# Usage: install.sh [PREFIX LIBDIR]
# Uses an installed zjms as a new user would. With no arguments, it first installs this build in a private folder.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

BUILD=$PWD
STAGE=$SCRATCH/stage
if (($#)); then
    PREFIX=$1 LIBDIR=$2
else
    PREFIX=$STAGE$(pkg-config --variable=prefix ./zjms.pc)
    LIBDIR=$STAGE$(pkg-config --variable=libdir ./zjms.pc)
fi
EXAMPLES=$PREFIX/share/doc/zjms/examples
unset "${!ZJMS_@}"
export PATH=$PREFIX/bin:$PATH PKG_CONFIG_PATH=$LIBDIR/pkgconfig LD_LIBRARY_PATH=$LIBDIR ZJMS_HOME=$SCRATCH/home
# The demo's clients wait for a dispatcher to start, and later to recover, which takes several syncs.
export ZJMS_CONNECT_TIMEOUT=60s
cd "$SCRATCH" || exit

installs_in_a_private_folder() {
    quietly make -C "$BUILD" install DESTDIR="$STAGE"
    sed -i -E "s|^([a-z_]+)=/|\1=$STAGE/|" "$LIBDIR/pkgconfig/zjms.pc"
}

everything_is_installed() {
    local tool file
    for tool in dispatcher send recv admin shell; do
        [[ $("$PREFIX/bin/zjms-$tool" --version) == "zjms-$tool $(pkg-config --modversion zjms)" ]]
        ls "$PREFIX/share/man/man1/zjms-$tool.1" "$PREFIX/share/bash-completion/completions/zjms-$tool" >/dev/null
    done
    for file in include/zjms.h share/man/man3/zjms_producer_send.3 share/man/man5/zjms.conf.5 lib/sysusers.d/zjms.conf; do
        ls "$PREFIX/$file" >/dev/null
    done
    for file in lib/systemd/system share/systemd/user; do
        grep -qx "ExecStart=${PREFIX#"$STAGE"}/bin/zjms-dispatcher" "$PREFIX/$file/zjms-dispatcher.service"
    done
    readelf -d "$LIBDIR/libzjms.so" | grep 'SONAME.*\[libzjms\.so\.1\]' >/dev/null
}

nothing_installed_needs_the_build_tree() {
    readelf -d "$LIBDIR/libzjms.so" "$PREFIX"/bin/zjms-* | find_lines -E "R(UN)?PATH.*\.libs"
}

# examples_build_and_run COMPILER...
examples_build_and_run() {
    local source flags
    read -ra flags < <(pkg-config --cflags --libs zjms)
    for source in "$EXAMPLES"/*.c; do
        "$@" -Wall -Wextra "$source" -o "$(basename "$source" .c)" "${flags[@]}"
    done
    for source in hello request-reply order-pipeline; do
        quietly timeout 60 zjms-dispatcher --temporary -- "./$source"
    done
}

static_library_does_not_clash_with_a_programs_own_names() {
    local flags
    # Not --static, which reaches libraries of libzmq's that Debian does not ship.
    read -ra flags < <(pkg-config --print-requires-private zjms | xargs pkg-config --cflags --libs zjms)
    nm --defined-only "$LIBDIR/libzjms.a" | awk '$2 == "t" && $3 ~ /^(buffer|error)_[a-z]+$/ { print "int " $3 ";" }' |
        sort -u >own.c
    grep -q buffer_ own.c
    cc "$EXAMPLES/hello.c" own.c -o static-hello "${flags[@]/#-lzjms/-l:libzjms.a}" -pthread -lm
    readelf -d static-hello | find_lines libzjms
    quietly timeout 60 zjms-dispatcher --temporary -- ./static-hello
}

# cmake_finds_it_wherever_it_is LANGUAGE SOURCE. A staged tree is not where it was configured to be.
cmake_finds_it_wherever_it_is() {
    mkdir "cmake-$1" && cd "cmake-$1"
    local source=$2
    example_in "$PREFIX/share/doc/zjms/README.md" "$2" >"$source"
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(hello $1)
set(CMAKE_CXX_STANDARD 11)
find_package(zjms 99 QUIET)
if(zjms_FOUND)
    message(FATAL_ERROR "a later version than is installed was found")
endif()
find_package(zjms 1.1 REQUIRED)
add_executable(hello $2)
target_link_libraries(hello PRIVATE zjms::zjms)
END
    quietly cmake -S . -B build -DCMAKE_PREFIX_PATH="$PREFIX"
    quietly cmake --build build
    [[ $(env -u LD_LIBRARY_PATH timeout 60 build/hello) == 'Hello, world' ]]
}

demo_runs() { quietly timeout 300 bash "$EXAMPLES/demo.sh"; }

uninstall_leaves_no_file() {
    quietly make -C "$BUILD" uninstall DESTDIR="$STAGE"
    find "$STAGE" ! -type d
}

(($#)) || check installs_in_a_private_folder
check everything_is_installed
check nothing_installed_needs_the_build_tree
check examples_build_and_run cc
check examples_build_and_run c++ -x c++
[[ ! -f $BUILD/static/libzjms.a ]] || check static_library_does_not_clash_with_a_programs_own_names
check cmake_finds_it_wherever_it_is C hello.c
check cmake_finds_it_wherever_it_is CXX hello.cpp
check demo_runs
(($#)) || check uninstall_leaves_no_file
finish
