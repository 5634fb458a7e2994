#!/bin/bash
#SBATCH --job-name=gpuconform
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=1:00:00
#SBATCH --no-requeue
# Tests one node. partition.sh submits it, and sets REQUIRE, DRIVER, OUT and BASELINE.
set -euo pipefail

node=$SLURMD_NODENAME
if [[ -n $BASELINE && -d $BASELINE/runs/$node ]]; then
    set -- "$@" --trust --baseline "$BASELINE/runs/$node"
fi
exec gpuconform run --runner "$node" --require "$REQUIRE" --expect-driver "$DRIVER" \
    --out "$OUT/runs/$node" "$@"
