"""Conformance and benchmark suite for CUDA and OpenCL devices."""

__version__ = "0.2.0"
