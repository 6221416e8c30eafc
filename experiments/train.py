"""Train one model. The same command resumes a run that was killed.

python experiments/train.py --ops max,med,sum --width 24 --out runs/all3
python experiments/train.py --extend runs/all3 --steps 24000 --out runs/all3-longer
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments import lab
from experiments.lab.figures.tables import guessing, score_table
from experiments.lab.interface.starting import picture_in
from experiments.lab.sweeps import flags
from listops import console


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="RUN", help="the run's folder")
    parser.add_argument(
        "--extend", type=Path, metavar="RUN", help="take this finished run on to --steps"
    )
    flags.add_format(parser, "the learning curves in the folder")
    flags.add_settings(parser)
    given = parser.parse_args()
    settings, format = flags.given_settings(given), given.figure_format
    if "ops" not in settings and given.extend is None:
        parser.error("--ops is required")
    record = lab.train(out=given.out, extend=given.extend, format=format, **settings).record

    print(
        f"{record['parameters']:,} parameters; {record['steps']:,} steps, {record['tokens']:,} "
        f"tokens, {record['seconds']:.0f} s on the {record['device']}; end: {record['stopped']}"
    )
    scores = dict(record["by_task"])
    if held_out := record["file_held_out"]:
        print(f"{held_out['count']:,} rows of the file are held out: scored, not trained on")
        scores["the file's held-out rows"] = held_out
    print(score_table("test set", scores), *guessing(scores), sep="\n")
    if outside := record.get("outside_training"):
        causes = "; ".join(f"{count:,}: {cause}" for cause, count in outside.items())
        print(f"{sum(outside.values()):,} test equations are outside the training set ({causes})")
    print(f"validation loss {record['validation_loss']:.4f}; saved in {given.out}")
    if (picture := picture_in(given.out, format)).exists():
        print(f"Figure: {picture}")


if __name__ == "__main__":
    console.run(main)
