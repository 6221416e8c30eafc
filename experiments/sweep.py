"""Train a grid of tasks, widths, layers and seeds, and fit each task's transition.

python experiments/sweep.py --tasks max med --widths 4,8,12,16 --seeds 3 --out runs/sweep
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments.lab.figures import sizes
from experiments.lab.studies import script
from listops import Task, console


def main() -> int:
    parser = script.parser(__doc__)
    parser.add_argument("--tasks", required=True, nargs="+", metavar="TASK", help="as max,med sum")
    this = script.Study("sweep", parser.parse_args())
    curves = this.run({Task(task).name: this.grid(ops=task) for task in this.given.tasks})
    return this.finish(sizes.transition_table(curves), sizes.accuracy_and_loss(curves))


if __name__ == "__main__":
    console.run(main)
