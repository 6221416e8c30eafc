"""Do tasks need more parameters when their orders and tables are random?

Each seed has its own orders and tables. Claim C13; the study's figures 8 and 17.
216 runs under laptop, 48 of them shared with mixtures.py.
"""

import sys
from dataclasses import replace
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import size_plots, study
from experiments.lab.curves import transition_table
from listops import console

# Each task, and the real one that it is held against.
TASKS = {
    "max-random,med-random,sum-random": "max,med,sum",
    "max-random,med-random,sum-uniform": "max,med,sum",
    "max,med,sum-uniform": "max,med,sum",
    "sum-random": "sum",
    "sum-uniform": "sum",
    "sum-symmetric": "sum",
    "prod": "sum",
}


def main() -> int:
    this = study.Study("random_tasks", study.parser(__doc__, varied=["table_seed"]).parse_args())
    grids = {name: this.grid(ops=name) for name in (*TASKS.values(), *TASKS)}
    for name in TASKS:
        grids[name] = [replace(settings, table_seed=settings.seed) for settings in grids[name]]
    curves = this.run(grids)
    groups = {task: {"this task": curves[task], real: curves[real]} for task, real in TASKS.items()}
    return this.finish(transition_table(curves), size_plots.accuracy_panels(groups))


if __name__ == "__main__":
    console.run(main)
