"""Is a model right on every expression up to a size? Exits with 1 if it is not.

python experiments/audit.py --run runs/demo/all3 --leaves 4 --out runs/audit
python experiments/audit.py --results experiments/results/study
"""

from pathlib import Path
from typing import Any

from experiments import lab
from experiments.lab import asking, probes
from listops import console
from listops.errors import BadInput

FLAGS = {
    "--run": dict(help="a run's folder, or a model file"),
    "--out": dict(type=Path, metavar="DIR", help="for that run's audit.json"),
    "--results": dict(metavar="DIR", help="a table of the models there that have learned"),
    "--leaves": dict(type=int, default=4, help="digits in an expression, at most (default 4)"),
}
SHOWN = 10


def failed_share(counts: dict[str, Any]) -> float:
    return float(counts["failed"] / counts["checked"])


def describe(found: dict[str, Any]) -> None:
    checked = f"{found['checked']:,} expressions of up to {found['leaves']} leaves"
    if not found["failed"]:
        print(f"right on all {checked}")
        return
    print(f"wrong on {found['failed']:,} of the {checked}. The smallest:\n")
    for each in found["failures"][:SHOWN]:
        print(asking.Attempt(each["right"], each["written"]))
    rows = []
    for layout, counts in found["layouts"].items():
        rows.append({"layout": layout, **counts, "share": f"{failed_share(counts):.3%}"})
    print("\n" + lab.as_text(rows))


def table(runs: lab.Runs, leaves: int) -> int:
    """A row for each task, with its models from the narrowest to the widest."""
    models = runs.where(lambda run: run.learned and run.weights.exists())
    if not models:
        raise BadInput("no run there has both learned and kept its weights")
    rows, failed = [], 0
    for task, of_task in models.by("ops").items():
        of_task.sort(key=lambda run: run.settings.width)
        audits = [probes.audit(run, leaves) for run in of_task]
        failed += sum(audit["failed"] for audit in audits)
        row = {
            "task": task,
            "widths": " ".join(str(run.settings.width) for run in of_task),
            "right up to": " ".join(str(audit["right_up_to"]) for audit in audits),
            "% failed": " ".join(f"{100 * failed_share(audit):.2g}" for audit in audits),
        }
        rows.append(row)
    print(lab.as_text(rows))
    return int(failed > 0)


def main() -> int:
    given = lab.flags.parse(__doc__, FLAGS)
    if given.keys() == {"results", "leaves"}:
        return table(lab.find(given["results"]), given["leaves"])
    if "run" not in given or "results" in given:
        raise BadInput("give --run, with or without --out, or else --results (see --help)")
    run = lab.load(given["run"])
    found = probes.audit(run, given["leaves"])
    describe(found)
    if "out" in given:
        lab.write_json(given["out"] / "audit.json", {"format": 1, "run": run.name} | found)
    return int(found["failed"] > 0)


if __name__ == "__main__":
    console.run(main)
