"""Real devices, as selection sees them."""

from gpuconform.gemm.hardware import Hardware

H100 = Hardware(
    architecture="sm_90",
    backend="cuda",
    is_cpu=False,
    cores=132,
    local_memory=49152,
    group_limit=1024,
    capabilities=frozenset({"fp64", "cooperative_launch"}),
    compute_capability=(9, 0),
    opt_in_memory=232448,
)
