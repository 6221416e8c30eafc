"""Many finished runs: finding them, picking and grouping them, and fitting their transitions."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kc
from experiments.lab import fingerprint, grids, plots, records
from experiments.lab.curves import LIMIT, POOLABLE, SIZE_AND_SEED, curves, grouped, kind
from experiments.lab.run import LEARNED, PathLike, Run
from experiments.lab.settings import Settings, checked, flag_of, is_list
from experiments.lab.transitions import FEWEST_SIZES, TOO_FEW, UNKNOWN, Transition, fitted
from listops import console
from listops.errors import BadInput, notice
from minigpt.backend import Array

Source = PathLike | Iterable[PathLike | Mapping[str, Any]]  # folders, runs or rows of the table


class Groups(dict[Any, "Runs"]):
    """A key that no run has gives no runs."""

    def __missing__(self, key: Any) -> "Runs":
        return Runs()


class Runs(list[Run]):
    def where(self, keep: Callable[[Run], Any] = bool, /, **settings: Any) -> "Runs":
        """The runs that pass a test, and have these settings. A list allows any of its values."""
        wanted = {n: [checked(n, x) for x in grids.axis(n, value)] for n, value in settings.items()}
        fitting = (r for r in self if all(getattr(r.settings, n) in x for n, x in wanted.items()))
        return Runs(filter(keep, fitting))

    def by(self, *keys: str | Callable[[Run], Any]) -> Groups:
        """The runs by a setting or by a function of the run. Several give tuples as keys."""

        def key(run: Run) -> Any:
            found = tuple(k(run) if callable(k) else getattr(run.settings, k) for k in keys)
            return found if len(found) > 1 else found[0]

        return Groups({name: Runs(group) for name, group in grouped(self, key).items()})

    def curves(self, pool: Collection[str] = ()) -> Groups:
        """The runs that differ only in width, seed and `pool`, by a name such as "max, batch=8"."""
        runs = {run.settings.identity: run for run in self}
        pool = {*pool, *(LIMIT if all(run.budget for run in self) else ())}
        found = curves((run.settings for run in runs.values()), pool)
        return Groups({n: Runs(runs[s.identity] for s in group) for n, group in found.items()})

    def on(self, operation: str) -> "Runs":
        """The same runs, scored on one operation's own test set."""
        return Runs(run.read_as(tested_on=operation) for run in self)

    def at(self, steps: int) -> "Runs":
        """The same runs, scored at this budget. Of those that differ only in their limit, the
        longest stands for all. A run that ended sooner counts with its best score so far."""
        if other := self.where(lambda run: not run.settings.constant_rate):
            cause = "its learning rate depends on its length"
            raise BadInput(f"{other[0].name} cannot be scored at step {steps:,}: {cause}")
        alike = self.by(lambda run: kind(run.settings, LIMIT)).values()
        longest = (max(runs, key=lambda run: run.record["steps"]) for runs in alike)
        return Runs(run.read_as(budget=steps) for run in longest)

    def as_printed(self, stop_rule: bool = True, test_set: bool = True) -> "Runs":
        """The same runs, scored where the stop rule fired, on the study's kind of test set."""
        return Runs(run.read_as(at_stop=stop_rule, study_test=test_set) for run in self)

    def by_seed(self, measure: str | Callable[[Run], float] = "accuracy") -> dict[int, float]:
        """A score or a function of each run. The seed is the unit of every interval, so several
        runs of one seed give their mean."""
        of = measure if callable(measure) else lambda run: run.scores()[measure]
        return {seed: fmean(map(of, runs)) for seed, runs in sorted(self.by("seed").items())}

    def spread(self, measure: str | Callable[[Run], float] = "accuracy") -> str:
        """A table's cell: the mean over seeds, with the least and the greatest."""
        x = self.by_seed(measure).values()
        return f"{fmean(x):.2f} [{min(x):.2f}, {max(x):.2f}]" if x else ""

    def first_steps(self, level: float = LEARNED) -> str:
        """A table's cell: when each seed first had that accuracy, or >N if not in its N steps."""
        runs = sorted(self, key=lambda run: run.settings.seed)
        points = ((run.first_at(level), run.record) for run in runs)
        return " ".join(f"{at['step']:,}" if at else f">{end['steps']:,}" for at, end in points)

    @property
    def outside(self) -> str:
        """How many test equations are unlike all training equations, at worst. Empty if none."""
        run = max(self, key=lambda run: run.outside, default=None)
        return f"{run.outside:,} of {run.record['count']:,}" if run and run.outside else ""

    @property
    def baseline(self) -> float:
        """The accuracy of guessing. With random tables it differs from seed to seed."""
        return fmean([run.scores()["baseline"] for run in self] or [math.nan])

    def by_size(
        self, measure: str | Callable[[Run], float] = "accuracy", embeddings: bool = True
    ) -> tuple[Array, Array]:
        """Each shape's parameters, rising, and a measure, (shapes, seeds), with NaN for no run."""
        shapes = self.by(lambda run: run.settings.parameters(embeddings), "layers")
        rows, seeds = {key: shapes[key].by_seed(measure) for key in sorted(shapes)}, self.by("seed")
        values = [[row.get(seed, math.nan) for seed in sorted(seeds)] for row in rows.values()]
        return np.array([size for size, _ in rows]), np.array(values)

    def transition(self, embeddings: bool = True) -> Transition:
        """Fits these runs as one curve. With too few sizes, the result is false."""
        self._require_one_curve()
        if len(precisions := self.by(lambda run: run.products)) > 1:
            mixed = " and ".join(sorted(precisions))
            notice(f"a fit mixes runs whose products took {mixed}; see the column products")
        sizes, accuracy = self.by_size(embeddings=embeddings)
        if len(set(sizes)) < FEWEST_SIZES or self.baseline == 1:
            return UNKNOWN
        # Where layer counts are pooled, a fall may only be a wider model with fewer of them.
        one_depth = len(self.by("layers")) == 1
        return fitted(sizes, accuracy, self.baseline, sorted(self.by("seed")), one_depth)

    def transitions(self, tasks: Iterable[str]) -> dict[str, Transition]:
        own = self.by("ops")
        return {task: own[task].transition() for task in tasks}

    def complexities(self, tasks: Iterable[str], style: str, how: str = "gzip") -> dict[str, int]:
        """Each task's KC, with these runs' modulus and tables."""
        return {task: kc.complexity(self[0].settings.task(task), style, how) for task in tasks}

    def _require_one_curve(self) -> None:
        free = POOLABLE | ({"learning_rate"} if len(self.by("learning_rate")) == 1 else set())
        kinds = [kind(run.settings, free | LIMIT if run.budget else free) for run in self]
        if mixed := {name for each in kinds for name, _ in each ^ kinds[0]}:
            raise BadInput(f"one fit cannot mix runs that differ in {flag_of(min(mixed))}")
        _require_one_code(self)


