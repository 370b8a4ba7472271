#!/bin/bash
# Throw-away PostgreSQL servers on loopback, for the demo, the tests and the benchmark. Their user is zjms, with no
# password. Started by root, they run as nobody, who must be able to reach FOLDER.
set -euo pipefail

usage() {
    cat <<'END'
Usage: postgresql.sh COMMAND [ARGUMENT...]

  find                           print where PostgreSQL's programs are, or fail
  init FOLDER                    make a new server in FOLDER
  standby FOLDER PORT            make a standby of the server that runs at PORT
  run FOLDER PORT [SETTING...]   run it in the foreground; a SETTING is NAME=VALUE
  await PORT                     wait until it takes connections
  synchronous PORT               have its commits wait for a standby, and wait until one is there
  promote PORT                   make a standby the primary
  sql PORT STATEMENT             print the statement's result
END
}

find_programs() {
    local folder
    for folder in $(printf '%s\n' /usr/lib/postgresql/*/bin | sort -Vr) "$(dirname "$(command -v initdb || echo .)")"; do
        [[ -x $folder/initdb && -x $folder/postgres ]] && echo "$folder" && return
    done
    echo "postgresql.sh: PostgreSQL's server is missing; on Debian or Ubuntu, install postgresql" >&2
    return 1
}

PROGRAMS=$(find_programs)
AS_OWNER=(setpriv --pdeathsig QUIT)
((EUID != 0)) || AS_OWNER+=(--reuid nobody --regid "$(id -g nobody)" --clear-groups)
unset "${!PG@}"
export PGHOST=127.0.0.1 PGUSER=zjms PGDATABASE=postgres PGCONNECT_TIMEOUT=10 LC_ALL=C

# enter FOLDER: makes it the owner's, and the working directory.
enter() {
    mkdir -p "$1"
    chmod 700 "$1"
    ((EUID != 0)) || chown -R nobody "$1"
    cd "$1"
}

sql() { "$PROGRAMS/psql" -XAtq -v ON_ERROR_STOP=1 -p "$1" -c "$2"; }

# retry COMMAND...: for up to a minute.
retry() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { "$@" && return; } || return 1
        sleep 0.02
    done
}

has_synchronous_standby() { [[ $(sql "$1" "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'") == 1 ]]; }

case ${1:-} in
find) echo "$PROGRAMS" ;;
init)
    enter "$2"
    "${AS_OWNER[@]}" "$PROGRAMS/initdb" -D . -U zjms -A trust -E UTF8 --no-locale --no-sync >/dev/null
    printf '%s\n' "listen_addresses = '127.0.0.1'" "unix_socket_directories = ''" "autovacuum_naptime = 2s" \
        "dynamic_shared_memory_type = mmap" "wal_keep_size = 256MB" "wal_retrieve_retry_interval = 100ms" >>postgresql.conf
    ;;
standby)
    enter "$2"
    "${AS_OWNER[@]}" "$PROGRAMS/pg_basebackup" -D . -p "$3" --write-recovery-conf --checkpoint=fast --no-sync --no-manifest
    sed -i /^synchronous_standby_names/d postgresql.auto.conf
    ;;
run)
    cd "$2"
    settings=("${@:4}")
    exec "${AS_OWNER[@]}" "$PROGRAMS/postgres" -D . -p "$3" "${settings[@]/#/--}" >&2
    ;;
await) retry "$PROGRAMS/pg_isready" -p "$2" ;;
synchronous)
    sql "$2" "ALTER SYSTEM SET synchronous_standby_names = '*'"
    sql "$2" "SELECT pg_reload_conf()" >/dev/null
    retry has_synchronous_standby "$2"
    ;;
promote) [[ $(sql "$2" "SELECT pg_promote()") == t ]] ;;
sql) sql "$2" "$3" ;;
*)
    usage >&2
    exit 2
    ;;
esac
