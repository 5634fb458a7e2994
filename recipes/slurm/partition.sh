#!/bin/bash
# Tests every node of a Slurm partition. With a baseline, it then judges the fleet.
#
#   export PARTITION=gpu REQUIRE=cuda=8 SBATCH_GRES=gpu:8
#   DRIVER=570.86.15 OUT=/shared/570 partition.sh
#   DRIVER=580.65.06 OUT=/shared/580 BASELINE=/shared/570 partition.sh
#
# Arguments go to `gpuconform run`. It must be on PATH, on a file system that the nodes share
# with this host, as must OUT and BASELINE. A node that is not done by DEADLINE is given up on.
# POLICY and CUSTOM are optional paths there. CANARY names the only nodes to test: a,b or gpu[1-2].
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
command -v gpuconform >/dev/null || refuse "gpuconform is not on PATH"

[[ -z ${POLICY:-} ]] || set -- "$@" --policy "$POLICY"
[[ -z ${CUSTOM:-} ]] || set -- "$@" --custom "$CUSTOM"
# The fleet must be judged by the same policy as each node, or no waiver would count.
judging=()
previous=
for argument in "$@"; do
    [[ $previous != --policy ]] || judging=(--policy "$argument")
    [[ $argument != --policy=* ]] || judging=("$argument")
    previous=$argument
done

mapfile -t nodes < <(
    sinfo --noheader --Node --partition "$PARTITION" ${CANARY:+--nodes "$CANARY"} --format "%N %T"
)
((${#nodes[@]})) || refuse "the partition $PARTITION has no nodes${CANARY:+ named $CANARY}"
mkdir -p "$OUT/runs" "$OUT/logs"

# A node that lost a GPU is inval. A reserved one starts only the jobs of its reservation.
unusable='^(down|drain|fail|inval|future|unknown)|\*'
[[ -n ${SBATCH_RESERVATION:-} ]] || unusable+='|^(maint|reserved)|\$'

# One job for each node, so that a busy or broken node holds up no other.
failed=0 untested=0 unclear=0
declare -A waiters=()
for line in "${nodes[@]}"; do
    read -r node state <<<"$line"
    [[ -z ${CANARY:-} ]] || judging+=(--runner "$node")
    if [[ $state =~ $unusable ]]; then
        echo "$node is $state, and is not tested" >&2
        untested=1
        continue
    fi
    sbatch --wait --quiet --partition "$PARTITION" --nodelist "$node" \
        --deadline "${DEADLINE:-now+12hours}" --output "$OUT/logs/$node.log" \
        "$(dirname "$0")/node.sbatch" "$@" &
    waiters[$node]=$!
done

# sbatch also exits 1 for a job that was refused or killed, so only a finished report counts.
for node in "${!waiters[@]}"; do
    status=0
    wait "${waiters[$node]}" || status=$?
    if [[ ! -f $OUT/runs/$node/index.html ]]; then
        echo "$node was not tested: see $OUT/logs/$node.log" >&2
        untested=1
    elif ((status)); then
        echo "$node did not pass: see $OUT/logs/$node.log" >&2
        if ((status == 1)); then failed=1; else unclear=1; fi
    fi
done

if [[ -n $BASELINE && -n $(ls "$OUT/runs") ]]; then
    gpuconform fleet "$BASELINE/runs" "$OUT/runs" --out "$OUT/verdict" "${judging[@]}" || exit
    failed=0 unclear=0
fi
((!failed)) || exit 1
((!untested && !unclear)) || exit 3
