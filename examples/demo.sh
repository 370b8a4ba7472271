#!/bin/bash
# A tour of the zjms tools on PATH, in a throw-away home. It checks what it shows and leaves nothing running.
set -euo pipefail

JOBS=200
WORK=$(mktemp -d)
export ZJMS_HOME=$WORK/home
unset ZJMS_CONFIG ZJMS_JNDI
cd "$WORK"

clean_up() {
    local pid
    for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
    wait
    rm -rf "$WORK"
}
trap clean_up EXIT

heading() { printf '\n== %s\n' "$*"; }

# Print a command as one would type it.
show() {
    local word line='$'
    for word; do
        if [[ $word == *[\ \*\>\;]* ]]; then line+=" '$word'"; else line+=" $word"; fi
    done
    echo "$line"
}

run() {
    show "$@"
    "$@"
}

# start OUTPUT COMMAND...: in the background.
start() {
    echo "$(show "${@:2}") >$1 &"
    "${@:2}" >"$1" &
}

await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "demo: gave up waiting for: $*" >&2 && exit 1; }
        sleep 0.01
    done
}

has_done() { (($(cat worker1 worker2 | wc -l) >= $1)); }

start_dispatcher() {
    echo '$ zjms-dispatcher &'
    zjms-dispatcher 2>>dispatcher.log &
    dispatcher=$!
}

heading "A topic fans out, with no daemon"
start all zjms-recv 'topic:prices.*' --count 3 --idle-timeout 60s --ready-file all.ready
all=$!
start large zjms-recv 'topic:prices.*' --count 1 --idle-timeout 60s --ready-file large.ready --selector 'qty > 100'
large=$!
await test -e all.ready -a -e large.ready
run zjms-send topic:prices.gold -H qty:int=5 'gold 2410' 'gold 2411'
run zjms-send topic:prices.tin -H qty:int=500 'tin 31'
wait "$all"
wait "$large"
run cat all
run cat large

heading "Two workers share a persistent queue, and its dispatcher is killed"
start_dispatcher
echo "\$ seq $JOBS | zjms-send queue:jobs"
seq "$JOBS" | zjms-send queue:jobs
touch worker1 worker2
workers=()
for output in worker1 worker2; do
    start "$output" zjms-recv queue:jobs --drain --exec 'sleep 0.01; cat; echo'
    workers+=($!)
done
await has_done $((JOBS / 4))
run zjms-admin queue list
run kill -9 "$dispatcher"
wait "$dispatcher" 2>/dev/null || true
start_dispatcher
for worker in "${workers[@]}"; do wait "$worker"; done

lost=$(sort -u worker1 worker2 | comm -13 - <(seq "$JOBS" | sort) | wc -l)
repeated=$(sort worker1 worker2 | uniq -d | wc -l)
echo
echo "Of $JOBS jobs, one worker did $(wc -l <worker1) and the other $(wc -l <worker2): $lost lost, $repeated repeated."
((lost == 0))
