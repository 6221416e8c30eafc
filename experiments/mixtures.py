"""Of all 15 tasks, does sum alone need most parameters, and every mixture with sum fewer?

A model that only guesses its sums still does well on a mixture, so each mixture with sum is also
fitted on sums alone. Claim C4; the study's figure 2. 360 runs under laptop.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import size_plots, study
from experiments.lab.views import sizes
from kc.measure import TASKS
from listops import console


def main() -> int:
    this = study.Study("mixtures", study.parser(__doc__).parse_args())
    curves = this.run({task: this.grid(ops=task) for task in TASKS})
    return this.finish(*sizes.mixtures(curves), loss=size_plots.accuracy_and_loss(curves))


if __name__ == "__main__":
    console.run(main)
