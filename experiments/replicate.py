"""Train what the replication still lacks: all 15 tasks at the study's setting, for 20,000 steps.

The same command resumes. docs/replication.md has the plan and its rules.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from statistics import fmean

from experiments.lab import records
from experiments.lab.analysis import ALL3, history, results
from experiments.lab.figures.tables import table
from experiments.lab.records import Record
from experiments.lab.studies import plain
from experiments.lab.sweeps import estimate, flags, sweep, workers
from experiments.lab.training.settings import Settings
from kc.measure import TASKS
from listops import console
from minigpt import backend

STEPS, HOURS = 20_000, 45
WIDTHS = [8, 12, 16, 24, 32, 48, 64, 96]
OTHERS = [task for task in TASKS if task not in ("max", "med", ALL3, "sum")]
MIXTURES = [task for task in OTHERS if "sum" in task]
grid = partial(plain.paper, past_stop=True, steps=STEPS)

A = grid(["max", "med"], [8, 12, 16, 24], 5) + grid([ALL3], [12, 16, 24, 32, 48], 5)
A += grid(["sum"], [16, 24, 48, 64], 5) + grid(["sum"], [96], 3)
B = grid([task for task in OTHERS if task not in MIXTURES], [8, 12, 16], 5)
B += grid(MIXTURES, [12, 16, 24, 32], 3)
C = grid(["sum"], [24], 5, curriculum="0:max,med 1000:sum", switch_on_stop=True, evaluate_every=500)
POSSIBLE = C + grid(TASKS, WIDTHS, 5)

Finished = dict[str, Record]  # by the identity of the planned run


@cache
def earlier() -> Finished:
    """Under a constant rate, the first 20,000 steps of a longer run are the planned run."""
    found = {}
    for run in results.runs_under(records.COMMITTED)[0]:
        s = run["settings"]
        if s["protocol"] == "paper" and run["steps"] >= STEPS and not s["curriculum"]:
            found[Settings(**s | {"steps": STEPS, "past_stop": True}).identity] = run
    return found


def score(run: Record) -> float:
    return float(records.best_point(run["history"])["accuracy"])


def widened(runs: list[Settings], done: Finished) -> list[Settings]:
    """One task's runs, and the next width for as long as the widest has ended without learning."""
    width = max(run.width for run in runs)
    widest = [run for run in runs if run.width == width]
    if width == WIDTHS[-1] or any(run.identity not in done for run in widest):
        return runs
    if fmean(score(done[run.identity]) for run in widest) >= history.LEARNED:
        return runs
    wider = WIDTHS[WIDTHS.index(width) + 1]
    return widened(runs + [replace(run, width=wider) for run in widest], done)


def parts(done: Finished, hours: float) -> Iterator[tuple[str, list[Settings]]]:
    """The plan so far, once `hours` are spent. A further seed that is begun is completed."""
    b = [run for task in OTHERS for run in widened([s for s in B if s.ops == task], done)]
    yield from (("A", A), ("C", C), ("B", b))
    first = [run for run in b if run.ops in MIXTURES and run.seed == 0]
    for seed in 3, 4:
        more = [replace(run, seed=seed, data_seed=seed) for run in first]
        if hours < HOURS or any(run.identity in done for run in more):
            yield f"B, seed {seed}", more


def missing(own: Finished) -> dict[str, list[Settings]]:
    """By part, with the longest runs first."""
    done, hours = earlier() | own, sum(run["seconds"] for run in own.values()) / 3600
    return {
        name: sorted((run for run in runs if run.identity not in done), key=lambda s: -s.width)
        for name, runs in parts(done, hours)
    }


def next_part(found: sweep.Outcome) -> list[Settings]:
    """Each part is planned from the results before it. A failed run holds up no other."""
    for runs in missing(found.records).values():
        if left := [run for run in runs if run.identity not in found.failures]:
            return left
    return []


def to_keep(own: Finished) -> list[str]:
    """The folders of each task's narrowest model that has learned."""
    kept: dict[tuple[str, str | None], str] = {}
    for run in sorted(POSSIBLE, key=lambda s: s.width):
        if run.identity in own and score(own[run.identity]) >= history.LEARNED:
            kept.setdefault((run.ops, run.curriculum), sweep.name_of(run))
    return list(kept.values())


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--device", choices=backend.DEVICES, default="cpu")
    parser.add_argument("--dry-run", action="store_true", help="print the cost on a CPU, and stop")
    flags.add_workers(parser)
    given = parser.parse_args()
    found = sweep.survey(POSSIBLE, given.out)[0]
    if given.dry_run:
        left = missing(found.records).items()
        rows = [[name, len(runs), f"{estimate.seconds(runs) / 3600:.1f}"] for name, runs in left]
        print(table(["part", "to train", "hours of work"], rows))
    else:
        device = given.device if given.scheduler else backend.choose(given.device)
        count = workers.count_for(given.workers, device)
        while runs := next_part(found):
            runs = [replace(run, device=device) for run in runs]
            ended = sweep.sweep(runs, given.out, count, given.scheduler)
            found.records |= ended.records
            found.failures |= ended.failures
    print("Weights to keep:", *to_keep(found.records) or ["none yet"])
    found.list_failures(POSSIBLE)
    return 1 if found.failures else 0


if __name__ == "__main__":
    console.run(main)
