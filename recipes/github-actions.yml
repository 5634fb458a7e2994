# Copy to .github/workflows/ in your copy of gpuconform, and set the repository variable
# GPU_RUNNERS. Each runner is a label that exactly one machine carries:
#
#   [{"runner": "gpu-01", "require": "cuda=1"}, {"runner": "gpu-02", "require": "cuda=8"}]
#
# Start it once on the old driver with no baseline. After the upgrade, start it again with the
# id of that first workflow run.
name: GPU driver gate

on:
  workflow_dispatch:
    inputs:
      driver:
        description: The driver version that every runner must have now
        required: true
      baseline:
        description: The id of the workflow run on the old driver. Leave empty to record one.
        required: false

permissions:
  actions: read
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(vars.GPU_RUNNERS) }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 120
    env:
      GPU_RUNNER: ${{ matrix.runner }}
      REQUIRE: ${{ matrix.require }}
      DRIVER: ${{ inputs.driver }}
    steps:
      - uses: actions/checkout@v4

      - name: Fetch this runner's baseline
        if: inputs.baseline != ''
        uses: actions/download-artifact@v4
        with:
          pattern: run-${{ matrix.runner }}
          merge-multiple: true
          path: baselines
          run-id: ${{ inputs.baseline }}
          github-token: ${{ github.token }}

      - name: Install tox
        run: |
          python3 -m venv .venv
          .venv/bin/pip install tox

      - name: Test the devices
        run: |
          set -- --runner "$GPU_RUNNER" --require "$REQUIRE" --expect-driver "$DRIVER"
          if [ -d "baselines/$GPU_RUNNER" ]; then
            set -- "$@" --baseline "baselines/$GPU_RUNNER"
          fi
          .venv/bin/tox -- "$@" --out "runs/$GPU_RUNNER"

      - name: Show the verdict
        if: always()
        run: |
          for summary in "runs/$GPU_RUNNER/gate.md" "runs/$GPU_RUNNER/summary.md"; do
            if [ -f "$summary" ]; then
              cat "$summary" >> "$GITHUB_STEP_SUMMARY"
              break
            fi
          done

      - name: Keep the run, which is the baseline of the next upgrade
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

      - name: Fetch the baselines
        uses: actions/download-artifact@v4
        with:
          pattern: run-*
          merge-multiple: true
          path: baselines
          run-id: ${{ inputs.baseline }}
          github-token: ${{ github.token }}

      - name: Fetch the candidates
        uses: actions/download-artifact@v4
        with:
          pattern: run-*
          merge-multiple: true
          path: runs

      - name: Install gpuconform
        run: pip install .

      - name: Judge the fleet
        run: gpuconform fleet baselines runs --out verdict

      - name: Show the verdict
        if: always()
        run: cat verdict/fleet.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the verdict
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: verdict
          path: verdict
          overwrite: true
