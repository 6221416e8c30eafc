"""Draw a run's learning curves, also while it still trains.

python experiments/learning.py --run runs/all3 --format pdf
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments import lab
from experiments.lab.figures import plots
from experiments.lab.interface.starting import picture_in
from experiments.lab.sweeps import flags
from listops import console


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--run", required=True, type=Path, help="a run's folder")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: the run's folder")
    flags.add_format(parser, "the figure")
    given = parser.parse_args()
    path = picture_in(given.out or given.run, given.figure_format)
    plots.save(lab.load(given.run).plot(), path)
    print(f"Figure: {path}")


if __name__ == "__main__":
    console.run(main)
