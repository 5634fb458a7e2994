"""The embedded PoCL, on this CPU and on others that CPUID is made to name."""

import subprocess
from pathlib import Path

import pytest

from gpuconform.runner.embedded import library_for, with_library
from support.drivers import EMBEDDED

pytestmark = pytest.mark.skipif(not EMBEDDED, reason="there is no PoCL wheel for this machine")

FLAGS = set(Path("/proc/cpuinfo").read_text().split())
ZEN_4, ZEN_5 = "A10F11", "B00F21"
WIDE_MATH = ["--only", "numerics", "-k", "accuracy and (pow-float or sin-float)"]


@pytest.fixture
def bare(shell):
    """A shell on a machine with no OpenCL driver."""
    (shell.folder / "vendors").mkdir()
    shell.variables["OCL_ICD_VENDORS"] = str(shell.folder / "vendors")
    return shell


@pytest.fixture
def as_amd(tmp_path):
    if not {"cpuid_fault", "avx512f"} <= FLAGS:
        pytest.skip("this CPU cannot pose as a Zen 4: that takes cpuid_fault and AVX-512")
    library, source = tmp_path / "cpuid.so", Path(__file__).parents[1] / "support" / "cpuid.c"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return lambda model: {"LD_PRELOAD": str(library), "CPUID_AMD": "1", "CPUID_SIGNATURE": model}


@pytest.mark.parametrize(
    ("target", "library"),
    [
        ("x86-64", "sse2"),
        ("core2", "ssse3"),
        ("nehalem", "sse41"),
        ("sandybridge", "avx"),
        ("ivybridge", "avx_f16c"),
        ("bdver2", "avx_fma4"),
        ("haswell", "avx2"),
        ("znver3", "avx2"),
        ("skylake-avx512", "avx512"),
    ],
)
def test_the_library_follows_the_compilers_target(target, library):
    command = ["gcc", f"-march={target}", "-dM", "-E", "-x", "c", "/dev/null"]
    assert library_for(subprocess.check_output(command, text=True).split()) == library


def test_every_library_in_the_linked_tree_is_the_chosen_one(tmp_path):
    assert with_library(Path(EMBEDDED), "avx2", tmp_path).samefile(EMBEDDED)
    targets = [link.resolve(strict=True).name for link in tmp_path.rglob("*.bc")]
    assert targets == ["kernel-x86_64-unknown-linux-gnu-avx2.bc"] * 8


def test_on_this_cpu_it_passes_or_names_the_fix(bare):
    process = bare("run", "--profile", "smoke", *WIDE_MATH, "--out", "run")
    if "unknown target CPU" in str(bare.load().info.notes):
        assert "pocl-opencl-icd" in process.stdout
    else:
        assert process.returncode == 0, process.stdout
        assert bare.results()["accuracy[pow-float]"].outcome == "pass"


def test_a_zen_4_gets_the_avx2_library(bare, as_amd):
    process = bare("run", "--profile", "smoke", *WIDE_MATH, "--out", "run", **as_amd(ZEN_4))
    assert process.returncode == 0, process.stdout
    assert "kernel library avx2" in str(bare.load().info.notes)


def test_on_a_zen_5_the_run_names_the_fix_and_goes_on(bare, as_amd):
    arguments = ["run", "--profile", "smoke", "--only", "launch", "--out", "run"]
    process = bare(*arguments, **as_amd(ZEN_5))
    assert (process.returncode, bare.load().info.expected_devices) == (0, ["host"])
    assert "pocl-opencl-icd" in process.stdout


@pytest.mark.parametrize("flags", ["-Dfound=(", "-D_cl_erf=_cl_erfc"])
def test_one_that_cannot_build_or_computes_wrongly_is_a_note_with_the_fix(bare, flags):
    process = bare("devices", POCL_EXTRA_BUILD_FLAGS=flags)
    assert (process.returncode, "opencl-pocl" in process.stdout) == (0, False)
    assert "Install" in process.stdout
