#!/bin/bash
# Lets NVIDIA's GPU Operator upgrade the canaries, and then BATCH nodes at a time. Each node stays
# cordoned until its GO, and the first wave with any other verdict ends the rollout.
#
#   export IMAGE=gpuconform:0.2.0 CLAIM=gpuconform-results GPUS=8
#   DRIVER=570.86.15 OUT=570 ACCEPT=1 cluster.sh
#   DRIVER=580.65.06 CANARY=gpu-01 rollout.sh \
#       helm upgrade gpu-operator nvidia/gpu-operator --reuse-values --set driver.version=580.65.06
#
# The arguments are the command that sets the new version. It runs once every node is held back.
# To go on after a stop, start this again: the nodes that had their GO are passed over.
# The other settings are cluster.sh's. UPGRADE_TIMEOUT bounds the wait for the operator.
set -euo pipefail

: "${OUT:=rollout-$(date -u +%Y%m%d-%H%M%S)}" "${BATCH:=4}" "${UPGRADE_TIMEOUT:=2h}"
export GATED=1 BASELINE=
# shellcheck source=recipes/kubernetes/jobs.sh
source "$(dirname "$0")/jobs.sh"
[[ $BATCH =~ ^[1-9][0-9]{0,3}$ ]] || refuse "BATCH is a number of nodes"

SKIP=nvidia.com/gpu-driver-upgrade.skip
# The operator notes a cordon only as the version changes, long before a later wave is cordoned.
WAS_CORDONED=nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable
OURS=gpuconform/cordoned
PASSED=gpuconform/go
VERDICT='^(gpuconform: )?(GO|NO-GO|INCONCLUSIVE):'

k() { kubectl "$@" >/dev/null || give_up "kubectl $1 failed"; }
names() { kubectl get nodes --selector "$1" --output 'jsonpath={.items[*].metadata.name}'; }
field() { kubectl get node "$1" --output "jsonpath={$2}"; }

release_to_operator() {
    local cordoned
    cordoned=$(field "$1" .spec.unschedulable) || give_up "$1 could not be read"
    [[ $cordoned == true ]] || k label node "$1" --overwrite "$OURS=true"
    k cordon "$1"
    k annotate node "$1" --overwrite "$WAS_CORDONED=true"
    k label node "$1" "$SKIP-"
}

# The state is upgrade-done before an upgrade too, so the version comes first.
upgraded() {
    local label
    for label in "cuda\\.driver-version\\.full}=$DRIVER" "gpu-driver-upgrade-state}=upgrade-done"; do
        kubectl wait "node/$1" --timeout "$UPGRADE_TIMEOUT" \
            --for "jsonpath={.metadata.labels.nvidia\\.com/$label" >/dev/null || return
    done
}

return_to_service() {
    # A node that someone else had cordoned stays so.
    [[ -z $(field "$1" ".metadata.labels.$OURS") ]] || k uncordon "$1"
    k annotate node "$1" "$WAS_CORDONED-" gpuconform/verdict-
    k label node "$1" --overwrite "$PASSED=$DRIVER" "$OURS-"
}

wave() {
    local -A jobs=()
    local status line worst=0
    for NODE; do release_to_operator "$NODE"; done
    for NODE; do
        upgraded "$NODE" && jobs[$NODE]=$(create node.yaml) || jobs[$NODE]=
        k label node "$NODE" --overwrite "$SKIP=true"
    done
    for NODE; do
        status='' line="INCONCLUSIVE: not upgraded to $DRIVER, or not tested"
        if [[ -n ${jobs[$NODE]} ]]; then
            status=$(status_of "${jobs[$NODE]}")
            line=$(kubectl logs "job/${jobs[$NODE]}" 2>/dev/null | grep -E "$VERDICT") ||
                line="exit status ${status:-unknown}: kubectl logs job/${jobs[$NODE]}"
        fi
        echo "$NODE: $line"
        if [[ $status == 0 ]]; then
            return_to_service "$NODE"
        else
            k annotate node "$NODE" --overwrite "gpuconform/verdict=$line"
            [[ $status == 1 || $worst == 1 ]] && worst=1 || worst=3
        fi
    done
    ((worst == 0)) || echo "The rollout has stopped. The nodes without a GO stay cordoned." >&2
    ((worst == 0)) || exit "$worst"
}

selector=${SELECTOR:-nvidia.com/gpu.present=true}
all=$(names "$selector") || give_up "the nodes could not be listed"
due=$(names "$selector,$PASSED!=$DRIVER") || give_up "the nodes could not be listed"
[[ -n $all ]] || refuse "no node matches the selector"
read -ra nodes <<<"$due"
IFS=, read -ra wanted <<<"${CANARY:-${nodes[0]:-}}"
for NODE in "${wanted[@]}"; do
    [[ " $all " == *" $NODE "* ]] || refuse "the canary $NODE does not match the selector"
done
canaries=() rest=()
for NODE in "${nodes[@]}"; do
    if [[ " ${wanted[*]} " == *" $NODE "* ]]; then canaries+=("$NODE"); else rest+=("$NODE"); fi
done

# A baseline cannot be made once the old driver is gone.
inquiry=$(BASELINES_OF=$all create judge.yaml) || give_up "a Job could not be created"
[[ $(status_of "$inquiry") == 0 ]] ||
    give_up "not every node has a baseline, so nothing was upgraded: kubectl logs job/$inquiry"

# The operator would upgrade the GPU nodes outside the selector too.
k label nodes --selector nvidia.com/gpu.present=true --overwrite "$SKIP=true"
k label nodes --selector "$selector" --overwrite "$SKIP=true"
(($# == 0)) || "$@" || give_up "the command that sets the version failed"

wave "${canaries[@]}"
for ((first = 0; first < ${#rest[@]}; first += BATCH)); do
    wave "${rest[@]:first:BATCH}"
done
echo "GO: every node has driver $DRIVER"
