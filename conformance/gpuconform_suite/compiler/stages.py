"""The usual kernels as stages, which the generator chains and rewrites.

Each takes a word from every work-item in ``v0``, and leaves one there. They are written in the part
of Python that ``notation`` reads, so the interpreter proves each free of races.
"""

STAGES = {
    "interleaved-sum": """
tile[me] = v0
for i in steps(1, i < size, i * 2):
    barrier()
    if me % (2 * i) == 0 and me + i < size:
        tile[me] += tile[me + i]
barrier()
v0 = tile[0]
""",
    "folded-maximum": """
tile[me] = v0
for i in steps(size, i > 1, (i + 1) // 2):
    barrier()
    if me + (i + 1) // 2 < i:
        tile[me] = max(tile[me], tile[me + (i + 1) // 2])
barrier()
v0 = tile[0] - v0
""",
    "serial-sum": """
tile[me] = v0
barrier()
if me == 0:
    for i in steps(1, i < size, i + 1):
        tile[0] += tile[i]
barrier()
v0 = tile[0]
""",
    "scan": """
tile[me] = v0
barrier()
for i in steps(1, i < size, i * 2):
    v1 = 0
    if me >= i:
        v1 = tile[me - i]
    barrier()
    tile[me] += v1
    barrier()
v0 = tile[me]
""",
    "tree-scan": """
tile[me] = v0
barrier()
for i in steps(1, i < size, i * 2):
    if 2 * i * (me + 1) - 1 < size:
        tile[2 * i * (me + 1) - 1] += tile[2 * i * (me + 1) - 1 - i]
    barrier()
for j in steps(i // 2, j > 0, j // 2):
    if 2 * j * (me + 1) - 1 + j < size:
        tile[2 * j * (me + 1) - 1 + j] += tile[2 * j * (me + 1) - 1]
    barrier()
v0 = tile[me]
""",
    "bitonic-sort": """
for i in steps(2, i <= size, i * 2):
    for j in steps(i // 2, j > 0, j // 2):
        tile[me] = v0
        barrier()
        v1 = tile[me ^ j]
        v0 = min(v0, v1) if (me & i == 0) == (me & j == 0) else max(v0, v1)
        barrier()
""",
    "odd-even-sort": """
tile[me] = v0
barrier()
for i in steps(0, i < size, i + 1):
    if (me ^ i) % 2 == 0 and me + 1 < size:
        v1 = tile[me]
        v2 = tile[me + 1]
        if v1 > v2:
            tile[me] = v2
            tile[me + 1] = v1
    barrier()
v0 = tile[me]
""",
    "rank-sort": """
tile[me] = v0
barrier()
v1 = 0
for i in steps(0, i < size, i + 1):
    v1 += tile[i] < v0 or (tile[i] == v0 and i < me)
barrier()
tile[v1] = v0
barrier()
v0 = tile[me]
""",
    "histogram": """
tile[me] = 0
barrier()
atomic_add(tile[v0 % size], 1)
barrier()
v0 = tile[me]
""",
    "stencil": """
for i in steps(0, i < few, i + 1):
    tile[me] = v0
    barrier()
    v0 = tile[(me + size - 1) % size] + 2 * tile[me] + tile[(me + 1) % size]
    barrier()
""",
    "reversal": """
tile[me] = v0
barrier()
v1 = tile[size - 1 - me]
barrier()
tile[me] = v1
barrier()
v0 = tile[me]
""",
    "butterflies": """
for i in steps(1, i < size, i * 2):
    tile[me] = v0
    barrier()
    if me & i:
        v0 = tile[me - i] - v0
    else:
        v0 += tile[me + i]
    barrier()
""",
    "tiled-product": """
v1 = 0
for i in steps(0, i < few, i + 1):
    tile[me] = v0 + given[gid + i]
    barrier()
    for j in steps(0, j < size, j + 1):
        v1 += tile[j] * given[me + j % 8]
    barrier()
v0 = v1
""",
    "sparse-row": """
tile[me] = v0
barrier()
v1 = 0
for i in steps(0, i < v0 & 7, i + 1):
    v1 += given[gid + i] * tile[given[gid + i + 8] % size]
v0 = v1
""",
    "hash": """
v1 = 2166136261
for i in steps(1 + (v0 & 3), i > 0, i - 1):
    v1 = (v1 ^ v0 >> 8 * (i - 1) & 255) * 16777619
    v1 = v1 << 13 | v1 >> 19
v0 = v1 ^ v1 >> 16
""",
    "power": """
v1 = 1
v2 = 3
for i in steps(v0 & 255, i > 0, i // 2):
    if i & 1:
        v1 = v1 * v2 % 257
    v2 = v2 * v2 % 257
v0 = v1
""",
}
OF_POWERS_OF_TWO = ("bitonic-sort", "butterflies")
"""These need a group of such a size."""
