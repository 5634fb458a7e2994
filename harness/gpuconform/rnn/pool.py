"""The kernel pool: one kernel per set of attributes, each compiled once, from any thread."""

import threading
from typing import Any

from gpuconform.backends import Device, KernelDevice
from gpuconform.inputs import require_type
from gpuconform.rnn.attributes import Attributes, RnnError, Step, Variant
from gpuconform.rnn.cell import Binder, CellKernel
from gpuconform.rnn.device import DeviceEngine
from gpuconform.rnn.engine import Choice, Engine
from gpuconform.rnn.layer import Layer
from gpuconform.rnn.persistent import PersistentNetwork
from gpuconform.rnn.reference import ReferenceEngine
from gpuconform.rnn.sequence import Network, StepwiseNetwork


class KernelPool:
    """Hands out the kernels of one implementation. A step compiles when it first runs."""

    def __init__(self, engine: Engine[Any], network: type[Network] = StepwiseNetwork) -> None:
        self.engine = engine
        self._network = network
        self._kernels: dict[Attributes, CellKernel] = {}
        self._compiled: dict[tuple[Step, Variant], Binder] = {}
        self._compiling = threading.Lock()

    @classmethod
    def reference(cls) -> "KernelPool":
        """Plain NumPy."""
        return cls(ReferenceEngine())

    @classmethod
    def host(cls, threads: int | None = None) -> "KernelPool":
        """Numba, unless its compiler is switched off. `threads` defaults to Numba's count."""
        from numba import config

        from gpuconform.rnn.host import FusedNetwork, NumbaEngine

        if config.DISABLE_JIT:
            return cls(ReferenceEngine("NUMBA_DISABLE_JIT is set"))
        return cls(NumbaEngine(threads), FusedNetwork)

    @classmethod
    def on(cls, device: Device) -> "KernelPool":
        """Kernels for a CUDA or OpenCL device, and Numba for the host device."""
        require_type("device", device, Device, RnnError)
        if isinstance(device, KernelDevice):
            return cls(DeviceEngine(device), PersistentNetwork)
        return cls.host()

    @property
    def choice(self) -> Choice:
        return self.engine.choice

    def get(self, attributes: Attributes) -> CellKernel:
        """The one kernel for these attributes."""
        if not isinstance(attributes, Attributes):
            raise RnnError(f"expected Attributes.lstm(…) or Attributes.gru(…), not {attributes!r}")
        kernel = CellKernel(attributes, self.engine, self._code)
        return self._kernels.setdefault(attributes, kernel)

    def load(self, layer: Layer) -> Network:
        """Hand a layer's weights to the engine, ready to run sequences."""
        require_type("layer", layer, Layer, RnnError)
        return self._network(self.get(layer.attributes), layer)

    def _code(self, step: Step, variant: Variant) -> Binder:
        key = (step, variant)
        if key not in self._compiled:
            with self._compiling:
                if key not in self._compiled:
                    self._compiled[key] = self.engine.compile(step, variant)
        return self._compiled[key]
