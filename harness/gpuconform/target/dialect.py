"""The kernel languages: their types, spellings and build options."""

from typing import NamedTuple

from gpuconform.scalars import SCALARS, WIDTHS


class BuildOptions(NamedTuple):
    """The compiler options for each purpose, separated by spaces."""

    unoptimised: str
    no_contraction: str
    """What a source needs besides ``FP_CONTRACT OFF``."""
    fast_math: str
    relaxed: str
    unsafe_math: str


class Dialect:
    """A kernel language. Tables of what differs between languages are keyed by these."""

    name: str
    widths: tuple[int, ...]
    """The widths at which operators and built-in functions work."""
    options: BuildOptions
    atomic_int64: str
    """The 64-bit integer type that atomic functions take."""
    mandates_accuracy: bool
    """Whether a standard bounds the errors of math functions, by what each device claims."""

    def spelling(self, scalar: str, width: int = 1) -> str:
        """Name a scalar or vector type."""
        return f"{scalar}{width}" if width > 1 else scalar

    def component(self, scalar: str, width: int, index: int) -> str:
        """Return the text that selects a component, after the name of a vector."""
        raise NotImplementedError

    def size_and_alignment(self, scalar: str, width: int) -> tuple[int, int]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.name


class _OpenCLC(Dialect):
    name = "OpenCL C"
    widths = WIDTHS
    options = BuildOptions(
        unoptimised="-cl-opt-disable",
        no_contraction="",
        fast_math="-cl-fast-relaxed-math",
        relaxed="-cl-mad-enable -cl-denorms-are-zero -cl-no-signed-zeros -cl-finite-math-only",
        unsafe_math="-cl-unsafe-math-optimizations",
    )
    atomic_int64 = "long"
    mandates_accuracy = True

    def component(self, scalar: str, width: int, index: int) -> str:
        return f".s{index:x}" if width > 1 else ""

    def size_and_alignment(self, scalar: str, width: int) -> tuple[int, int]:
        """A vector is aligned to its size, and three components occupy four."""
        size = SCALARS[scalar].size * (4 if width == 3 else width)
        return size, size


class _CudaC(Dialect):
    """Vectors that CUDA lacks are ``Lanes``, a struct of an array, which a source must define."""

    name = "CUDA C"
    widths = (1,)
    options = BuildOptions(
        unoptimised="--device-debug",
        no_contraction="--fmad=false",
        fast_math="--use_fast_math",
        relaxed="--ftz=true --prec-div=false --prec-sqrt=false",
        unsafe_math="--ftz=true --fmad=false",
    )
    atomic_int64 = "long long"
    mandates_accuracy = False

    def spelling(self, scalar: str, width: int = 1) -> str:
        if self._is_built_in(scalar, width):
            return f"{scalar}{width}"
        scalar = "schar" if scalar == "char" else scalar  # A plain char is unsigned on Arm hosts.
        return f"Lanes<{scalar}, {width}>" if width > 1 else scalar

    def component(self, scalar: str, width: int, index: int) -> str:
        if self._is_built_in(scalar, width):
            return f".{'xyzw'[index]}"
        return f".lane[{index}]" if width > 1 else ""

    def size_and_alignment(self, scalar: str, width: int) -> tuple[int, int]:
        size = SCALARS[scalar].size
        is_packed = width == 3 or not self._is_built_in(scalar, width)
        return size * width, size if is_packed else min(size * width, 16)

    def _is_built_in(self, scalar: str, width: int) -> bool:
        return width in ((2,) if scalar == "half" else (2, 3, 4))


OPENCL_C, CUDA_C = _OpenCLC(), _CudaC()
