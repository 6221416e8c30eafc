"""Which runs of a grid locate its transitions: one seed bisects, and the others follow it there."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from experiments.lab.curves import curves, grouped
from experiments.lab.run import Run
from experiments.lab.runs import Runs
from experiments.lab.settings import Settings
from experiments.lab.transitions import FEWEST_SIZES, RISE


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
    """The sizes that each seed of a curve trains next. The search is over when there are none."""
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


def searched(planned: Sequence[Settings], train: Callable[[list[Settings]], Runs]) -> Runs:
    """Asks `train` for runs, round by round, and passes over those that it does not deliver. Only
    the runs asked for count, so the answer is the same whatever else a folder holds."""
    ended: dict[str, Run | None] = {}  # by identity
    groups = curves(planned).values()  # each layer count has its own
    while needed := [s for curve in groups for s in _next_runs(curve, ended)]:
        ended |= {s.identity: None for s in needed}
        ended |= {run.settings.identity: run for run in train(needed)}
    return Runs(run for s in planned if (run := ended.get(s.identity)))


def _next_runs(curve: list[Settings], ended: Mapping[str, Run | None]) -> Iterator[Settings]:
    usable = sorted((s for s in curve if ended.get(s.identity, s)), key=lambda s: s.seed)
    seeds = [{s.parameters(): s for s in x} for x in grouped(usable, lambda s: s.seed).values()]
    ladders = [
        Ladder(sorted(own), {n: _share(run) for n in own if (run := ended.get(own[n].identity))})
        for own in seeds
    ]
    for own, sizes in zip(seeds, next_sizes(ladders) if ladders else (), strict=True):
        yield from (own[size] for size in sizes)


def _share(run: Run) -> float:
    baseline = run.scores()["baseline"]
    return (run.accuracy - baseline) / (1 - baseline) if baseline < 1 else 1.0
