"""Users' own GEMM problems, from the logs of BLAS libraries or PyTorch, or a CSV file."""

from gpuconform.gemm.workload.calls import Call
from gpuconform.gemm.workload.reader import Workload, default_workload, read_workload

__all__ = ["Call", "Workload", "default_workload", "read_workload"]
