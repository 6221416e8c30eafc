"""The runs behind the report, in order of priority. Grids are cut to what two cores can train."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from experiments.lab import transplants
from experiments.lab.claims.learning import FIXED
from experiments.lab.claims.sizes import ALL3, RANDOM
from experiments.lab.settings import Settings, under
from experiments.lab.study import AT_THE_END
from kc.measure import TASKS

WITHOUT_SUM = [task for task in TASKS if "sum" not in task]
MIXTURES = [task for task in TASKS if task.endswith(",sum")]
ORDERS = ["max", "med"]
WIDEST = 48  # of the models that are watched closely and probed
CELLS = [(3, 2), (4, 2), (5, 2), (3, 3)]  # operands, depth
LONG: dict[str, Any] = {"context": 256, "evaluate_every": AT_THE_END}
SLOWER: dict[str, Any] = {"learning_rate": 5e-3 / 3}


def grid(tasks: Iterable[str], widths: Iterable[int], seeds: int = 3, **own: Any) -> list[Settings]:
    return [
        under(ops=task, width=width, seed=seed, **own)
        for seed, task, width in product(range(seeds), tasks, widths)
    ]


def repeats(
    tasks: Iterable[str], widths: Iterable[int], seeds: int = 3, **own: Any
) -> list[Settings]:
    return grid(tasks, widths, seeds, protocol="repeats", **own)


def _transitions(**own: Any) -> list[Settings]:
    """The fewest runs that can order max, med and sum."""
    return grid(ORDERS, [4, 6, 8, 12], **own) + grid(["sum"], [8, 16, 32], **own)


def paper(
    tasks: Iterable[str], widths: Iterable[int], seeds: int = 3, **own: Any
) -> list[Settings]:
    return grid(tasks, widths, seeds, protocol="paper", **own)


def parts(out: Path) -> dict[str, list[Settings]]:
    """A run that two parts share is trained once."""
    parents, arms = transplants.runs(grid(["sum"], [24], 5), out)
    wide: dict[str, Any] = {"layers": 3, "steps": 6_000, "evaluate_every": 100}
    ramp: dict[str, Any] = {"curriculum": "0:max,med 1000:sum", "switch_on_stop": True}
    alone: dict[str, Any] = {"past_stop": True, "evaluate_every": 500}
    return {
        "paper-sizes": paper(["max"], [4, 8, 12, 16])
        + paper(["med"], [8, 12, 16, 24])
        + paper([ALL3], [12, 16, 24, 32])
        + paper([ALL3], [48], 1, steps=30_000),
        "paper-deep": [
            run
            for width, cap in ((32, 24_000), (48, 16_000), (64, 12_000), (96, 7_000))
            for task, seeds in (("sum", 3), (ALL3, 1))
            for run in paper([task], [width], seeds, layers=4, steps=cap)
        ],
        "paper-transfer": paper(["sum"], [24, 48], 5, steps=25_000, evaluate_every=500, **ramp)
        + paper(["sum"], [24], 5, steps=25_000, **alone)
        + paper(["sum"], [48], 5, steps=25_000, **alone)[3:],
        "paper-wide": paper(["sum", ALL3], [128], past_stop=True, **wide)
        + paper(["max"], [128], 1, **wide),
        "paper-patience": paper(["sum"], [48], steps=40_000, **alone),
        "control": grid([ALL3], [64]),
        "tasks": grid(WITHOUT_SUM, [4, 6, 8, 12, 16])
        + grid(MIXTURES, [8, 16, 24, 32])
        + grid([ALL3], [4, 12])
        + grid(["sum"], [8, 16, 24, 32, 48, 64]),
        "more-seeds": grid(WITHOUT_SUM, [4, 6, 8, 12, 16], 5) + grid(MIXTURES, [8, 16, 24, 32], 5),
        # Sum alone reaches 90% in only some seeds, and the probes need three that do.
        "models": repeats(["sum"], [WIDEST], 12, evaluate_every=250)
        + repeats([ALL3], [WIDEST], 6, evaluate_every=250)
        + repeats(["max"], [WIDEST]),
        "repeats": repeats(ORDERS, [4, 6, 8, 12], 5) + repeats(["sum", ALL3], [8, 16, 24, 32]),
        # The study's width for C8. Our learning rate is too high for it, so the lower one too.
        "width-128": grid(["sum", ALL3], [128], evaluate_every=500),
        "width-128-slower": grid(["sum", ALL3], [128], evaluate_every=500, **SLOWER),
        "short-equations": [
            run for share in (0, 0.5) for run in repeats(["sum", ALL3], [24], flat_share=share)
        ],
        "transfer": grid(["sum"], [24, 48], 8, curriculum=FIXED, evaluate_every=500)
        + grid(["sum"], [24, 48], 5)
        + repeats(["sum"], [24, 48], curriculum=FIXED),
        "transplant": [run for runs in (parents | arms).values() for run in runs],
        "triples": repeats(["sum", ALL3], [24], 5, held_triples=0.2),
        "steps": grid(ORDERS, [4, 6, 8, 12], no_steps=True)
        + grid(["sum", ALL3], [8, 16, 32], no_steps=True),
        "random": [
            replace(run, table_seed=run.seed)
            for run in grid(RANDOM, [8, 16, 32]) + grid(["sum-random", "sum-uniform"], [48, 64])
        ],
        "nesting": [
            run
            for operands, depth in CELLS
            for run in grid([ALL3], [8, 16, 32], operands=operands, depth=depth, **LONG)
        ]
        + grid([ALL3], [48], operands=5, **LONG),
        "data-size": [
            run
            for name, values in (
                ("train_equations", [1_500, 5_000, 15_000]),
                ("context", [32, 128]),
            )
            for value in values
            for run in grid([ALL3], [32], **{name: value})
        ],
        "checks": _transitions(depth=3, **LONG)
        + _transitions(**SLOWER)
        + grid(["med"], [4, 6, 8, 12], median="lower"),
    }
