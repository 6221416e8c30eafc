"""Train one model. The same command resumes a run that was killed.

python experiments/train.py --ops max,med,sum --width 24 --out runs/all3
python experiments/train.py --examples add.txt --width 24 --out runs/add
python experiments/train.py --extend runs/all3 --steps 24000 --out runs/all3-longer
"""

from experiments import lab
from experiments.lab import flags
from listops import console

EXTEND = {"--extend": dict(metavar="RUN", help="take this finished run on to --steps")}


def main() -> None:
    given = flags.parse(__doc__, flags.OUT, EXTEND, flags.FORMAT, flags.of_settings())
    record = lab.train(**given).record
    print(
        f"{record['parameters']:,} parameters; {record['steps']:,} steps, {record['tokens']:,} "
        f"tokens, {record['seconds']:.0f} s on the {record['device']}; end: {record['stopped']}"
    )
    scores = dict(record["by_task"])
    if held_out := record["file_held_out"]:
        print(f"{held_out['count']:,} rows of the file are held out: scored, not trained on")
        scores["the file's held-out rows"] = held_out
    if (best := record.get("at_best_point")) and best["step"] < record["steps"]:
        scores[f"the best weights, of step {best['step']:,}"] = best
    print(lab.score_table("test set", scores))
    if outside := record.get("outside_training"):
        causes = "; ".join(f"{count:,}: {cause}" for cause, count in outside.items())
        print(f"{sum(outside.values()):,} test equations are outside the training set ({causes})")
    print(f"validation loss {record['validation_loss']:.4f}; saved in {given['out']}")
    if (picture := given["out"] / f"learning.{given['format']}").exists():
        print(f"Figure: {picture}")


if __name__ == "__main__":
    console.run(main)
