"""How much does a task's transition depend on the way that its models are trained and scored?"""

from statistics import fmean

from experiments import lab
from experiments.lab import ALL3, TASKS
from experiments.lab.claims import IMPLIED

FULL = dict(ops=list(IMPLIED), protocol=["laptop", "repeats"])
# Laptop's recorded runs of width 128 had a rate too high for any task to be learned.
RECORDED = lab.replication(TASKS) + lab.recorded(ops=TASKS, width=range(4, 65))
RECORDED += lab.recorded(ops=list(IMPLIED), protocol="repeats", width=range(4, 65))


def show(runs: lab.Runs, page: lab.Page) -> None:
    paper = runs.where(protocol="paper")
    ways = {
        "our rules": paper,
        "the study's stop rule": paper.as_printed(test_set=False),
        "its test set": paper.as_printed(stop_rule=False),
        "both": paper.as_printed(),
        **{name: own for name, own in runs.by("protocol").items() if name != "paper"},
    }
    theirs = {t: " to ".join(f"{round(n, -2):,.0f}" for n in x) for t, x in IMPLIED.items()}
    cells = {task: (task, task) for task in IMPLIED} | {"all3, on its sums": (ALL3, "sum")}
    page.table(
        {"": name}
        | {way: own.where(ops=task).on(on).transition() or None for way, own in ways.items() if own}
        | {"the study implies": theirs.get(name)}
        for name, (task, on) in (cells | {task: (task, task) for task in TASKS}).items()
        if runs.where(ops=task)
    )

    if kept := runs.where(lambda run: run.of_model.get("step") == run.point.get("step", -1)):
        gaps = [run.scores(run.of_model)["accuracy"] - run.accuracy for run in kept]
        page.text(
            f"At the best weights of {len(kept)} runs, the test set differs from the score by "
            f"{fmean(gaps):+.3f} on average, and by {max(gaps, key=abs):+.3f} at most."
        )


if __name__ == "__main__":
    lab.main(__doc__, FULL, RECORDED, show)
