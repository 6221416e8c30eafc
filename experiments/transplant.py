"""Which part of a max,med model helps to learn sum?

If numbers are what helps, the embeddings suffice and a wrong order hurts. If finding the operands
is what helps, attention suffices. Beyond the study. 30 runs at width 24 under laptop.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study, transplants
from experiments.lab.views import courses
from listops import console


def main() -> int:
    given = study.parser(__doc__, varied=["number_line", "table_seed"]).parse_args()
    this = study.Study("transplant", given, widths=[24], layers=[2])
    parents, arms = transplants.runs(this.grid(ops="sum", **this.one_shape()), this.out)
    curves = this.run(arms | parents)
    return this.finish(
        *courses.transplant({arm: curves[arm] for arm in arms}, {p: curves[p] for p in parents})
    )


if __name__ == "__main__":
    console.run(main)
