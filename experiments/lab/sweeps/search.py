"""Which runs of a grid locate its transitions: one seed bisects, and the others follow it there."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from experiments.lab.analysis import groups
from experiments.lab.analysis.curves import Curve
from experiments.lab.analysis.transitions import FEWEST_SIZES, RISE
from experiments.lab.records import Record
from experiments.lab.sweeps.sweep import Outcome, in_order
from experiments.lab.training.settings import Settings
from experiments.lab.training.summary import heading


@dataclass
class Ladder:
    """One seed's sizes, smallest first, without those whose run failed."""

    sizes: list[int]
    shares: Mapping[int, float]  # of the way from guessing to 1, at the sizes that have a run

    @property
    def bracket(self) -> tuple[int, int]:
        """The rungs on either side of the first rise past half. They may lie off either end."""
        known = [at for at, size in enumerate(self.sizes) if size in self.shares]
        above = min((a for a in known if self.shares[self.sizes[a]] > 0.5), default=len(self.sizes))
        return max((at for at in known if at < above), default=-1), above

    @property
    def crosses(self) -> bool:
        below, above = self.bracket
        return below >= 0 and above < len(self.sizes)

    @property
    def window(self) -> list[int]:
        """The fewest sizes that a fit takes: the bracket, and more where the rise is less done."""
        below, above = self.bracket
        if self.crosses:
            low, high = (self.shares[self.sizes[at]] for at in (below, above))
            below -= high > min(RISE[1], 1 - low)
        start = max(0, min(below, len(self.sizes) - FEWEST_SIZES))
        return self.sizes[start : start + FEWEST_SIZES]

    def untried(self, sizes: Sequence[int]) -> list[int]:
        return [size for size in sizes if size in self.sizes and size not in self.shares]


def next_sizes(ladders: Sequence[Ladder]) -> list[list[int]]:
    """For each seed of one curve. The search is over when all are empty."""
    scout = ladders[0]
    below, above = scout.bracket
    if above - below > 1:
        return [[scout.sizes[(below + above) // 2]], *([] for _ in ladders[1:])]
    edge = scout.sizes[:1] if below < 0 else scout.sizes[-1:]
    fitted = any(ladder.crosses for ladder in ladders)
    found = []
    for ladder in ladders:
        below, above = ladder.bracket
        if not ladder.shares and (first := ladder.untried(scout.window if scout.crosses else edge)):
            found.append(first)
        elif above - below > 1:  # a seed that stayed censored here would leave the interval open
            found.append([ladder.sizes[below + 1 if below >= 0 else above - 1]])
        elif len(ladder.shares) < FEWEST_SIZES and (fitted or ladder is scout):
            found.append(ladder.untried(ladder.window))
        else:
            found.append(ladder.untried(ladder.window) if ladder.crosses else [])
    return found


def search(
    planned: Sequence[Settings], obtain: Callable[[list[Settings]], Outcome]
) -> tuple[list[Settings], Outcome]:
    """The runs that it asked `obtain` for, round by round, and what became of them.

    Only those count, so whatever else a folder holds, the same grid gives the same answer.
    """
    named, outcome, asked = {each.identity: each for each in planned}, Outcome(), set()
    curves = groups.curves(map(heading, planned)).values()  # each layer count has its own
    while needed := [run["identity"] for curve in curves for run in _next_runs(curve, outcome)]:
        found = obtain(in_order(named[identity] for identity in needed))
        outcome.records |= found.records
        outcome.failures |= found.failures
        asked.update(needed)
        if asked - outcome.records.keys() - outcome.failures.keys():  # `obtain` trains nothing
            break
    return [each for identity, each in named.items() if identity in asked], outcome


def _next_runs(curve: Curve, outcome: Outcome) -> Iterator[Record]:
    usable = curve.where(lambda run: run["identity"] not in outcome.failures)
    by_seed: dict[int, dict[int, Record]] = {seed: {} for seed in usable.seeds}
    for run in usable.runs:
        by_seed[run["settings"]["seed"]][run["parameters"]] = run
    ladders = []
    for runs in by_seed.values():
        done = {size: outcome.records.get(run["identity"]) for size, run in runs.items()}
        shares = {size: _share(curve, record) for size, record in done.items() if record}
        ladders.append(Ladder(sorted(runs), shares))
    for runs, sizes in zip(by_seed.values(), next_sizes(ladders) if ladders else (), strict=True):
        yield from (runs[size] for size in sizes)


def _share(curve: Curve, record: Record) -> float:
    baseline = curve.score(record, "baseline")
    return (curve.score(record) - baseline) / (1 - baseline) if baseline < 1 else 1.0
