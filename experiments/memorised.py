"""Does a model compute an operation of three digits, or only remember it?

A share of the 220 triples of digits is kept, in every order, out of every step of every training
equation. A model that only remembers fails on just those. Beyond the study.
12 runs at width 32 under repeats, where sum alone can be learned.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study
from experiments.lab.views import courses
from listops import console

TASKS = ("max", "med", "sum", "max,med,sum")


def main() -> int:
    given = study.parser(__doc__, varied=["flat_share"]).parse_args()
    this = study.Study(
        "memorised", given, protocol="repeats", widths=[32], layers=[2], held_triples=0.2
    )
    if not this.base["held_triples"] >= 0.005:
        raise ValueError("--held-triples must be at least 0.005, which is one triple")
    curves = this.run({task: this.grid(ops=task, **this.one_shape()) for task in TASKS})
    return this.finish(*courses.memorised(list(curves.values())))


if __name__ == "__main__":
    console.run(main)
