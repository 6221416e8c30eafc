"""How many more parameters does a model need if the equations show no steps?

Claim C12; the study's figure 7. 192 runs under laptop, half of them shared with mixtures.py.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import size_plots, study
from experiments.lab.curves import transition_table
from listops import console

TASKS = ("max", "med", "sum", "max,med,sum")
KINDS = {"with steps": False, "without": True}


def main() -> int:
    this = study.Study("steps", study.parser(__doc__, varied=["no_steps"]).parse_args())
    curves = this.run(
        {
            f"{task} {kind}": this.grid(ops=task, no_steps=KINDS[kind])
            for task in TASKS
            for kind in KINDS
        }
    )
    groups = {task: {kind: curves[f"{task} {kind}"] for kind in KINDS} for task in TASKS}
    return this.finish(transition_table(curves), size_plots.accuracy_panels(groups))


if __name__ == "__main__":
    console.run(main)
