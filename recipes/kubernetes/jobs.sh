# shellcheck shell=bash
# What cluster.sh and rollout.sh share: their settings, and running a Job.

: "${STORE:=store}"

refuse() {
    echo "$1" >&2
    exit 2
}

give_up() {
    echo "INCONCLUSIVE: $1" >&2
    exit 3
}

SETTINGS=(IMAGE CLAIM GPUS DRIVER OUT BASELINE POLICY CUSTOM CANARY AUTOSCALED STORE ACCEPT GATED)
for name in IMAGE CLAIM GPUS DRIVER OUT; do
    [[ -n ${!name:-} ]] || refuse "set $name"
done
for name in "${SETTINGS[@]}"; do
    [[ ${!name:-} =~ ^[[:alnum:]_./:@+,-]*$ ]] || refuse "$name may hold only letters, digits and _./:@+,-"
done

# Creates the Job of a template, and prints its name.
create() {
    local name text
    text=$(<"$(dirname "$0")/$1")
    for name in NODE BASELINES_OF "${SETTINGS[@]}"; do
        text=${text//"\${$name}"/${!name:-}}
    done
    kubectl create --filename - --output 'jsonpath={.metadata.name}' <<<"$text"
}

# Waits for a Job, and prints its container's exit status, or nothing if that never ended.
status_of() {
    local state
    while state=$(kubectl get job "$1" --output 'jsonpath={.status.conditions[?(@.status=="True")].type}'); do
        [[ $state =~ Complete|Failed ]] && break
        sleep "${POLL_SECONDS:-15}"
    done
    kubectl get pods --selector "job-name=$1" \
        --output 'jsonpath={.items[*].status.containerStatuses[*].state.terminated.exitCode}' || true
}