def _require_one_code(runs: Runs) -> None:
    first: dict[Any, tuple[Run, Any]] = {}
    for run in runs:
        with records.damage(run.folder):
            parts = dict(run.record.get("behaviour") or {})
        for part, value in parts.items():
            other, theirs = first.setdefault(fingerprint.key(part, run.settings), (run, value))
            if not fingerprint.same(theirs, value):
                raise BadInput(f"the code of {other.name} and {run.name} differs in the {part}")
    # An older run lacks some parts or all, so it can only be compared by way of today's code.
    ages = runs.by(lambda run: len(run.record.get("behaviour") or ()))
    if len(ages) > 1 and len(sides := runs.by(lambda run: bool(run.edited))) > 1:
        (run, *_), (other, *_) = sides[True], sides[False]
        raise BadInput(f"the code of {other.name} and {run.name} differs in the {run.edited[0]}")


def find(source: Source | None = None) -> Runs:
    """The finished runs in a folder, at any depth, or in a list of folders, runs or rows. By
    default, the project's own. A run that cannot be used is left out, with a warning."""
    source = records.COMMITTED if source is None else source
    if hasattr(source, "columns"):  # a data frame, which would give their names
        source = source["folder"]  # type: ignore[index]
    found: dict[Path, Run] = {}
    for each in [source] if isinstance(source, str | os.PathLike | Mapping) else source:
        if isinstance(each, Run) and each.record:
            found[each.folder] = each
        else:
            folder = Path(each["folder"] if isinstance(each, Mapping) else each)
            found |= {run.folder: run for run in _under(folder)}
    if not found:
        raise BadInput("no runs were given")
    return Runs(found.values())


