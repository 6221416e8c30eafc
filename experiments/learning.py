"""Draw a run's learning curves, also while it still trains.

python experiments/learning.py --run runs/all3 --format pdf
"""

from pathlib import Path

from experiments import lab
from listops import console

FLAGS = {
    "--run": dict(required=True, type=Path, help="a run's folder"),
    "--out": dict(type=Path, metavar="DIR", help="default: the run's folder"),
}


def main() -> None:
    given = lab.flags.parse(__doc__, FLAGS, lab.flags.FORMAT)
    path = given.get("out", given["run"]) / f"learning.{given['format']}"
    lab.plots.save(lab.load(given["run"]).plot(), path)
    print(f"Figure: {path}")


if __name__ == "__main__":
    console.run(main)
