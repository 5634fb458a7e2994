#!/bin/bash
# Tests a node that was drained for an upgrade, and resumes it only on GO. Otherwise it stays
# drained, with the verdict as its reason. A drained node starts no job, so run this on the node
# itself, as a Slurm operator: from the upgrade's playbook, or from a unit that runs after boot.
#
#   gpuconform accept RUN                                   # on the old driver
#   scontrol update NodeName=gpu01 State=DRAIN Reason="gpuconform: upgrade"
#   REQUIRE=cuda=8 DRIVER=580.65.06 OUT=/shared/580 resume.sh    # on the new one
#
# Arguments go to `gpuconform run`. NODE is the node's name in Slurm, by default the host's.
set -euo pipefail

refuse() {
    echo "$1" >&2
    exit 2
}

for name in REQUIRE DRIVER OUT; do
    [[ -n ${!name:-} ]] || refuse "set $name"
done
node=${NODE:-$(hostname --short)}

# A node that was drained for anything else, such as a repair, is not ours to resume.
is_ours() {
    local state reason
    read -r state reason < <(sinfo --noheader --Node --nodes "$node" --format "%T %E")
    [[ $state =~ ^(drained|down) && $reason == gpuconform:* ]]
}
is_ours || refuse "$node is not drained, free of jobs, with a reason that begins with gpuconform:"

mkdir -p "$OUT/logs"
run=$OUT/runs/$node-$(date -u +%Y%m%d-%H%M%S) log=$OUT/logs/$node.log status=0
gpuconform run --gate --runner "$node" --require "$REQUIRE" --expect-driver "$DRIVER" \
    --out "$run" "$@" >"$log" 2>&1 || status=$?
cat "$log"

is_ours || refuse "the state of $node was changed during the test, and is left so"
if ((status == 0)); then
    scontrol update "NodeName=$node" State=RESUME || exit 3
else
    line=$(grep -m 1 -oE '(NO-GO|INCONCLUSIVE):.*' "$log") || line="exit status $status, see $log"
    scontrol update "NodeName=$node" State=DRAIN "Reason=gpuconform: ${line:0:200}" || exit 3
fi
exit "$status"
