# Copy to .gitlab-ci.yml in your copy of gpuconform, and list your runners in the matrix.
# Run a pipeline on the old driver with no BASELINE. After the upgrade, run another with the id
# of that first pipeline.
workflow:
  rules:
    - if: $DRIVER

variables:
  DRIVER:
    value: ""
    description: The driver version that every runner must have now
  BASELINE:
    value: ""
    description: The id of the pipeline on the old driver. Leave empty to record one.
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
        --output runs.tar.gz "$STORE/$BASELINE/runs.tar.gz"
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
  before_script:
    - python3 -m venv .venv
    - .venv/bin/pip install tox
  script:
    - |
      set -- --runner "$GPU_RUNNER" --require "$REQUIRE" --expect-driver "$DRIVER"
      if [ -d "baselines/$GPU_RUNNER" ]; then
        set -- "$@" --baseline "baselines/$GPU_RUNNER"
      fi
      .venv/bin/tox -- "$@" --out "runs/$GPU_RUNNER"
  artifacts:
    when: always
    paths: [runs/]
    reports:
      junit: runs/*/junit.xml

# Job artifacts expire. The package registry keeps the runs as the next upgrade's baseline.
keep runs:
  stage: judge
  image: python:3.12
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
    - pip install .
  script:
    - gpuconform fleet baselines runs --out verdict
  artifacts:
    when: always
    paths: [verdict/]
    reports:
      junit: verdict/fleet.xml
