#!/bin/bash
# Tests every GPU node with a Job of its own, judges them together, and exits as gpuconform does.
#
#   export IMAGE=gpuconform:0.2.0 CLAIM=gpuconform-results GPUS=8
#   DRIVER=570.86.15 OUT=570 cluster.sh
#   DRIVER=580.65.06 OUT=580 BASELINE=570 cluster.sh
#
# CLAIM is a ReadWriteMany volume. OUT and BASELINE are folders on it, and POLICY and CUSTOM are
# optional paths on it. SELECTOR chooses the nodes by label, or CANARY by name: a,b.
# ACCEPT=1 makes each run its node's baseline in STORE, a folder on it too, for rollout.sh.
# Set AUTOSCALED=1 where the nodes of the baseline are gone.
set -euo pipefail

# shellcheck source=recipes/kubernetes/jobs.sh
source "$(dirname "$0")/jobs.sh"

if [[ -n ${CANARY:-} ]]; then
    found=${CANARY//,/ }
else
    found=$(kubectl get nodes --selector "${SELECTOR:-nvidia.com/gpu.present=true}" \
        --output 'jsonpath={.items[*].metadata.name}') || give_up "the nodes could not be listed"
fi
read -ra nodes <<<"$found"
((${#nodes[@]})) || refuse "no node matches the selector"

declare -A jobs=()
for NODE in "${nodes[@]}"; do
    jobs[$NODE]=$(create node.yaml) || give_up "the Job for $NODE could not be created"
done

untested=0
for node in "${nodes[@]}"; do
    status=$(status_of "${jobs[$node]}")
    [[ $status == 0 ]] || echo "$node did not pass: kubectl logs job/${jobs[$node]}" >&2
    # The judge weighs every run that exists, but cannot miss a node that it has never heard of.
    [[ $status =~ ^[013]$ ]] || untested=1
done

judge=$(create judge.yaml) || give_up "the judging Job could not be created"
status=$(status_of "$judge")
kubectl logs "job/$judge" || true
[[ $status =~ ^[0-3]$ ]] || give_up "the judging Job reached no verdict"
((status != 0 || !untested)) || give_up "not every node was tested"
exit "$status"
