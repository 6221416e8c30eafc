"""The recorded runs that several questions share: a baseline as it is, at several shapes.

Grids are cut to what two cores can train. Under `paper`, `steps` is our limit on a run's length.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from experiments.lab.analysis import ALL3
from experiments.lab.training.settings import Settings, under
from kc.measure import TASKS

Parts = Mapping[str, Sequence[Settings]]  # by the names that `reproduce --only` takes
THREE = ("max", "med", "sum")
RECORDED_BY: dict[str, Any] = {"training_version": 1}
AT_THE_END: dict[str, Any] = {"evaluate_every": 1_000_000}  # where long equations are slow to score
LONG: dict[str, Any] = {"context": 256, **AT_THE_END}


def grid(tasks: Iterable[str], widths: Iterable[int], seeds: int = 3, **own: Any) -> list[Settings]:
    return [
        under(ops=task, width=width, seed=seed, **RECORDED_BY | own)
        for seed, task, width in product(range(seeds), tasks, widths)
    ]


paper, repeats = partial(grid, protocol="paper"), partial(grid, protocol="repeats")
_WITHOUT_SUM = [task for task in TASKS if "sum" not in task]
_MIXTURES = [task for task in TASKS if task.endswith(",sum")]
_WIDE: dict[str, Any] = {"layers": 3, "evaluate_every": 100}
_PATIENT: dict[str, Any] = {"past_stop": True, "evaluate_every": 500}

# In order of priority.
PARTS: Parts = {
    "paper-sizes": paper(["max"], [4, 8, 12, 16])
    + paper(["med"], [8, 12, 16, 24])
    + paper([ALL3], [12, 16, 24, 32])
    + paper([ALL3], [48], 1, steps=30_000),
    "paper-deep": [
        run
        for width, limit in ((32, 24_000), (48, 16_000), (64, 12_000), (96, 7_000))
        for task, seeds in (("sum", 3), (ALL3, 1))
        for run in paper([task], [width], seeds, layers=4, steps=limit)
    ],
    "paper-transfer": paper(["sum"], [24], 5, steps=25_000, **_PATIENT)
    + paper(["sum"], [48], 5, steps=25_000, **_PATIENT)[3:],
    # Sum alone starts late, and the probes need models that have learned it.
    "paper-wide": paper(["sum"], [128], steps=15_000, past_stop=True, **_WIDE)
    + paper([ALL3], [128], steps=6_000, past_stop=True, **_WIDE)
    + paper(["max"], [128], 1, steps=6_000, **_WIDE),
    "paper-patience": paper(["sum"], [48], steps=40_000, **_PATIENT),
    "paper-tasks": paper(["sum"], [16]),
    "paper-layers": paper(["max", "med"], [8], layers=1) + paper(["max", "med"], [16], 2, layers=1),
    "control": grid([ALL3], [64]),
    "tasks": grid(_WITHOUT_SUM, [4, 6, 8, 12, 16])
    + grid(_MIXTURES, [8, 16, 24, 32])
    + grid([ALL3], [4, 12])
    + grid(["sum"], [8, 16, 24, 32, 48, 64]),
    "more-seeds": grid(_WITHOUT_SUM, [4, 6, 8, 12, 16], 5) + grid(_MIXTURES, [8, 16, 24, 32], 5),
    # Sum alone reaches 90% in only some seeds, and the probes need three that do.
    "models": repeats(["sum"], [48], 12, evaluate_every=250)
    + repeats([ALL3], [48], 6, evaluate_every=250)
    + repeats(["max"], [48]),
    "repeats": repeats(["max", "med"], [4, 6, 8, 12], 5) + repeats(["sum", ALL3], [8, 16, 24, 32]),
    "width-128": grid(["sum", ALL3], [128], evaluate_every=500),
    "transfer": grid(["sum"], [24, 48], 5),
    "transplant": grid(["max,med"], [24], 5),
}
