"""The Numba implementation. Importing this package imports Numba."""

from gpuconform.rnn.host.engine import NumbaEngine
from gpuconform.rnn.host.network import FusedNetwork

__all__ = ["FusedNetwork", "NumbaEngine"]
