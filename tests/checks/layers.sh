#!/bin/bash
# Each layer uses only those before it, the engine is pure, and the library is a polite guest.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

LAYERS=(base message selector wire registry link client queue store directory dispatcher)

# includes_only "FOLDER..." PATH...: prints each quoted include from any other folder.
includes_only() {
    local allowed=${1// /|}
    cd "$SOURCES"
    find_lines -rn --include='*.[ch]' '^ *# *include *"' "${@:2}" |
        find_lines -vE "include *\"(($allowed)/[a-z0-9_]+|[a-z0-9_]+)\.(h|inc)\""
}

layer_includes_only_those_before_it() {
    local layer=$1 allowed=${LAYERS[*]}
    allowed=${allowed%%"$layer"*}
    allowed=${allowed/client /}
    [[ $layer != queue ]] || allowed=${allowed/registry link /}
    includes_only "$allowed$layer" "src/$layer"
}

every_folder_of_src_is_a_layer() {
    find "$SOURCES/src" -mindepth 1 -maxdepth 1 -type d -printf '%f\n' | find_lines -vxF "$(printf '%s\n' "${LAYERS[@]}")"
}

client_tool_stays_out_of_the_dispatcher() {
    includes_only "${LAYERS[*]:0:7} common $1 ${2:-$1}" "bin/$1" "bin/zjms-$1.c" bin/common
}

examples_use_only_the_public_headers() {
    cd "$SOURCES"
    find_lines -rnE '^ *# *include *"[^"]*/' examples
}

public_headers_hide_the_dependencies() {
    cd "$SOURCES"
    find_lines -rnE '^ *# *include' include | find_lines -vE '<(zjms/[a-z_]+|stdbool|stddef|stdint)\.h>'
}

imports_of() { nm -Du "$@" | sed 's/.* //; s/@.*//'; }

engine_touches_no_socket_file_clock_thread_or_random_source() {
    nm -Au src/queue/.libs/*.o |
        find_lines -E ' (zmq_.*|sqlite3_.*|pthread_.*|clock_gettime|time|zclock_.*|open(at)?(64)?|fopen(64)?|read|write|mmap(64)?|socket|rand(om)?|getrandom|uid_random)$'
}

library_links_nothing_of_the_tools_or_the_store() {
    readelf -d .libs/libzjms.so | find_lines -E 'NEEDED.*(sqlite|jansson|edit)'
}

library_never_prints_exits_or_takes_over_the_process() {
    imports_of .libs/libzjms.so |
        find_lines -xE '(zsock|zactor|zauth|zbeacon|zsys|zloop|zpoller)_.*|signal|sigaction|atexit|_?exit|stdout|stderr|puts|perror|(__)?printf(_chk)?'
}

# They evaluate an argument twice, so a time left of 0 could come out as -1, which is for ever.
no_clock_is_read_inside_min_or_max() {
    cd "$SOURCES"
    find_lines -rnE --include='*.[ch]' '\b(MIN|MAX)\([^;]*(clock_[a-z_]*[mn]s|now_ns|time_left_ms)\(' src bin examples
}

for layer in "${LAYERS[@]}"; do
    check layer_includes_only_those_before_it "$layer"
done
check every_folder_of_src_is_a_layer
for tool in send recv shell; do
    check client_tool_stays_out_of_the_dispatcher "$tool"
done
check client_tool_stays_out_of_the_dispatcher admin store
check examples_use_only_the_public_headers
check public_headers_hide_the_dependencies
check engine_touches_no_socket_file_clock_thread_or_random_source
check library_links_nothing_of_the_tools_or_the_store
check library_never_prints_exits_or_takes_over_the_process
check no_clock_is_read_inside_min_or_max
finish
