"""Does a small model learn sum more easily with max and median than alone?

Trains three models of width 24 under the protocol laptop. The same command resumes them.
"""

import shlex
import sys
from pathlib import Path

from experiments import lab
from listops import console

TITLES = dict(all3="max, med and sum together", sum="sum alone", transfer="max and med, then sum")
FLAGS = {
    "--out": dict(type=Path, metavar="DIR", help="default runs/demo, or runs/demo-quick"),
    "--seed": dict(type=int, default=0, help="default 0"),
    "--quick": lab.flags.switch("1/1000 of the steps: learns nothing"),
}
QUICK = dict(train_equations=1_000, validation_equations=20, test_equations=20, evaluate_every=8)


def plan(seed: int, quick: bool) -> dict[str, lab.Settings]:
    """The heads and the steps were chosen on the validation set."""
    k = 1 if quick else 1_000  # steps
    shared = dict(width=24, heads=4, seed=seed) | (QUICK if quick else {})
    ramp = f"{4 * k}:max,med {10 * k}:sum"
    runs = lab.grid(ops="all3", steps=32 * k, keep_every=4 * k, **shared)
    runs += lab.grid(ops="sum", steps=16 * k, keep_every=2 * k, curriculum=[None, ramp], **shared)
    return dict(zip(TITLES, runs, strict=True))


def main() -> None:
    given = lab.flags.parse(__doc__, FLAGS, lab.flags.FORMAT)
    out = given.get("out", Path("runs/demo-quick" if "quick" in given else "runs/demo"))
    planned = plan(given["seed"], "quick" in given)
    names = {settings.identity: name for name, settings in planned.items()}
    sweep = lab.Sweep(out, format=given["format"], names=names)
    for stage in sweep.survey, sweep.train:  # so a foreign folder is refused before any training
        stage(planned.values())
        for error in sweep.failures.values():
            raise error
    runs = {name: lab.load(out / name) for name in planned}

    rows = []
    for name, run in runs.items():
        scores = {
            column: run.record[column] for column in ("steps", "accuracy", "exact", "baseline")
        }
        on_sums = run.record["by_task"]["sum"]["exact"]
        rows.append(
            {"model": name, "tested on": run.settings.ops, **scores, "exact on sums": on_sums}
        )
    print(lab.as_text(rows))
    print("\nBelow, + is max, / median and % sum, and > starts a reasoning step.")
    for name, run in runs.items():
        equations = lab.probes.test_set(run, run.settings.ops, 1)
        print(f"\n{name}, on the first expression of its test set:")
        print(*lab.asking.attempts(run, equations))
    figure = lab.plots.learning({TITLES[name]: lab.Runs([run]) for name, run in runs.items()})
    picture, page = out / f"learning.{given['format']}", out / "explore.html"
    lab.plots.save(figure, picture)
    lab.write_explorer(list(runs.values()), page)

    python = shlex.quote(sys.executable)
    print(
        f"\nThe learning curves are in {picture}\n"
        "To teach sum alone, use a wider model, and data with many more short equations:\n"
        f"  {python} -m experiments.train --ops sum --width 32 --protocol repeats --out runs/sum\n"
        "To see which of the study's claims hold, from the committed runs:\n"
        f"  {python} -m experiments.report --out runs/report\n"
        f"To ask these three models, break them and rewind their training, open {page}"
    )


if __name__ == "__main__":
    console.run(main)
