"""Manifests through the real command line."""

import numpy as np

RUN = ["run", "--device", "opencl", "--profile", "smoke", "--only", "custom", "--custom"]


def test_a_wrong_output_fails_unless_it_is_within_the_tolerance(shell, manifest):
    expected = manifest.parent / "saxpy.npy"
    np.save(expected, np.load(expected) + (np.arange(100) == 17) * np.float32(0.001))
    text = manifest.read_text().partition("# Each")[0]
    lenient = text.replace('name = "', 'name = "lenient"\nsymbol = "')
    manifest.write_text(text + lenient.replace("initial =", "atol = 0.002, initial ="))
    assert shell(*RUN, manifest, "--out", "run").returncode == 1
    results = shell.results()
    assert "at [17]" in results["kernel[saxpy-opencl]"].message
    assert results["kernel[lenient-opencl]"].outcome == "pass"
    assert results["example[saxpy-opencl]"].outcome == "pass"


def test_the_baseline_is_the_expectation(shell, manifest):
    """The driver's own options stand for a new driver that computes something else."""
    program = manifest.parent / "example.cl"
    text = program.read_text().replace("sum = 0", "sum = START")
    program.write_text(f"#ifndef START\n#define START 0\n#endif\n{text}")
    manifest.write_text(manifest.read_text().replace("groups =", "timed = true\ngroups ="))
    run, changed = [*RUN, manifest, "-k", "sums"], {"POCL_EXTRA_BUILD_FLAGS": "-DSTART=1"}
    assert shell(*run, "--out", "old").returncode == 0
    (timed,) = shell.load("old").devices[0].benchmarks
    assert (timed.id, timed.primary) == ("custom.kernel_time[group_sums-opencl]", True)
    assert shell(*run, "--out", "same", "--baseline", "old").returncode == 0
    assert shell(*run, "--out", "new", "--baseline", "old", **changed).returncode == 1
    assert "against the baseline" in shell.results("new")["kernel[group_sums-opencl]"].message
    assert shell(*run, "--out", "alone", **changed).returncode == 0
    assert shell("gate", "old", "alone").returncode == 1


def test_a_bad_manifest_is_refused_before_anything_runs(shell, manifest):
    (manifest.parent / "x.npy").unlink()
    refusal = shell(*RUN, manifest, "--out", "run")
    assert refusal.returncode == 2
    assert "x.npy" in refusal.stdout
    assert not (shell.folder / "run").exists()
