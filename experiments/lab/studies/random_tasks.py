"""Do tasks need more parameters when their orders and tables are random?

Each seed has its own orders and tables. The study's figures 8 and 17. The full grid has 216 runs
under laptop, 48 of them shared with mixtures.py.
"""

from dataclasses import replace

from experiments.lab.analysis import ALL3, Setup, Verdicts, before, claim
from experiments.lab.figures import sizes
from experiments.lab.studies import plain
from experiments.lab.studies.question import OWN_TABLES, Question, Shown, each_of

# Each task, and the real one that it is held against. The first four are wholly random.
RANDOM = {"max-random,med-random,sum-random": ALL3, "max-random,med-random,sum-uniform": ALL3}
RANDOM |= {"sum-random": "sum", "sum-uniform": "sum"}
TASKS = RANDOM | {"max,med,sum-uniform": ALL3, "sum-symmetric": "sum", "prod": "sum"}
ARMS = each_of([ALL3, "sum"]) | {task: {"ops": task, "table_seed": OWN_TABLES} for task in TASKS}


@claim(
    "C13",
    "appendix F lists these runs, but the text gives no result, so there is none to test",
    "Tasks with a shuffled order or a random table need more parameters.",
)
def unstated(curves: Setup) -> Verdicts:
    """With random orders and tables, tasks need more parameters"""
    yield from ()


def harder(curves: Setup) -> Verdicts:
    return (before(f"{real} before {t}", curves[real], curves[t]) for t, real in RANDOM.items())


def show(curves: Setup) -> Shown:
    tasks = [task for task in TASKS if curves[task].runs]
    own = {(task, "this task"): curves[task] for task in tasks}
    return sizes.compared(own | {(task, TASKS[task]): curves[TASKS[task]] for task in tasks})


RUNS = plain.grid(RANDOM, [8, 16, 32]) + plain.grid(["sum-random", "sum-uniform"], [48, 64])
RECORDED = {"random": [replace(run, table_seed=run.seed) for run in RUNS]}
QUESTION = Question(__doc__, ARMS, show, [unstated], harder, RECORDED)
