"""Train every script's recorded runs, after printing what that will cost.

The same command resumes. It lists the folder's runs in DIR/runs.csv. Then:
python experiments/report.py --results DIR --out DIR/report
"""

import pkgutil
from dataclasses import replace
from importlib import import_module

import experiments
from experiments import lab
from experiments.lab import flags
from listops import console
from minigpt import backend

MODES = {
    "--dry-run": flags.switch("print the cost, and stop"),
    "--list": flags.switch("only write DIR/runs.csv"),
    **flags.WHERE,
}


def main() -> int:
    names = (module.name for module in pkgutil.iter_modules(experiments.__path__))
    scripts = {name: import_module(f"experiments.{name}") for name in names}
    plan = {name: x.RECORDED for name, x in scripts.items() if hasattr(x, "RECORDED")}
    only = dict(nargs="+", choices=plan, default=plan, metavar="SCRIPT", help="%(choices)s")
    given = flags.parse(__doc__, flags.OUT, {"--only": only}, MODES, flags.WORKERS, flags.FORMAT)
    out, where = given["out"], flags.where(given)
    sweep = lab.Sweep(out, given.get("workers"), given.get("scheduler"), given["format"])
    if "list" not in given:
        here = dict(where)  # a cluster cannot be timed
        here["device"] = "cpu" if sweep.scheduler else backend.choose(where["device"])
        planned, rows = dict[str, lab.Settings](), []
        for name in given["only"]:
            new = {s.identity: s for s in plan[name] if s.identity not in planned}
            planned |= new
            left = [replace(s, **here) for s in sweep.survey(new.values())[1]]
            rows.append({"script": name, "runs to train": len(left), "hours": lab.hours(left)})
        print(lab.as_text(rows))
        print(f"In all, about {sum(row['hours'] for row in rows):.1f} hours of work.", flush=True)
        if "dry_run" in given:
            sweep.list_failures()
            return 0
        where = where if sweep.scheduler else here
        runs = sweep.train(replace(s, **where) for s in planned.values())
        print(f"{len(runs):,} of {len(planned):,} runs are finished, in {out}")
    status = sweep.list_failures()
    lab.write_csv(out / "runs.csv", lab.find(out))
    return status


if __name__ == "__main__":
    console.run(main)
