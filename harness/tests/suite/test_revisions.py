"""A check's revision follows its kernels and inputs."""

import os
import shutil
import subprocess
import sys

import gpuconform_fixtures

LIST = """
from pathlib import Path
from suite.snapshot import list_checks
for checks in list_checks("smoke", ["launch", "concurrency", "numerics"]).values():
    for check in checks:
        print(check.id, check.revision)
"""


def test_only_the_checks_of_a_changed_kernel_are_revised(tmp_path):
    copy = shutil.copytree(gpuconform_fixtures.ROOT, tmp_path / "gpuconform_fixtures")

    def listed():
        paths = os.pathsep.join([str(tmp_path), *sys.path])
        command = [sys.executable, "-c", LIST]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}, text=True)
        return set(output.splitlines())

    before = listed()
    with (copy / "kernels/launch/ids.kernel").open("a") as kernel:
        kernel.write("\n/* A comment changes nothing. */\n")
    with (copy / "kernels/concurrency/barriers.kernel").open("a") as kernel:
        kernel.write("\n#define ANYTHING 1\n")
    revised = {line.partition("[")[0] for line in listed() - before}
    assert revised == {"concurrency.barrier"}
