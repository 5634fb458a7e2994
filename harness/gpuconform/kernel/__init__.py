"""Kernel arguments and signatures. Pure: nothing here touches a driver."""

from gpuconform.kernel.values import ArgumentError, LocalMemory

__all__ = ["ArgumentError", "LocalMemory"]
