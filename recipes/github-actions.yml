# Copy to .github/workflows/ in your copy of gpuconform, and set the repository variable
# GPU_RUNNERS. Each runner is a label that exactly one machine carries:
#
#   [{"runner": "gpu-01", "require": "cuda=1"}, {"runner": "gpu-02", "require": "cuda=8"}]
#
# Set the variable GPUCONFORM_STORE to a folder or a URL that outlasts the runners' disks. Start the
# workflow once with `accept`. From then on each night, and each upgrade, is gated against that
# run. To judge the runners together as well, give the id of a workflow run on the old driver.
# A matrix holds at most 256 runners.
#
# The optional repository variables GPUCONFORM_POLICY and GPUCONFORM_CUSTOM are paths in the
# repository: a policy file, and your own checks.
name: GPU driver gate

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      driver:
        description: The driver version that every runner must have now
        required: false
      accept:
        description: Make each run its runner's baseline, if it is the first or a GO
        type: boolean
      reason:
        description: With this, a run that is no GO is accepted too
        required: false
      baseline:
        description: The id of a workflow run on the old driver, to use in place of the store
        required: false
      canary:
        description: Some of the entries of GPU_RUNNERS, as a JSON list, to test only those
        required: false

env:
  POLICY: ${{ vars.GPUCONFORM_POLICY }}
  CUSTOM: ${{ vars.GPUCONFORM_CUSTOM }}
  GPUCONFORM_STORE: ${{ vars.GPUCONFORM_STORE }}

permissions:
  actions: read
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(inputs.canary || vars.GPU_RUNNERS) }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 120
    env:
      GPU_RUNNER: ${{ matrix.runner }}
      REQUIRE: ${{ matrix.require }}
      DRIVER: ${{ inputs.driver }}
      GATED: ${{ !inputs.accept && !inputs.baseline && 'yes' || '' }}
    steps:
      - uses: actions/checkout@v4

      # By name, since a search by pattern may see only the first 100 artifacts. A new runner
      # has no baseline, and the fleet's job judges it against the others'.
      - name: Fetch this runner's baseline
        if: inputs.baseline != ''
        continue-on-error: true
        uses: actions/download-artifact@v4
        with:
          name: run-${{ matrix.runner }}
          path: baselines
          run-id: ${{ inputs.baseline }}
          github-token: ${{ github.token }}

      # Apart from the test, because pip and tox fail with 1, which is the status of a NO-GO.
      - name: Install
        run: |
          set -- --runner "$GPU_RUNNER"
          [ ! -d "baselines/$GPU_RUNNER" ] || set -- --baseline "baselines/$GPU_RUNNER"
          if ! { python3 -m venv .venv && .venv/bin/pip install tox && .venv/bin/tox --notest -- "$@"; }; then
            echo "INCONCLUSIVE: the install failed, so nothing was tested" | tee -a "$GITHUB_STEP_SUMMARY"
            exit 3
          fi

      - name: Test the devices
        env:
          TOX_SKIP_PKG_INSTALL: "true"
        run: |
          set -- --runner "$GPU_RUNNER" --require "$REQUIRE"
          [ -z "$DRIVER" ] || set -- "$@" --expect-driver "$DRIVER"
          [ -z "$GATED" ] || set -- "$@" --gate
          [ -z "$POLICY" ] || set -- "$@" --policy "$POLICY"
          [ -z "$CUSTOM" ] || set -- "$@" --custom "$CUSTOM"
          if [ -d "baselines/$GPU_RUNNER" ]; then
            set -- "$@" --trust --baseline "baselines/$GPU_RUNNER"
          fi
          .venv/bin/tox -- "$@" --out "runs/$GPU_RUNNER"

      - name: Accept the run
        if: ${{ !cancelled() && inputs.accept }}
        env:
          REASON: ${{ inputs.reason }}
        run: |
          .tox/run/bin/gpuconform accept "runs/$GPU_RUNNER" --by "$GITHUB_ACTOR" --reason "$REASON" \
            ${POLICY:+--policy "$POLICY"}

      - name: Show the verdict
        if: always()
        run: |
          for summary in "runs/$GPU_RUNNER/gate.md" "runs/$GPU_RUNNER/summary.md"; do
            if [ -f "$summary" ]; then
              cat "$summary" >> "$GITHUB_STEP_SUMMARY"
              break
            fi
          done

      - name: Keep the run, with its JUnit
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: run-${{ matrix.runner }}
          path: runs
          overwrite: true
          retention-days: 90

  fleet:
    needs: test
    if: ${{ !cancelled() && inputs.baseline != '' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # gh reads every page of a long list of artifacts.
      - name: Install, and fetch the runs
        env:
          GH_TOKEN: ${{ github.token }}
          BASELINE: ${{ inputs.baseline }}
        run: |
          fetch() { gh run download "$1" --pattern 'run-*' --dir "$2"; }
          if ! { pip install . && fetch "$BASELINE" baselines && fetch "$GITHUB_RUN_ID" runs; }; then
            echo "INCONCLUSIVE: the install or a download failed" | tee -a "$GITHUB_STEP_SUMMARY"
            exit 3
          fi

      - name: Judge the fleet
        env:
          CANARY: ${{ join(fromJSON(inputs.canary || '[]').*.runner, ',') }}
        run: |
          set -- baselines runs --out verdict
          [ -z "$POLICY" ] || set -- "$@" --policy "$POLICY"
          [ -z "$CANARY" ] || set -- "$@" --runner "$CANARY"
          gpuconform fleet "$@"

      - name: Show the verdict
        if: always()
        run: '[ ! -f verdict/fleet.md ] || cat verdict/fleet.md >> "$GITHUB_STEP_SUMMARY"'

      - name: Keep the verdict
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: verdict
          path: verdict
          overwrite: true
