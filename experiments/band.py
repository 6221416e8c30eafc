"""Do tasks whose models put neighbouring digits close together have earlier transitions?

The centred band is read at one width for all tasks. Claim C6; the study's figure 4.
It uses the 360 runs of mixtures.py.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import study
from experiments.lab.views import laws
from kc.measure import TASKS
from listops import console


def main() -> int:
    parser = study.parser(__doc__)
    parser.add_argument("--at-width", type=int, metavar="W", help="default: the widest")
    this = study.Study("band", parser.parse_args())
    widths = this.base["widths"]
    width = max(widths) if this.given.at_width is None else this.given.at_width
    if width not in widths:
        parser.error(f"--at-width {width} is not among the widths")
    curves = this.run({task: this.grid(ops=task) for task in TASKS})
    return this.finish(*laws.band(curves, width))


if __name__ == "__main__":
    console.run(main)
