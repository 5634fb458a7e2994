"""Which features the programs of each check draw on, and the names of those programs."""

from random import Random
from typing import NamedTuple

from gpuconform.loader import Source
from gpuconform_suite.compiler.chains import Chain
from gpuconform_suite.shared.random_programs.frame import Limits
from gpuconform_suite.shared.random_programs.generator import Plan

FEATURES = (
    *("barriers", "nested", "guards", "branches", "loops", "switches", "jumps", "returns", "exits"),
    *("local", "global", "arrays", "big", "structs", "vectors", "pointers", "atomics"),
    *("sub-groups", "floats", "types", "unoptimised"),
)
"""In the order in which a name lists them."""
_IN_GROUPS = ("even",) * 8 + ("odd",) * 5 + ("plane",) * 4 + ("one", "one", "largest")
_ALONE = (*_IN_GROUPS, *("unsized", "one") * 4)
_EVERYTHING = Limits(floats=("float", "double"), sub_groups=())
_FLOW = "branches loops switches loops+jumps"
_DATA = "arrays arrays+big structs vectors pointers pointers+arrays"
_SHARED = "local local local global local+global"


class Theme(NamedTuple):
    """Choices are separated by spaces, and the features of one choice by ``+``."""

    one_of_each: tuple[str, ...]
    some_of: str
    shapes: tuple[str, ...] = _IN_GROUPS


THEMES = {
    "control_flow": Theme(
        ("branches+loops", _FLOW), "jumps returns exits types global arrays", _ALONE
    ),
    "private_data": Theme((_DATA, _DATA), f"{_FLOW} types types global", _ALONE),
    "exact_floats": Theme(("floats",), f"{_FLOW} types arrays", _ALONE),
    "shared_memory": Theme(("barriers", _SHARED), "types pointers branches loops exits"),
    "data_across_barriers": Theme(("barriers", _SHARED, _DATA), "floats types branches loops"),
    "atomics": Theme(("barriers+atomics", _SHARED), "branches loops switches"),
    "sub_groups": Theme(("barriers+local+sub-groups",), "branches loops nested+loops", ("warps",)),
    "nested_barriers": Theme(("barriers+nested", _SHARED, _FLOW), f"{_FLOW} arrays pointers exits"),
    "guarded_barriers": Theme(("barriers+guards", _SHARED), "branches loops arrays"),
    "untaken_returns": Theme(("barriers+branches+returns", _SHARED), "loops nested arrays"),
}
CHAINS = {"rewritten": ((1, 1), (3, 6)), "chained": ((2, 4), (1, 4))}
"""The themes that start from usual kernels: the fewest and most stages, and rewrites."""


class Draw(NamedTuple):
    """One program of a theme."""

    theme: str
    seed: int
    number: int

    @classmethod
    def named(cls, theme: str, name: str) -> "Draw":
        seed, number = name.partition(" ")[0].split("-")
        return cls(theme, int(seed), int(number))

    @property
    def name(self) -> str:
        """Such as ``1-7 odd barriers loops local``. It does not depend on the device."""
        plan = self.plan()
        return " ".join([f"{self.seed}-{self.number}", plan.shape, *plan.features])

    def plan(self) -> Plan | Chain:
        key = f"{self.theme} {self.seed} {self.number}"
        random = Random(key)
        if self.theme in CHAINS:
            length, rewrites = (random.randint(*bounds) for bounds in CHAINS[self.theme])
            return Chain.drawn(f"{key} chain", self.number, length, rewrites)
        theme = THEMES[self.theme]
        choices = [random.choice(each.split()) for each in theme.one_of_each]
        choices += random.sample(theme.some_of.split(), random.randint(0, 2))
        choices += ["unoptimised"] * (random.random() < 0.1)
        chosen = "+".join(choices).split("+")
        features = tuple(feature for feature in FEATURES if feature in chosen)
        shape = random.choice(theme.shapes)
        return Plan(f"{key} body", shape, features, random.randint(2, 4), random.randint(4, 8))


def samples(theme: str, count: int) -> list[Source]:
    """Return a theme's first programs for a fixed seed."""
    return [Draw(theme, 0, number).plan().program(_EVERYTHING).source() for number in range(count)]
