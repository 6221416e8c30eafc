"""Do a model's embeddings put the digits in order, and part the odd from the even?

The study's figure 3. The full grid has 9 runs under repeats, at the study's width of 128.
"""

import numpy as np

from experiments.lab.analysis import ALL3, Setup, Verdicts, claim, history, verdicts
from experiments.lab.analysis.curves import Curve, shape_of, shared_shapes
from experiments.lab.analysis.verdicts import difference, judge
from experiments.lab.figures import progress, table
from experiments.lab.probes import embeddings
from experiments.lab.records import MODEL, Record
from experiments.lab.studies.question import Question, Shown, each_of
from minigpt.backend import Array

STUDYS_SHAPE = (128, 3)
DEFAULTS = {"protocol": "repeats", "widths": [128], "layers": [3]}


def learned(curves: Setup, stored: bool = False) -> dict[str, Curve]:
    """Every model that has learned; of all3 and sum, only those at the study's shape if it has
    enough of both. `stored` leaves out those whose weights are gone."""

    def usable(run: Record) -> bool:
        return history.learned(run) and (not stored or (run["folder"] / MODEL).exists())

    found = {task: curve.where(usable) for task, curve in curves.items()}
    if STUDYS_SHAPE in shared_shapes([found[ALL3], found["sum"]], verdicts.FEWEST_SEEDS):
        found |= {task: found[task].at(STUDYS_SHAPE) for task in (ALL3, "sum")}
    return found


@claim("C5", "section 3.3, figure 3")
def structure(curves: Setup) -> Verdicts:
    """Max and all3 models order the digits, all3 also splits parity, and sum models do neither"""
    models = learned(curves)
    for measure, task in ("order", "max"), ("order", ALL3), ("parity", ALL3):
        runs = f"{models[task].label} and of sum that have learned"
        found = difference(models[task].digits(measure), models["sum"].digits(measure), runs)
        yield judge(f"{measure} of {task} minus that of sum, above 0", found, above=0)


def show(curves: Setup) -> Shown:
    if not (models := learned(curves))["sum"].runs:
        return
    rows, widest = [], dict[str, Array]()
    for task, curve in models.items():
        for at, run in enumerate(sorted(curve.runs, key=lambda run: -run["parameters"])):
            name = f"{task}, {progress.name_of(shape_of(run))}, seed {run['settings']['seed']}"
            digits = np.array(run["digit_embeddings"])
            rows.append([name, *map(embeddings.measures(digits).get, embeddings.COLUMNS)])
            widest |= {name: digits} if at < 3 else {}
    yield table(["learned model", *embeddings.COLUMNS], rows)
    yield embeddings.side_by_side(widest)


ARMS = each_of(["max", ALL3, "sum"])
QUESTION = Question(__doc__, ARMS, show, [structure], uses="all", defaults=DEFAULTS)
