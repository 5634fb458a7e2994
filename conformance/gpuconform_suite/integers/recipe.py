"""The random programs of this area: long, of mixed types, and without cooperation."""

from typing import NamedTuple

from gpuconform_suite.shared.random_programs.generator import Plan


class Recipe(NamedTuple):
    """The few numbers that Hypothesis draws."""

    seed: int
    variables: int
    statements: int
    nesting: int
    """How deeply control flow may nest."""
    rounds: bool = False
    """Whether a loop first mixes each variable with two others, so that all stay live."""
    calls: bool = False
    """Whether structs are passed to a function."""

    def plan(self, optimise: bool = True) -> Plan:
        features = ["types", "arrays", "branches", "loops", "switches", "jumps"]
        features += ["rounds"] * self.rounds + ["structs"] * self.calls
        features += ["unoptimised"] * (not optimise)
        sizes = self.variables, self.statements, self.nesting
        return Plan(self.seed, "warps", tuple(features), *sizes, depth=3)
