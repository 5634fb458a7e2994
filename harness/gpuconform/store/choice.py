"""Which of a runner's accepted runs a run is gated against."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from gpuconform.report.model import RunInfo, Selection
from gpuconform.store.shelf import Baseline
from gpuconform.verdict.baselines import best_of


class Wish(NamedTuple):
    """What the user asked of a run. ``None`` takes the baseline's."""

    profile: str | None
    seed: int | None
    selection: Selection

    @property
    def is_narrowed(self) -> bool:
        return any(_narrowing(self.selection))

    def fits(self, info: RunInfo) -> bool:
        return (
            self.profile in (None, info.profile)
            and self.seed in (None, info.seed)
            and self.selection.disruptive == info.selection.disruptive
            and (not self.is_narrowed or _narrowing(self.selection) == _narrowing(info.selection))
        )


def choose(
    baselines: Sequence[Baseline], wish: Wish, own_serials: Callable[[], Collection[str]]
) -> Baseline | None:
    """Return the latest that fits. A narrow or smoke run displaces no wider one."""
    fitting = [each for each in baselines if wish.fits(each.info)]
    is_shared = len({tuple(each.accepted.serials) for each in fitting}) > 1
    own = set(own_serials() if is_shared else ())

    def standing(each: Baseline) -> tuple[bool, ...]:
        is_ours = bool(own.intersection(each.accepted.serials))
        return is_ours, not any(_narrowing(each.info.selection)), each.info.profile != "smoke"

    return best_of(fitting, standing)[-1] if fitting else None


def predecessor(
    baselines: Sequence[Baseline], info: RunInfo, serials: Collection[str]
) -> Baseline | None:
    """Return the baseline that accepting a run would replace, or else that of a plain run.

    A new profile or selection must be no way round the gate.
    """
    alike = [each for each in baselines if is_alike(each.info, info)]
    wish = Wish(None, None, info.selection if alike else Selection())
    return choose(alike or baselines, wish, lambda: serials)


def is_alike(first: RunInfo, second: RunInfo) -> bool:
    one, other = (
        (each.profile, each.selection.disruptive, _narrowing(each.selection))
        for each in (first, second)
    )
    return one == other


def in_force(baselines: Sequence[Baseline]) -> list[Baseline]:
    return [e for e in baselines if predecessor(baselines, e.info, e.accepted.serials) is e]


def _narrowing(selection: Selection) -> tuple[set[str], set[str], str]:
    return set(selection.devices), set(selection.areas), selection.keyword
