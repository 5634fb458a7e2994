"""The embedded PoCL, paired with a kernel library that its compiler can target.

PoCL 3.0 picks the library of built-in functions by the CPU's feature flags, and the code
generator's target by the CPU's model. Where LLVM 14 mistakes the model, as it takes a Zen 4 for a
Zen 3, the two pass wide vectors in different registers, and kernels crash or compute garbage.
"""

from collections.abc import Collection
from pathlib import Path

LIBRARIES = {
    "avx512": "__AVX512F__",
    "avx2": "__AVX2__",
    "avx_fma4": "__XOP__",
    "avx_f16c": "__F16C__",
    "avx": "__AVX__",
    "sse41": "__SSE4_1__",
    "ssse3": "__SSSE3__",
    "sse2": "__SSE2__",
}
"""The wheel's kernel libraries, best first, and the macro that a suitable target predefines."""

_DATA = Path("pocl_binary_distribution", ".libs")
_BITCODE = "kernel-x86_64-unknown-linux-gnu-{}.bc"


def library_for(macros: Collection[str]) -> str:
    """Return the best kernel library for a compiler that predefines these macros."""
    return next((name for name, macro in LIBRARIES.items() if macro in macros), "sse2")


def with_library(driver: Path, library: str, folder: Path) -> Path:
    """Return the driver in a tree of links, in which every kernel library is the given one.

    PoCL finds its data relative to the path by which it was loaded, so the wheel stays untouched.
    """
    packages = driver.parents[2]
    bitcode = {_BITCODE.format(name) for name in LIBRARIES}
    for file in [driver, *filter(Path.is_file, (packages / _DATA).rglob("*"))]:
        link = folder / file.relative_to(packages)
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            is_bitcode = file.name in bitcode
            link.symlink_to(file.with_name(_BITCODE.format(library)) if is_bitcode else file)
    return folder / driver.relative_to(packages)
