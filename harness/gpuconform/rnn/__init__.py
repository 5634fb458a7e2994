"""LSTM and GRU kernels and sequences, in NumPy, in Numba and on CUDA and OpenCL devices."""

from gpuconform.rnn.arrays import State
from gpuconform.rnn.attributes import Activation, Attributes, RnnError, Step
from gpuconform.rnn.cell import CellKernel
from gpuconform.rnn.converters import from_pytorch, gru_from_onnx, lstm_from_onnx
from gpuconform.rnn.layer import Layer
from gpuconform.rnn.pool import KernelPool
from gpuconform.rnn.sequence import Network

__all__ = [
    "Activation",
    "Attributes",
    "CellKernel",
    "KernelPool",
    "Layer",
    "Network",
    "RnnError",
    "State",
    "Step",
    "from_pytorch",
    "gru_from_onnx",
    "lstm_from_onnx",
]
