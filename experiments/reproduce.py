"""Train every run behind the report, after printing what that will cost.

The same command resumes. Then: python experiments/report.py --results DIR --out DIR/report
"""

import sys
from dataclasses import replace
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from experiments.lab import accounts, estimate, plan, study, sweep
from experiments.lab.settings import Settings
from experiments.lab.tables import table
from listops import console
from minigpt import backend


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    names = list(plan.parts(Path()))
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="PART", help=", ".join(names)
    )
    parser.add_argument("--device", choices=backend.DEVICES, default="cpu")
    parser.add_argument("--dry-run", action="store_true", help="print the cost, and stop")
    study.add_workers(parser)
    given = parser.parse_args()
    device = given.device if given.scheduler and not given.dry_run else backend.choose(given.device)

    planned: dict[str, Settings] = {}
    rows, total = [], 0.0
    for name, part in plan.parts(given.out).items():
        if name in given.only:
            new = {s.identity: replace(s, device=device) for s in part if s.identity not in planned}
            planned |= new
            _, to_do = sweep.survey(new.values(), given.out)
            # A cluster's GPUs cannot be timed from here.
            timed = [replace(s, device="cpu") for s in to_do] if given.scheduler else to_do
            total += (hours := estimate.seconds(timed) / 3600)
            rows.append([name, len(new), len(to_do), f"{hours:.1f}"])
    count = study.worker_count(given.workers, device)
    print(table(["part", "runs", "to train", "hours of work"], rows))
    print(f"At this machine's speed: about {total:.1f} hours of work, ", end="")
    print(f"or {total / count:.1f} with {count} at a time.", flush=True)
    if given.dry_run:
        return 0

    outcome = sweep.sweep(planned.values(), given.out, count, given.scheduler)
    for line in accounts.failures(list(planned.values()), outcome):
        print(line, file=sys.stderr)
    print(f"{len(outcome.records):,} of {len(planned):,} runs are finished, in {given.out}")
    return 1 if outcome.failures else 0


if __name__ == "__main__":
    console.run(main)
