"""Every CUDA program of the area."""

from collections.abc import Iterator

from gpuconform.loader import Source
from gpuconform_suite.shared.advance import SOURCE

_RELOCATABLE = "--relocatable-device-code=true"
CALLER = Source.from_fixture("runtime/cuda_caller.cu").with_options(_RELOCATABLE)
CALLEE = Source.from_fixture("runtime/cuda_callee.cu").with_options(_RELOCATABLE)
BLOCKS = Source.from_fixture("runtime/cuda_blocks.cu")
CLUSTERS = Source.from_fixture("runtime/cuda_clusters.cu")
CONDITIONS = Source.from_fixture("runtime/cuda_conditions.cu")
TILE_BYTES = 8192
TENSOR_MAPS = Source.from_fixture("runtime/cuda_tensor_maps.cu", TILE_BYTES=TILE_BYTES)
TALLY = Source.from_fixture("benchmarks/tally.kernel")

# Template libraries make names of thousands of characters that differ only near their end.
NAMES = ("k", "_k", "K", "k_", "_Z1kPj", *(f"{'n' * n}{end}" for n in (255, 4000) for end in "ab"))
NAMED = Source(
    "\n".join(f"KERNEL void {name}(uint *out) {{ *out = {n}; }}" for n, name in enumerate(NAMES))
)

# Each format, its arguments and what C prints. All are among those that the guide lists.
PRINTED = (
    ("%d %i", "-2147483647, 42", "-2147483647 42"),
    ("%u %o %x %X", "4294967295u, 8u, 48879u, 48879u", "4294967295 10 beef BEEF"),
    ("%hd %hu", "(short)-3, (ushort)65535", "-3 65535"),
    ("%ld %llu", "-(1l << 40), ~0ull", "-1099511627776 18446744073709551615"),
    ("[%5d] [%-5d] [%05d]", "12, 12, 12", "[   12] [12   ] [00012]"),
    ("%+d % d %#x", "7, 7, 255u", "+7  7 0xff"),
    ("%f %.2f %8.3f", "1.5f, -0.25, 3.14159", "1.500000 -0.25    3.142"),
    ("%e %E %g %G", "1024.0, 0.5, 1e-5, 1e20", "1.024000e+03 5.000000E-01 1e-05 1E+20"),
    ("%a", "1.5", "0x1.8p+0"),
    ("%c%c %s %.3s", "'o', 'k', \"text\", \"truncated\"", "ok text tru"),
    ("%d %f %c %lld %d%%", "1, 2.0, '3', 4ll, 5", "1 2.000000 3 4 5%"),
)
PRINTING = Source(
    "KERNEL void print_formats() {\n"
    + "".join(f'    printf("{text}\\n", {arguments});\n' for text, arguments, _ in PRINTED)
    + '}\nKERNEL void print_ids() { printf("%u of %u\\n", threadIdx.x, blockIdx.x); }'
)


def variables(stamp: int = 0) -> Source:
    return Source.from_fixture("runtime/cuda_variables.cu", STAMP=stamp)


def cuda_programs() -> Iterator[Source]:
    yield from (SOURCE, CALLER, CALLEE, BLOCKS, CLUSTERS, NAMED, PRINTING, variables())
    yield TENSOR_MAPS  # CONDITIONS calls a function that only a loading driver supplies.
