#!/bin/bash
# Tests every node of a Slurm partition. With a baseline, it then judges the fleet.
#
#   export PARTITION=gpu REQUIRE=cuda=8 SBATCH_GRES=gpu:8
#   DRIVER=570.86.15 OUT=/shared/570 partition.sh
#   DRIVER=580.65.06 OUT=/shared/580 BASELINE=/shared/570 partition.sh
#
# Arguments go to `gpuconform run`. It must be on PATH, on a file system that the nodes share
# with this host, as must OUT and BASELINE. A node that is not done by DEADLINE is given up on.
set -euo pipefail

refuse() {
    echo "$1" >&2
    exit 2
}

for name in PARTITION REQUIRE DRIVER OUT; do
    [[ -n ${!name:-} ]] || refuse "set $name"
done
export REQUIRE DRIVER OUT BASELINE=${BASELINE:-}
[[ ! -e $OUT ]] || refuse "$OUT exists already, and may be a baseline: choose another OUT"
[[ -z $BASELINE || -d $BASELINE/runs ]] || refuse "there is no $BASELINE/runs"
mapfile -t nodes < <(sinfo --noheader --Node --partition "$PARTITION" --format "%N %T")
((${#nodes[@]})) || refuse "the partition $PARTITION has no nodes"
mkdir -p "$OUT/runs" "$OUT/logs"

# One job for each node, so that a busy or broken node holds up no other.
status=0
declare -A waiters=()
for line in "${nodes[@]}"; do
    read -r node state <<<"$line"
    if [[ $state =~ ^(down|drain|fail)|\*$ ]]; then
        echo "$node is $state, and is not tested" >&2
        status=3
        continue
    fi
    sbatch --wait --quiet --partition "$PARTITION" --nodelist "$node" \
        --deadline "${DEADLINE:-now+12hours}" --output "$OUT/logs/$node.log" \
        "$(dirname "$0")/node.sbatch" "$@" &
    waiters[$node]=$!
done

for node in "${!waiters[@]}"; do
    if ! wait "${waiters[$node]}" || [[ ! -f $OUT/runs/$node/index.html ]]; then
        echo "$node did not pass: see $OUT/logs/$node.log" >&2
        status=1
    fi
done

if [[ -n $BASELINE ]]; then
    exec gpuconform fleet "$BASELINE/runs" "$OUT/runs" --out "$OUT/verdict"
fi
exit "$status"
