"""Train one model. The same command resumes a run that was killed.

python experiments/train.py --ops max,med,sum --width 24 --out runs/all3
python experiments/train.py --examples add.txt --width 24 --out runs/add
python experiments/train.py --extend runs/all3 --steps 24000 --out runs/all3-longer
"""

from pathlib import Path

from experiments import lab
from experiments.lab import flags
from listops import console

EXTEND = {"--extend": dict(metavar="RUN", help="take this finished run on to --steps")}
MOST_NEEDED = (
    *("--out", "--ops", "--examples", "--width", "--layers", "--heads"),
    *("--steps", "--learning-rate", "--batch", "--seed", "--protocol", "--device"),
)


def main() -> None:
    groups = flags.OUT, EXTEND, flags.FORMAT, flags.of_settings()
    given = flags.parse(__doc__, *groups, first=MOST_NEEDED)
    run = lab.train(**given)
    record = run.record
    print(
        f"{record['parameters']:,} parameters; {record['steps']:,} steps, {record['tokens']:,} "
        f"tokens, {record['seconds']:.0f} s on the {record['device']}; end: {record['stopped']}"
    )
    scores = dict(record["by_task"])
    held_out, best = record["file_held_out"], record["at_best_point"]
    if held_out:
        print(f"{held_out['count']:,} rows of the file are held out: scored, not trained on")
        scores["the file's held-out rows"] = held_out
    if "accuracy_file" in record:
        on_file = {
            name: record[f"{name}_file"] for name in ("accuracy", "exact", "baseline", "count")
        }
        scores[Path(run.settings.test_file or "").name] = on_file
    if best and best["step"] < record["steps"]:
        scores[f"the best weights, of step {best['step']:,}"] = best
    print(lab.score_table("test set", scores))
    outside = record["outside_training"]
    if outside:
        causes = "; ".join(f"{count:,}: {cause}" for cause, count in outside.items())
        print(f"{sum(outside.values()):,} test equations are outside the training set ({causes})")
    if "train_accuracy" in record:
        print(f"training accuracy {record['train_accuracy']:.3f}")
    print(f"validation loss {record[run.settings.trained_loss]:.4f}; saved in {given['out']}")
    picture = given["out"] / f"learning.{given['format']}"
    if picture.exists():
        print(f"Figure: {picture}")


if __name__ == "__main__":
    console.run(main)
