"""Programs that are usual kernels, one after another, in a spelling of the generator's."""

from dataclasses import replace
from random import Random
from typing import NamedTuple

from gpuconform_suite.compiler.notation import Reader
from gpuconform_suite.compiler.rewrites import REWRITES, rewritten
from gpuconform_suite.compiler.stages import OF_POWERS_OF_TWO, STAGES
from gpuconform_suite.shared.random_programs.expressions import ULONG, Element, apply
from gpuconform_suite.shared.random_programs.frame import Frame, Limits
from gpuconform_suite.shared.random_programs.program import Program
from gpuconform_suite.shared.random_programs.statements import Assign

_MOST_ITEMS = 32
"""Some stages loop over the group, and the interpreter allows few more trips."""
_BETWEEN = """
v3 = v3 * 3 + v0
v0 += given[gid + {}]
barrier()
"""
"""Every stage's result reaches the output, and the next has data that differ."""


class Chain(NamedTuple):
    """All that decides such a program, beside the device's limits."""

    seed: str
    shape: str
    stages: tuple[str, ...]
    rewrites: tuple[str, ...]

    @classmethod
    def drawn(cls, seed: str, number: int, length: int, rewrites: int) -> "Chain":
        """The first stage goes by the number, so that a few programs have them all."""
        random = Random(seed)
        stages = [list(STAGES)[number % len(STAGES)], *random.sample(list(STAGES), length - 1)]
        shapes = ["even"] * 3 + ["odd", "odd", "plane", "one"] * set(stages).isdisjoint(
            OF_POWERS_OF_TWO
        )
        chosen = random.sample(list(REWRITES), rewrites)
        in_order = tuple(name for name in REWRITES if name in chosen)
        return cls(f"{seed} body", random.choice(shapes), tuple(stages), in_order)

    @property
    def features(self) -> tuple[str, ...]:
        return self.stages + self.rewrites

    def program(self, limits: Limits) -> Program:
        random = Random(self.seed)
        items = min(_MOST_ITEMS, 1 << limits.items.bit_length() - 1)
        frame = Frame(random, self.shape, ("local", "pointers"), 4, replace(limits, items=items))
        program = frame.program(() if limits.optimises else limits.unoptimised)
        first, *others = (STAGES[name] for name in self.stages)
        text = "".join(_BETWEEN.format(16 + n) + stage for n, stage in enumerate(others))
        body = Reader(program).read(f"v0 = given[gid]{first}{text}")
        for slot, name in enumerate(["v0", "v3"][: len(self.stages)]):
            at = apply(frame.index_kind, "plus", frame.gid, slot * frame.total)
            body += (Assign(Element(ULONG, "out", at), program.variable(name)),)
        program = replace(program, body=body)
        for name in self.rewrites:
            program = rewritten(program, name, random)
        return program
