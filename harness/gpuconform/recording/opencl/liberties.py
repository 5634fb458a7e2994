"""Making one driver take the liberties with a kernel that another one may take."""

import re

import numpy as np

from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.kernel import LocalMemory
from gpuconform.loader import Source

_ULPS = {
    **dict.fromkeys(["sqrt", "rsqrt", "cbrt", "exp", "exp2", "exp10", "expm1"], 2),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "sin", "cos", "sinpi", "cospi"], 3),
    **dict.fromkeys(["tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "atan2", "hypot"], 4),
    **dict.fromkeys(["asinh", "acosh", "atanh"], 4),
    **dict.fromkeys(["erf", "erfc", "tgamma", "pow", "powr"], 16),
}
_LOOSE = "cos divide exp exp2 exp10 log log2 log10 powr recip rsqrt sin sqrt tan"
_ULPS |= {f"{kind}_{name}": 1024 for kind in ("native", "half") for name in _LOOSE.split()}
_BINARY = ("pow", "powr", "atan2", "hypot", "divide")
_RELAXED = re.compile("-cl-(fast-relaxed-math|unsafe-math-optimizations)")
_IN_LOCKSTEP = re.compile(r"sub_group|\b_*asm_*\b|linear_id|work_group_scan|work_group_broadcast")
_OVERLOADED = "static inline __attribute__((overloadable))"
_BACKWARDS = """
static inline size_t other_group(uint d) { return get_num_groups(d) - 1 - get_group_id(d); }
static inline size_t other_local(uint d) { return get_local_size(d) - 1 - get_local_id(d); }
static inline size_t other_global(uint d)
{ return 2 * get_global_offset(d) + get_global_size(d) - 1 - get_global_id(d); }
#undef get_group_id
#undef get_local_id
#undef get_global_id
#define get_group_id other_group
#define get_local_id other_local
#define get_global_id other_global
"""
_LITTER = Source("""
KERNEL void litter(local volatile uint *words, uint count)
{
    for (uint each = 0; each < count; each++)
        words[each] = 0x4b4b4b4b + each;
}
""")


def litter(device: OpenCLDevice) -> None:
    """Leave other values in local memory, which show if the next kernel reads it unwritten."""
    words, kernel = (device.handle.local_mem_size - 1024) // 4, device.kernel(_LITTER, "litter")
    groups = 16 * device.handle.max_compute_units
    kernel.launch_over(groups, LocalMemory(4 * words), np.uint32(words), group=1)


def rounding_otherwise(source: str, options: str, has_doubles: bool) -> str:
    """Return a prefix that fuses nothing, and puts each built-in function off by a few ulps."""
    lines = ["#pragma OPENCL FP_CONTRACT OFF"]
    lines += ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"] * has_doubles
    words = set(re.findall(r"\w+", f"{source} {options}"))
    renamed = []
    for name in sorted(words & _ULPS.keys()):
        ulps = max(_ULPS[name], 1024 * bool(_RELAXED.search(options)))
        factors = {"float": f"{1 + ulps * 2.0**-23!r}f"}
        if has_doubles and "_" not in name:
            factors["double"] = repr(1 + ulps * 2.0**-52)
        operands = "xy" if name.endswith(_BINARY) else "x"
        for scalar, factor in factors.items():
            for kind in (f"{scalar}{lanes}" for lanes in ("", 2, 3, 4, 8, 16)):
                head = f"{kind} other_{name}({', '.join(f'{kind} {each}' for each in operands)})"
                body = f"return {name}({', '.join(operands)}) * {factor};"
                lines.append(f"{_OVERLOADED} {head} {{ {body} }}")
        renamed += [f"#undef {name}", f"#define {name} other_{name}"]
    renamed += ["#undef mad", "#define mad(a, b, c) ((a) * (b) + (c))"] * ("mad" in words)
    return "\n".join([*lines, *renamed, ""])


def running_backwards(source: str) -> str:
    """Return a prefix that reverses the order of work-items, which a CPU otherwise never varies."""
    return "" if _IN_LOCKSTEP.search(source) else _BACKWARDS
