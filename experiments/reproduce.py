"""Train every run behind the report, after printing what that will cost.

The same command resumes. It lists the folder's runs in DIR/runs.csv. Then:
python experiments/report.py --results DIR --out DIR/report
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from dataclasses import replace

from experiments.lab import studies
from experiments.lab.figures.tables import table
from experiments.lab.interface.starting import watching
from experiments.lab.studies import plain
from experiments.lab.sweeps import estimate, flags, listing, sweep, workers
from experiments.lab.training.settings import Settings
from listops import console
from minigpt import backend


def parts() -> dict[str, dict[str, Settings]]:
    """The plain runs and every question's own, by part and by identity."""
    found: dict[str, dict[str, Settings]] = {}
    for each in plain.PARTS, *(studies.load(name).recorded for name in studies.NAMES):
        for name, runs in each.items():
            found.setdefault(name, {}).update((run.identity, run) for run in runs)
    return found


def write_list(out: Path, path: Path) -> sweep.Outcome:
    """Of the whole plan, the runs that are finished in the folder."""
    planned = {identity: run for part in parts().values() for identity, run in part.items()}
    outcome, _ = sweep.survey(planned.values(), out)
    finished = sorted((planned[identity] for identity in outcome.records), key=sweep.name_of)
    listing.write(path, finished, outcome)
    return outcome


def main() -> int:
    plan = parts()
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--only", nargs="+", choices=plan, default=plan, metavar="PART", help="%(choices)s"
    )
    parser.add_argument("--device", choices=backend.DEVICES, default="cpu")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="print the cost, and stop")
    mode.add_argument("--list", action="store_true", help="only write DIR/runs.csv")
    flags.add_workers(parser)
    flags.add_format(parser, "each run's learning curves")
    given = parser.parse_args()
    if given.list:
        found = write_list(given.out, given.out / "runs.csv")
        found.list_failures({run: 0 for part in plan.values() for run in part.values()})
        return 1 if found.failures else 0
    device = given.device if given.scheduler and not given.dry_run else backend.choose(given.device)

    planned: dict[str, Settings] = {}
    rows, total = [], 0.0
    for name in (name for name in plan if name in given.only):
        new = {
            key: replace(s, device=device) for key, s in plan[name].items() if key not in planned
        }
        planned |= new
        found, to_do = sweep.survey(new.values(), given.out)
        found.list_failures(new.values() if given.dry_run else ())
        # A cluster's GPUs cannot be timed from here.
        timed = [replace(s, device="cpu") for s in to_do] if given.scheduler else to_do
        total += (hours := estimate.seconds(timed) / 3600)
        rows.append([name, len(new), len(to_do), f"{hours:.1f}"])
    count = workers.count_for(given.workers, device)
    print(table(["part", "runs", "to train", "hours of work"], rows))
    print(f"At this machine's speed: about {total:.1f} hours of work, ", end="")
    print(f"or {total / count:.1f} with {count} at a time, if no run stops early.", flush=True)
    if given.dry_run:
        return 0

    watch = watching(given.figure_format)
    outcome = sweep.sweep(planned.values(), given.out, count, given.scheduler, watch)
    write_list(given.out, given.out / "runs.csv")
    outcome.list_failures(planned.values())
    print(f"{len(outcome.records):,} of {len(planned):,} runs are finished, in {given.out}")
    return 1 if outcome.failures else 0


if __name__ == "__main__":
    console.run(main)
