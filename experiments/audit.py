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


def describe(found: dict[str, Any]) -> None:
    checked = f"{found['checked']:,} expressions of up to {found['leaves']} leaves"
    if not found["failed"]:
        print(f"right on all {checked}")
        return
    print(f"wrong on {found['failed']:,} of the {checked}. The smallest:\n")
    for each in found["failures"][:SHOWN]:
        print(asking.Attempt(each["right"], each["written"]))
    layouts = found["layouts"].items()
    rows = ({"layout": n} | x | {"share": f"{x['failed'] / x['checked']:.3%}"} for n, x in layouts)
    print("\n" + lab.as_text(rows))


def table(runs: lab.Runs, leaves: int) -> int:
    """A row for each task, with its models from the narrowest to the widest."""
    if not (models := runs.where(lambda run: run.learned and run.weights.exists())):
        raise BadInput("no run there has both learned and kept its weights")
    rows, failed = [], 0
    for task, own in models.by("ops").items():
        own.sort(key=lambda run: run.settings.width)
        audits = [probes.audit(run, leaves) for run in own]
        failed += sum(x["failed"] for x in audits)
        rows.append({"task": task, "widths": " ".join(str(run.settings.width) for run in own)})
        rows[-1]["right up to"] = " ".join(str(x["right_up_to"]) for x in audits)
        rows[-1]["% failed"] = " ".join(f"{100 * x['failed'] / x['checked']:.2g}" for x in audits)
    print(lab.as_text(rows))
    return int(failed > 0)


def main() -> int:
    given = lab.flags.parse(__doc__, FLAGS)
    if given.keys() == {"results", "leaves"}:
        return table(lab.find(given["results"]), given["leaves"])
    if "run" not in given or "results" in given:
        raise BadInput("give --run, with or without --out, or else --results (see --help)")
    run = lab.load(given["run"])
    describe(found := probes.audit(run, given["leaves"]))
    if "out" in given:
        lab.write_json(given["out"] / "audit.json", {"format": 1, "run": run.name} | found)
    return int(found["failed"] > 0)


if __name__ == "__main__":
    console.run(main)
