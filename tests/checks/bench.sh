#!/bin/bash
# The benchmark still runs. Nothing here depends on how fast anything is.
# shellcheck source=tests/checks/common.sh
. "$(dirname "$0")/common.sh"

bench() { tests/bench/bench --rounds 1 --seconds 0.02 --lead 2000 --patient --folder "$SCRATCH" "$@"; }

every_message_arrives_in() { quietly bench "$@" --peers libzmq,zmq_proxy,raw-socket; }

chart_is_well_formed_and_has_a_bar_for_each_target() {
    quietly bench T1 T3 --peers libzmq --chart "$SCRATCH/chart.svg"
    python3 -c 'import sys, xml.dom.minidom; xml.dom.minidom.parse(sys.argv[1])' "$SCRATCH/chart.svg"
    (($(grep -c 'against libzmq' "$SCRATCH/chart.svg") == 3))
}

nothing_is_left_behind() { find "$SCRATCH" -name 'zjms-bench-*'; }

check chart_is_well_formed_and_has_a_bar_for_each_target
for workload in T1-selector T2 Q1 Q1-round-trip Q2 Q3 Q3-transacted cpp held-synced N1 N3; do
    check every_message_arrives_in "$workload"
done
check nothing_is_left_behind
finish
