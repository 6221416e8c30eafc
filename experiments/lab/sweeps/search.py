"""Which runs of a grid locate its transitions: one seed bisects, and the others follow it there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from experiments.lab.runs.many import Runs
from experiments.lab.runs.run import Run
from experiments.lab.settings import Settings
from experiments.lab.stats.curves import curves, grouped
from experiments.lab.transitions import FEWEST_SIZES, RISE

Ended = Mapping[str, Run | None]  # by identity, with None for a run that failed


@dataclass
class SeedCurve:
    """What is known so far of one seed of a curve."""

    sizes: list[int]  # smallest first, without those whose run failed
    progress: Mapping[int, float]  # from guessing, 0, to always right, 1; by the sizes trained

    @property
    def bracket(self) -> tuple[int, int]:
        """The indices of the trained sizes on either side of the first rise past one half.

        They are -1 if no size lies below it, and len(sizes) if none lies above.
        """
        trained = [at for at, size in enumerate(self.sizes) if size in self.progress]
        past_half = [at for at in trained if self.progress[self.sizes[at]] > 0.5]
        above = min(past_half, default=len(self.sizes))
        below = max((at for at in trained if at < above), default=-1)
        return below, above

    @property
    def crosses(self) -> bool:
        below, above = self.bracket
        return below >= 0 and above < len(self.sizes)

    @property
    def sizes_for_a_fit(self) -> list[int]:
        """The fewest sizes that a fit takes: the bracket, and one more on the side where more of
        the rise is still unseen."""
        first, above = self.bracket
        if self.crosses:
            low, high = self.progress[self.sizes[first]], self.progress[self.sizes[above]]
            if high > min(RISE[1], 1 - low):
                first -= 1
        first = max(0, min(first, len(self.sizes) - FEWEST_SIZES))
        return self.sizes[first : first + FEWEST_SIZES]

    def untried(self, sizes: Sequence[int]) -> list[int]:
        return [size for size in sizes if size in self.sizes and size not in self.progress]


def next_sizes(seeds: Sequence[SeedCurve]) -> list[list[int]]:
    """The sizes that each seed of a curve trains next. The search is over when there are none."""
    scout, *others = seeds
    below, above = scout.bracket
    if above - below > 1:
        halfway = scout.sizes[(below + above) // 2]
        return [[halfway]] + [[] for _ in others]

    if scout.crosses:
        starting_sizes = scout.sizes_for_a_fit
    else:  # the transition lies beyond one end of the grid
        starting_sizes = scout.sizes[:1] if below < 0 else scout.sizes[-1:]
    any_crosses = any(seed.crosses for seed in seeds)
    return [_follow(seed, starting_sizes, any_crosses or seed is scout) for seed in seeds]


def _follow(seed: SeedCurve, starting_sizes: list[int], needs_a_fit: bool) -> list[int]:
    """One seed's next sizes, once the scout has found its own transition."""
    if not seed.progress and seed.untried(starting_sizes):
        return seed.untried(starting_sizes)
    below, above = seed.bracket
    if above - below > 1:  # a seed that stayed censored here would leave the interval open
        return [seed.sizes[below + 1 if below >= 0 else above - 1]]
    if seed.crosses or (needs_a_fit and len(seed.progress) < FEWEST_SIZES):
        return seed.untried(seed.sizes_for_a_fit)
    return []


def searched(planned: Sequence[Settings], train: Callable[[list[Settings]], Runs]) -> Runs:
    """Asks `train` for runs, round by round, and passes over those that it does not deliver. Only
    the runs asked for count, so the answer is the same whatever else a folder holds."""
    ended: dict[str, Run | None] = {}
    all_curves = curves(planned).values()  # each layer count has its own
    while needed := [settings for curve in all_curves for settings in _next_runs(curve, ended)]:
        ended.update({settings.identity: None for settings in needed})
        ended.update({run.settings.identity: run for run in train(needed)})
    return Runs(filter(None, (ended.get(settings.identity) for settings in planned)))


def _next_runs(curve: list[Settings], ended: Ended) -> list[Settings]:
    failed = {identity for identity, run in ended.items() if run is None}
    usable = [settings for settings in curve if settings.identity not in failed]
    if not usable:
        return []
    by_seed = grouped(usable, lambda settings: settings.seed)
    plans = [{each.parameters(): each for each in by_seed[seed]} for seed in sorted(by_seed)]
    wanted = next_sizes([_known_of(plan, ended) for plan in plans])
    return [plan[size] for plan, sizes in zip(plans, wanted, strict=True) for size in sizes]


def _known_of(plan: Mapping[int, Settings], ended: Ended) -> SeedCurve:
    """`plan` has one seed's runs, by size."""
    progress = {}
    for size, settings in plan.items():
        run = ended.get(settings.identity)
        if run:
            baseline = run.scores()["baseline"]
            progress[size] = (run.accuracy - baseline) / (1 - baseline) if baseline < 1 else 1.0
    return SeedCurve(sorted(plan), progress)
