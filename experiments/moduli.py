"""Launches the question in lab/studies/moduli.py."""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import studies
from listops import console


def main() -> int:
    return studies.launch("moduli")


if __name__ == "__main__":
    console.run(main)
