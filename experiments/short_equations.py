"""Does sum gain from the other operations, or only from the short equations that come with them?

Crosses the task with the share of flat equations. Sum and all3 get the same number of operations
in each equation, one optimiser and one budget, and are scored on sums. Beyond the study.
24 runs at width 32 under repeats.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study
from experiments.lab.views import courses
from listops import console

TASKS, SHARES = ("sum", "max,med,sum"), (0.0, 0.05, 0.2, 0.5)


def main() -> int:
    given = study.parser(__doc__, varied=["flat_share", "repeats", "held_triples"]).parse_args()
    this = study.Study("short_equations", given, protocol="repeats", widths=[32], layers=[2])
    shape = this.one_shape()
    curves = this.run(
        {(x, task): this.grid(ops=task, flat_share=x, **shape) for x in SHARES for task in TASKS}
    )
    by_share = {share: [curves[share, task] for task in TASKS] for share in SHARES}
    return this.finish(*courses.short_equations(by_share))


if __name__ == "__main__":
    console.run(main)
