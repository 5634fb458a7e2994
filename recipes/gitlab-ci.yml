# Copy to .gitlab-ci.yml in your copy of gpuconform, and list your runners in the matrix.
# Set the CI/CD variable GPUCONFORM_STORE to a folder or a URL that outlasts the runners' disks.
# Run a pipeline once with ACCEPT, and add a nightly one under Build > Pipeline schedules. From then
# on each night, and each upgrade, is gated against that run. To judge the runners together as well,
# give the id of a pipeline on the old driver. A matrix holds at most 200 runners.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $DRIVER || $ACCEPT

variables:
  DRIVER:
    value: ""
    description: The driver version that every runner must have now
  ACCEPT:
    value: ""
    description: Any value makes each run its runner's baseline, if it is the first or a GO
  REASON:
    value: ""
    description: With this, a run that is no GO is accepted too
  BASELINE:
    value: ""
    description: The id of a pipeline on the old driver, to use in place of the store
  CANARY:
    value: ""
    description: The only runners to test, separated by commas. Leave empty for all.
  POLICY:
    value: ""
    description: The path of a policy file in the repository
  CUSTOM:
    value: ""
    description: The path of your own checks in the repository
  STORE: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/gpuconform-runs

stages: [fetch, test, judge]

fetch baselines:
  stage: fetch
  image: python:3.12
  rules:
    - if: $BASELINE
  script:
    - |
      curl --fail --location --header "JOB-TOKEN: $CI_JOB_TOKEN" \
        --output runs.tar.gz "$STORE/$BASELINE/runs.tar.gz" || exit 3
      mkdir baselines
      tar --extract --file runs.tar.gz --directory baselines
  artifacts:
    paths: [baselines/]

test:
  stage: test
  parallel:
    matrix:
      # Each GPU_RUNNER is a tag that exactly one machine carries.
      - { GPU_RUNNER: gpu-01, REQUIRE: cuda=1 }
      - { GPU_RUNNER: gpu-02, REQUIRE: cuda=8 }
  tags: [$GPU_RUNNER]
  timeout: 2h
  variables:
    TOX_SKIP_PKG_INSTALL: "true"
  # The install is apart from the test, because pip and tox fail with 1, the status of a NO-GO.
  before_script:
    - |
      case ",${CANARY:-$GPU_RUNNER}," in *",$GPU_RUNNER,"*) ;; *) exit 0 ;; esac
      set -- --runner "$GPU_RUNNER"
      [ ! -d "baselines/$GPU_RUNNER" ] || set -- --baseline "baselines/$GPU_RUNNER"
      if ! { python3 -m venv .venv && .venv/bin/pip install tox &&
        TOX_SKIP_PKG_INSTALL=false .venv/bin/tox --notest -- "$@"; }; then
        echo "INCONCLUSIVE: the install failed, so nothing was tested"
        exit 3
      fi
  script:
    - |
      set -- --runner "$GPU_RUNNER" --require "$REQUIRE"
      [ -z "$DRIVER" ] || set -- "$@" --expect-driver "$DRIVER"
      [ -n "$ACCEPT$BASELINE" ] || set -- "$@" --gate
      [ -z "$POLICY" ] || set -- "$@" --policy "$POLICY"
      [ -z "$CUSTOM" ] || set -- "$@" --custom "$CUSTOM"
      if [ -d "baselines/$GPU_RUNNER" ]; then
        set -- "$@" --trust --baseline "baselines/$GPU_RUNNER"
      fi
      status=0
      .venv/bin/tox -- "$@" --out "runs/$GPU_RUNNER" || status=$?
      [ -z "$ACCEPT" ] ||
        .tox/run/bin/gpuconform accept "runs/$GPU_RUNNER" --by "$GITLAB_USER_LOGIN" \
          --reason "$REASON" ${POLICY:+--policy "$POLICY"}
      [ "$status" = 0 ] || exit "$status"
  # The gate's JUnit says what the job exits with. The run's also lists what failed before.
  after_script:
    - |
      for report in "runs/$GPU_RUNNER/junit.xml" "runs/$GPU_RUNNER/gate.xml"; do
        [ ! -f "$report" ] || cp "$report" verdict.xml
      done
  artifacts:
    when: always
    paths: [runs/]
    reports:
      junit: verdict.xml

# Job artifacts expire. The package registry keeps an upgrade's runs for a later BASELINE.
keep runs:
  stage: judge
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
      when: always
  script:
    - |
      tar --create --gzip --file runs.tar.gz --directory runs .
      curl --fail --header "JOB-TOKEN: $CI_JOB_TOKEN" \
        --upload-file runs.tar.gz "$STORE/$CI_PIPELINE_ID/runs.tar.gz"

fleet:
  stage: judge
  image: python:3.12
  rules:
    - if: $BASELINE
      when: always
  before_script:
    - |
      pip install . || { echo "INCONCLUSIVE: the install failed"; exit 3; }
  script:
    - |
      set -- baselines runs --out verdict
      [ -z "$POLICY" ] || set -- "$@" --policy "$POLICY"
      [ -z "$CANARY" ] || set -- "$@" --runner "$CANARY"
      gpuconform fleet "$@"
  artifacts:
    when: always
    paths: [verdict/]
    reports:
      junit: verdict/fleet.xml
