"""What `sweep --search` saves against the default grid, and whether it finds the same transitions.

python -m tests.benchmark.search --out runs/grid

It trains whatever of the whole grid neither that folder nor the committed records hold. Times are
those that --dry-run estimates on this machine, since the records come from several machines.
"""

from pathlib import Path

from experiments import lab
from experiments.lab.sweeps.search import searched
from listops import console


def main():
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--tasks", nargs="+", default=["max", "med", "max,med,sum", "sum"])
    parser.add_argument("--workers", type=lab.flags.positive)
    given = parser.parse_args()
    planned = lab.grid(ops=given.tasks)
    committed, rest = lab.Sweep(lab.COMMITTED).survey(planned)
    grid = lab.Runs(committed + lab.Sweep(given.out, given.workers).train(rest))
    known = grid.by("identity")
    search = searched(planned, lambda wanted: [run for s in wanted for run in known[s.identity]])

    hours = {(s.ops, s.width): lab.hours([s]) for s in planned if s.seed == 0}
    rows, spent = [], {"grid": 0.0, "search": 0.0}
    for task in grid.by("ops"):
        for name, runs in ("grid", grid.where(ops=task)), ("search", search.where(ops=task)):
            spent[name] += (minutes := 60 * sum(hours[task, run.settings.width] for run in runs))
            row = {"task": task, "by": name, "transition (95% interval)": runs.transition()}
            rows.append(row | {"runs": len(runs), "minutes": f"{minutes:.1f}"})
    print(lab.as_text(rows))
    print(f"the search takes {spent['search'] / spent['grid']:.0%} of the grid's time")


if __name__ == "__main__":
    console.run(main)
