#!/bin/bash
# with-postgresql.sh PORT COMMAND...: runs a command beside a throw-away PostgreSQL server that never syncs.
# Descriptor 9 may be a socket that reserves the port.
set -euo pipefail

server=$(dirname "$(readlink -f "$0")")/../../examples/postgresql.sh
if ! programs=$("$server" find); then
    [[ ${CI:-} != true ]] || exit 1
    echo "skipped: the package postgresql is missing"
    exit 77
fi
folder=$(mktemp -d)
trap 'kill -QUIT $(jobs -p) 2>/dev/null || true; wait; rm -rf "$folder"' EXIT
"$server" init "$folder"
"$server" run "$folder" "$1" fsync=off full_page_writes=off wal_level=minimal max_wal_senders=0 wal_keep_size=0 \
    max_connections=300 autovacuum=off 2>"$folder/log" &
"$server" await "$1"
TEST_POSTGRESQL_PORT=$1 TEST_POSTGRESQL_PSQL=$programs/psql "${@:2}" 9>&-
