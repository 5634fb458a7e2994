"""The CUDA checks of `runtime`, `images` and cuBLASLt over the stand-in."""

import re

import pytest

CHECKS = ["images", "runtime", "libraries/test_cublas_lt.py"]
KERNELS = "advance weigh k meet gather pass_round sample_float32 exchange_4 print_formats print_ids"
ONLY_ON_A_GPU = "test_cuda_table"
WITHOUT_KERNELS = "cuda_array|descriptors|statuses|copies_without|pitched_memory_is|pointer_tells"


@pytest.fixture(scope="module")
def sound(traced):
    return traced("--profile", "full", *CHECKS, "--ignore", "runtime/cuda_models")


def test_every_check_passes(sound):
    assert len(sound["outcomes"]) > 100
    others = {name: each for name, each in sound["outcomes"].items() if each[0] != "passed"}
    assert {name: each for name, each in others.items() if not re.search(ONLY_ON_A_GPU, name)} == {}
    assert {ended for ended, _ in others.values()} == {"skipped"}


def test_checks_fail_where_kernels_are_lost(traced):
    faults = {f"STANDIN_FAULT_{kernel}": "lost" for kernel in KERNELS.split()}
    outcomes = traced("--profile", "smoke", *CHECKS, STANDIN_WRONG_ALGORITHM="2", **faults)[
        "outcomes"
    ]
    with_kernels = {n: each for n, each in outcomes.items() if not re.search(WITHOUT_KERNELS, n)}
    assert len(with_kernels) > 25
    assert {n: why for n, (_, why) in with_kernels.items() if "Nonconformance" not in why} == {}
