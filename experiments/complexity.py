"""Is a task's Kolmogorov complexity a power of its transition n?

Claims C3 and C7; the study's figures 1, 2 and 4, which give 13.5·n^0.34 and 18·n^0.34.
It uses the 360 runs of mixtures.py.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study
from experiments.lab.curves import transition_table
from experiments.lab.views import laws
from kc.measure import TASKS
from listops import console


def main() -> int:
    this = study.Study("complexity", study.parser(__doc__).parse_args())
    curves = this.run({task: this.grid(ops=task) for task in TASKS})
    text, figure = laws.power_laws(laws.by_style(curves), curves)
    return this.finish(f"{transition_table(curves)}\n\n{text}", figure)


if __name__ == "__main__":
    console.run(main)
