#!/bin/bash
# Code uses only the layers and sub-folders below it, the engine is pure, and the library leaves its host process alone.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

# The layers of src, lowest first, each with its sub-folders, lowest first. A file may include headers from its own
# folder and from anything earlier, so no include circle can cross a folder. "." stands for the files at the top of the
# layer. A header that is named here ranks by itself, apart from those files.
ORDER='
base        . containers config
message     .
selector    .
wire        .
registry    .
link        os shm io uplink pub sub
client      util rpc send receive txn api simple
queue       engine.h util core backlog delivery hosts binding values ingest cluster admin .
store       util journal db . postgresql
directory   .
dispatcher  os net access network relay storage mesh .
'
# A unit is a .c file with its header, or either alone.
MAX_UNITS=20

mapfile -t LAYERS < <(awk 'NF { print $1 }' <<<"$ORDER")

quoted_includes() {
    cd "$SOURCES"
    find_lines -rn --include='*.[ch]' '^ *# *include *"' "$@"
}

# includes_only "FOLDER..." PATH...: prints each quoted include from outside those folders and their sub-folders.
includes_only() {
    quoted_includes "${@:2}" | find_lines -vE "include *\"((${1// /|})/[a-z0-9_/]+|[a-z0-9_]+)\.(h|inc)\""
}

layer_includes_only_those_before_it() {
    local layer=$1 allowed=${LAYERS[*]}
    allowed=${allowed%%"$layer"*}
    allowed=${allowed/client /}
    [[ $layer != queue ]] || allowed=${allowed/registry link /}
    includes_only "$allowed$layer" "src/$layer"
}

# Prints the entries of ORDER as paths under src, lowest first.
ordered_paths() {
    awk '{ for (i = 2; i <= NF; i++) print ($i == "." ? $1 : $1 "/" $i) }' <<<"$ORDER"
}

sub_folders_include_only_those_before_them() {
    quoted_includes src | awk -F '[:"]' '
        function rank_of(path) {
            if (!(path in rank))
                sub("/[^/]*$", "", path)
            return path in rank ? rank[path] : 0
        }
        NR == FNR { rank[$0] = NR; next }
        $4 ~ "/" && rank_of($4) > rank_of(substr($1, length("src/") + 1)) {
            print $1 ":" $2 ": " $4 " comes later in the order"
        }' <(ordered_paths) -
}

every_folder_of_src_is_in_the_order() {
    find "$SOURCES/src" -name '*.[ch]' -printf '%P\n' | sed 's|/[^/]*$||' | sort -u >"$SCRATCH/folders"
    ordered_paths | find_lines -v '\.h$' >"$SCRATCH/ordered"
    compare_lists src "$SCRATCH/folders" ORDER "$SCRATCH/ordered"
}

no_folder_has_too_many_units() {
    cd "$SOURCES"
    find src bin -name '*.[ch]' | sed 's/\.[ch]$//' | sort -u | sed 's|/[^/]*$||' | sort | uniq -c |
        awk -v limit="$MAX_UNITS" '$1 > limit { print $2 " has " $1 " units; the limit is " limit }'
}

# Each tool's folder may use bin/common, which uses none of them. So no include circle crosses a folder of bin either.
dispatcher_tool_uses_no_other_tool() {
    includes_only "${LAYERS[*]} common" bin/dispatcher bin/zjms-dispatcher.c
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
    # The list comes from the sources, so a missing object fails the check and a stale one is ignored.
    (cd "$SOURCES" && find src/queue src/base/containers -name '*.c') | sed -E 's|([^/]*)\.c$|.libs/\1.o|' |
        xargs nm -Au |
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
check sub_folders_include_only_those_before_them
check every_folder_of_src_is_in_the_order
check no_folder_has_too_many_units
check dispatcher_tool_uses_no_other_tool
for tool in send recv shell; do
    check client_tool_stays_out_of_the_dispatcher "$tool"
done
check client_tool_stays_out_of_the_dispatcher admin store
check client_tool_stays_out_of_the_dispatcher console "admin bin"
check examples_use_only_the_public_headers
check public_headers_hide_the_dependencies
check engine_touches_no_socket_file_clock_thread_or_random_source
check library_links_nothing_of_the_tools_or_the_store
check library_never_prints_exits_or_takes_over_the_process
check no_clock_is_read_inside_min_or_max
finish
