"""Launches any question of lab/studies/ by its name, also one that has no script of its own.

python experiments/question.py checks --recorded --out experiments/results/study
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import studies
from listops import console


def main() -> int:
    parser = console.Parser(description=__doc__, epilog="NAME --help lists the question's flags.")
    parser.add_argument("name", choices=studies.NAMES, metavar="NAME", help="%(choices)s")
    return studies.launch(parser.parse_args(sys.argv[1:2]).name, sys.argv[2:])


if __name__ == "__main__":
    console.run(main)
