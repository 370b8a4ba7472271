#!/bin/bash
# A queue outlives its machine, and then its database's machine. It uses the zjms tools on PATH and throw-away
# PostgreSQL servers on loopback, checks what it shows, and leaves nothing running.
set -euo pipefail

ORDERS=400
EXAMPLES=$(dirname "$(readlink -f "$0")")
SERVER=$EXAMPLES/postgresql.sh
"$SERVER" find >/dev/null
WORK=$(mktemp -d)
chmod 711 "$WORK"
unset "${!ZJMS_@}" "${!PG@}"
cd "$WORK"

clean_up() {
    local pid
    # SIGINT makes PostgreSQL end its sessions, but a background job of a script may ignore it.
    for pid in $(jobs -p); do kill -INT "$pid" 2>/dev/null || true; done
    for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
    wait
    rm -rf "$WORK"
}
trap clean_up EXIT

heading() { printf '\n== %s\n' "$*"; }
on() { ZJMS_HOME=$WORK/$1 "${@:2}"; }
role_is() { on "$1" zjms-admin status --json 2>/dev/null | grep -q "\"role\":\"$2\""; }
has_standby() { on a zjms-admin status --json | grep -q '"standby_count":1'; }
has_received() { (($(wc -l <received) >= $1)); }
now_ms() { date +%s%3N; }

await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "demo: gave up waiting for: $*" >&2 && tail ./*.log >&2 && exit 1; }
        sleep 0.02
    done
}

# Ports below the range that the kernel hands out, which nothing on this machine listens on.
free_port() {
    local port
    while port=$((20000 + RANDOM % 10000)) && grep -qi ":$(printf %04X "$port") " /proc/net/tcp*; do :; done
    echo "$port"
}

show_status() {
    echo "\$ zjms-admin status   # on $1"
    on "$1" zjms-admin status | grep -E '^(host|role|active|standbys|synchronous.standby) '
}

# start_host HOME SETTING...
start_host() {
    mkdir -m 700 "$1"
    printf '%s\n' "listen = tcp://127.0.0.1:$(free_port)" "key_file = $WORK/group.key" "${@:2}" >"$1/zjms.conf"
    ZJMS_HOME=$WORK/$1 zjms-dispatcher 2>"$1.log" &
}

heading "PostgreSQL, with a synchronous standby"
primary_port=$(free_port)
"$SERVER" init primary
"$SERVER" run primary "$primary_port" 2>primary.log &
primary=$!
"$SERVER" await "$primary_port"
standby_port=$(free_port)
"$SERVER" standby standby "$primary_port"
"$SERVER" run standby "$standby_port" 2>standby.log &
"$SERVER" synchronous "$primary_port"
store="store = postgresql://zjms@127.0.0.1:$primary_port,127.0.0.1:$standby_port/postgres"
echo "The machines a and b both have these settings:"
printf '    %s\n' "host = orders" "$store"

heading "The first to start is active, and the other stands by"
zjms-admin keygen group.key 2>/dev/null
start_host a "host = orders" "$store"
a=$!
await role_is a active
start_host b "host = orders" "$store"
await has_standby
show_status a
show_status b

heading "Programs on another host send and receive $ORDERS orders"
on a zjms-admin queue create orders
start_host shop "host = shop" "peers = $(sed -n 's/^listen = //p' a/zjms.conf)"
await grep -q 'joined its group' shop.log
: >received
seq "$ORDERS" | on shop zjms-send queue:orders
# shellcheck disable=SC2016
ZJMS_HOME=$WORK/shop zjms-recv queue:orders --exec 'sleep 0.005; echo "$(cat) $ZJMS_MSG_REDELIVERED"' >received &
await has_received $((ORDERS / 10))

heading "Machine a is lost, with its disk"
echo "\$ kill -9 $a; rm -r a"
killed_ms=$(now_ms)
kill -9 "$a"
wait "$a" 2>/dev/null || true
rm -r a
await role_is b active
echo "b took over after $(($(now_ms) - killed_ms)) ms."
show_status b
await has_received $((ORDERS / 2))

heading "The primary database is lost too, and its standby is promoted"
kill -QUIT "$primary"
wait "$primary" || true
rm -r primary
"$SERVER" promote "$standby_port"
echo last | on shop zjms-send queue:orders
await grep -q '^last ' received
show_status b

lost=$(cut -d' ' -f1 received | sort -u | comm -13 - <(seq "$ORDERS" | sort) | wc -l)
repeated=$(awk 'seen[$1]++' received | wc -l)
unmarked=$(awk 'seen[$1]++ && $2 != "true"' received | wc -l)
echo
echo "Of $ORDERS orders, $lost were lost. $repeated came again, and $unmarked of those were not marked as redelivered."
((lost == 0 && unmarked == 0))
