"""The names of the facts about a GPU's set-up that several vendors share, or that are judged."""

from collections.abc import Mapping

KERNEL_MODULE = "kernel module"
VBIOS = "VBIOS"
POWER_LIMIT = "power limit"
CLOCK_LOCK = "clock lock"
PCIE_GENERATION = "PCIe generation"
PCIE_WIDTH = "PCIe width"
PCIE_UNDER_LOAD = "PCIe link under load"
NVLINKS = "active NVLinks"

BEARING_ON_SPEED = (POWER_LIMIT, CLOCK_LOCK, PCIE_GENERATION, PCIE_WIDTH, PCIE_UNDER_LOAD, NVLINKS)


def known(facts: Mapping[str, object]) -> dict[str, str]:
    """Return the facts that have a value, as text."""
    return {name: str(value) for name, value in facts.items() if value not in (None, "")}
