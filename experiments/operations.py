"""Does accuracy jump with size while loss falls smoothly, and do max, med and sum come in order?

Claims C1 and C2; the study's figures 1 and 13. 96 runs under laptop.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import size_plots, study
from experiments.lab.curves import transition_table
from listops import console

TASKS = ("max", "min", "med", "sum")


def main() -> int:
    this = study.Study("operations", study.parser(__doc__).parse_args())
    curves = this.run({task: this.grid(ops=task) for task in TASKS})
    return this.finish(transition_table(curves), size_plots.accuracy_and_loss(curves))


if __name__ == "__main__":
    console.run(main)