def _under(folder: Path) -> Runs:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    names = records.RESULT, records.CHECKPOINT
    runs, faults = Runs(), []
    for path in sorted({path.parent for name in names for path in folder.rglob(name)}):
        try:
            if (run := Run(path)).record:
                runs.append(run)
        except records.UNREADABLE as error:
            faults.append(console.cause_of(error))
    if not runs:
        raise BadInput(": ".join([f"{folder} holds no finished run to use", *faults[:1]]))
    for fault in faults:
        notice(f"left out: {fault}")
    return runs


def recorded(**axes: Any) -> list[Settings]:
    """Like `grid`, but with the widths, layers and seeds that the project has recorded. Under a
    constant rate, each is the longest of its runs."""
    sizes = {name: axes.pop(name) for name in ("width", "layers", "seed") if name in axes}
    found = Runs()
    for like in grids.grid(**axes, width=12, layers=1, seed=0):
        free = SIZE_AND_SEED | LIMIT if like.constant_rate else SIZE_AND_SEED
        kinds = _committed(like.ops).where(**sizes).by(lambda run: kind(run.settings, free))  # noqa: B023
        runs = kinds[kind(like, free)]
        found += runs.at(like.steps) if like.constant_rate else runs
    return sorted((run.settings for run in found), key=lambda s: s.seed)


def replication(tasks: Collection[str]) -> list[Settings]:
    """What is recorded of the replication's plan for these tasks: see docs/methods.md."""
    planned = recorded(protocol="paper", ops=tasks, layers=2, width=range(8, 97))
    return planned + (recorded(protocol="paper", ops="sum", width=128) if "sum" in tasks else [])


@cache
def _committed(ops: str) -> Runs:
    return Runs(Run(path.parent) for path in records.COMMITTED.glob(f"{ops}-w*/{records.RESULT}"))


def fit(
    runs: Source, steps: int | None = None, pool: str | Iterable[str] = ()
) -> dict[str, Transition]:
    """The transition of each curve, by a name such as "max, learning_rate=0.001". `steps` scores
    runs at that budget, and `pool="layers"` puts all layer counts in one curve."""
    groups = _curves(runs, steps, pool)
    found = {name: curve.transition() for name, curve in groups.items()}
    if not any(found.values()):
        raise BadInput(f"{min(found)}: {TOO_FEW}")
    for name, each in found.items():
        if outside := groups[name].outside:
            notice(f"{name}: up to {outside} test equations are outside training")
        if not each:
            notice(f"left out: {name}: {TOO_FEW}")
        elif each.falls and each.falls > each.largest:  # pooled layer counts keep every size
            notice(f"{name} falls again at {each.falls:,.0f} parameters; this is its first rise")
    return {name: each for name, each in found.items() if each}


def plot(runs: Source, steps: int | None = None, pool: str | Iterable[str] = ()) -> Figure:
    """Accuracy and loss against the number of parameters, for the curves that `fit` fits."""
    return plots.accuracy_and_loss(_curves(runs, steps, pool))


def _curves(source: Source, steps: int | None, pool: str | Iterable[str]) -> Groups:
    runs, pooled = find(source), list(pool) if is_list(pool) else [str(pool)]
    if others := {*pooled} - POOLABLE:
        raise BadInput(f"pool takes {', '.join(sorted(POOLABLE))}, but not {min(others)!r}")
    for twins in runs.by("identity").values():
        _require_one_code(twins)
    if steps is None and (steps := _own_budget(runs, pooled)):
        notice(f"all runs are scored at step {steps:,}, where those with --past-stop end")
    if steps is not None:
        runs = runs.at(checked("steps", steps))
        if short := runs.where(lambda run: run.record["steps"] < steps):
            notice(f"{len(short):,} runs ended before step {steps:,}; their best scores stand in")
    return runs.curves(pooled)


def _own_budget(runs: Runs, pooled: list[str]) -> int | None:
    """The limit of runs with --past-stop is a budget, and that of the stop rule only a cap. So
    where the cap is higher, both kinds make one curve."""
    every = [run.settings for run in runs]
    least = min(s.steps for s in every)
    for s in every:
        suits = s.steps == least if s.past_stop else s.stop_rule and s.steps > least
        if not (suits and s.constant_rate):
            return None
    return least if len(curves(every, {*pooled, *LIMIT})) < len(curves(every, pooled)) else None
