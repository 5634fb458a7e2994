"""Whole sequences in one launch on CUDA."""

from gpuconform.rnn.persistent.network import PersistentNetwork, sequence_source
from gpuconform.rnn.persistent.tiling import Tiling

__all__ = ["PersistentNetwork", "Tiling", "sequence_source"]
