#!/bin/bash
# Starts a throw-away group of three hosts with some traffic, and opens its console. Its arguments go to the console.
set -euo pipefail

WORK=$(mktemp -d)
PORT=$((20000 + RANDOM % 10000))
unset ZJMS_CONFIG ZJMS_JNDI
cd "$WORK"

clean_up() {
    local pid
    for pid in $(jobs -p | tac); do kill "$pid" 2>/dev/null || true; done
    wait
    rm -rf "$WORK"
}
trap clean_up EXIT
trap 'exit 0' INT TERM

await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || { cat ./*.log >&2 && echo "demo: gave up waiting for: $*" >&2 && exit 1; }
        sleep 0.05
    done
}

# on HOST COMMAND...
on() { ZJMS_HOME=$WORK/$1 "${@:2}"; }

# start HOST COMMAND...: in the background, with its output thrown away.
start() { ZJMS_HOME=$WORK/$1 "${@:2}" >/dev/null 2>>"$1.log" & }

# start_host NAME NUMBER
start_host() {
    mkdir -m 700 "$1"
    cat >"$1/zjms.conf" <<END
host = $1
group = shop
listen = tcp://127.0.0.1:$((PORT + $2))
key_file = ../group.key
peers = tcp://127.0.0.1:$PORT
queue.payments.max_deliveries = 2
queue.payments.redelivery_delay = 0
END
    start "$1" zjms-dispatcher
    await test -s "$1/dispatcher.pid"
}

is_linked() { [[ $(on "$1" zjms-admin peer list --json | grep -c '"reachable":true') == 2 ]]; }

# feed HOST DESTINATION: what is written to DESTINATION.pipe is sent there.
feed() {
    mkfifo "$2.pipe"
    ZJMS_HOME=$WORK/$1 zjms-send "$2" --json <"$2.pipe" 2>>"$1.log" &
}

# repeat COUNT COMMAND...
repeat() {
    local i
    for ((i = 0; i < $1; i++)); do "${@:2}"; done
}

order() {
    local regions=(eu us asia) items=(beans rice tea coffee)
    printf '{"text":"{\\"order\\":%d,\\"item\\":\\"%s\\",\\"qty\\":%d}","properties":{"region":"%s"},"type":"Order"}\n' \
        $((++orders + 10000)) "${items[RANDOM % 4]}" $((RANDOM % 20 + 1)) "${regions[RANDOM % 3]}"
}

price() {
    local symbols=(GOLD TIN ZINC)
    printf '{"map":{"symbol":"%s","bid":%d.%02d},"persistent":false}\n' "${symbols[RANDOM % 3]}" $((2400 + RANDOM % 20)) \
        $((RANDOM % 99 + 1))
}

# The load rises and falls each minute, and the slow consumer of shipping falls behind and catches up.
make_traffic() {
    local tick load orders=0
    for ((tick = 0; ; tick++)); do
        load=$((tick % 240 < 120 ? tick % 240 : 240 - tick % 240))
        repeat $((20 + load / 3 + RANDOM % 12)) order >&3
        repeat $((load / 50 + RANDOM % 2)) order >&4
        repeat $((30 + RANDOM % 20)) price >&5
        sleep 0.25
    done
} 3>queue:orders.pipe 4>queue:shipping.pipe 5>topic:prices.metals.pipe

echo "Starting three hosts in $WORK."
zjms-admin keygen group.key 2>/dev/null
start_host london 0
start_host frankfurt 1
start_host tokyo 2
for host in london frankfurt tokyo; do await is_linked "$host"; done

on london zjms-admin queue create orders --owner london
on london zjms-admin queue create payments --owner frankfurt
on london zjms-admin queue create shipping --owner tokyo
on london zjms-admin bind jms/Orders queue:orders
on london zjms-send queue:reminders --delay 1h 'Renew the certificate' 'Rotate the group key'
on london zjms-send queue:payments -H currency=XXX '{"payment":9007199254740993,"amount":12.50}' '{"payment":17}' 'not JSON'
start frankfurt zjms-recv queue:payments --exec false
start london zjms-recv queue:orders
start frankfurt zjms-recv queue:orders
start tokyo zjms-recv queue:shipping --exec 'sleep 0.15'
start london zjms-recv topic:prices.metals
start tokyo zjms-recv 'topic:prices.>' --durable audit --client-id compliance
# No sender is on tokyo, so that the traffic goes on when that host is stopped.
feed frankfurt queue:orders
feed london queue:shipping
feed frankfurt topic:prices.metals
make_traffic &

ZJMS_HOME=$WORK/london zjms-admin console --listen 127.0.0.1:0 "$@" >address &
console=$!
await test -s address
echo "The console is at $(<address)"
echo "To see a host fail, run: kill $(<tokyo/dispatcher.pid)"
echo "Press Ctrl-C to stop everything."
[[ -z ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]] || setsid -f xdg-open "$(<address)" >/dev/null 2>&1 || true
wait "$console"
