"""What `sweep --search` saves against the default grid, and whether it finds the same transitions.

python -m tests.benchmark.search --out runs/grid

It trains whatever of the whole grid neither that folder nor the committed records hold. Times are
those that --dry-run estimates on this machine, since the records come from several machines.
"""

from pathlib import Path

from experiments.lab import records
from experiments.lab.analysis import groups
from experiments.lab.figures.tables import table
from experiments.lab.sweeps import estimate, flags, grid, sweep, workers
from experiments.lab.sweeps.search import search
from listops import console


def main():
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--tasks", nargs="+", default=["max", "med", "max,med,sum", "sum"])
    parser.add_argument("--workers", type=flags.positive, default=workers.cores())
    given = parser.parse_args()
    planned = grid.runs({}, {"ops": given.tasks})
    committed, rest = sweep.survey(planned, records.COMMITTED)
    known = committed.records | sweep.sweep(rest, given.out, given.workers).records

    def obtain(wanted):
        return sweep.Outcome({s.identity: known[s.identity] for s in wanted})

    seconds = {(s.ops, s.width): estimate.seconds([s]) for s in planned if s.seed == 0}
    asked, _ = search(planned, obtain)
    rows, spent = [], {"grid": 0.0, "search": 0.0}
    for task in dict.fromkeys(s.ops for s in planned):
        for name, runs in ("grid", planned), ("search", asked):
            own = [s for s in runs if s.ops == task]
            (curve,) = groups.curves(obtain(own).records.values()).values()
            spent[name] += (minutes := sum(seconds[task, s.width] for s in own) / 60)
            rows.append([task, name, str(curve.transition), len(own), f"{minutes:.1f}"])
    print(table(["", "", "transition (95% interval)", "runs", "minutes"], rows))
    print(f"the search takes {spent['search'] / spent['grid']:.0%} of the grid's time")


if __name__ == "__main__":
    console.run(main)
