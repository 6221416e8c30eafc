"""Does a small model learn sum more easily with max and median than alone?

Trains three models of width 24, with 4 heads, under the laptop protocol. The same command
resumes them.
"""

import shlex
import sys
from pathlib import Path
from typing import Any

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments.lab import records
from experiments.lab.figures import plots
from experiments.lab.figures.tables import comparison, table
from experiments.lab.records import Record
from experiments.lab.sweeps import flags, runs, storing, workers
from experiments.lab.training import data, score
from experiments.lab.training.settings import Settings
from listops import console

# Chosen on the validation set. With one head, a seed can stall near 0.90: see docs/protocols.md.
HEADS, ALL3_STEPS, SUM_STEPS = 4, 32_000, 16_000
TITLES = {
    "all3": "max, med and sum together",
    "sum": "sum alone",
    "transfer": "max and med, then sum",
}


def plan(seed: int, scale: float) -> dict[str, Settings]:
    def steps(count: int) -> int:
        return max(1, round(count * scale))

    shared: dict[str, Any] = {"width": 24, "heads": HEADS, "seed": seed, "evaluate_every": 1_000}
    if scale < 1:
        shared |= {
            "train_equations": 1_000,
            "validation_equations": 20,
            "test_equations": 20,
            "evaluate_every": 8,
        }
    ramp = f"{steps(4_000)}:max,med {steps(10_000)}:sum"
    return {
        "all3": flags.resolve(**shared, ops="all3", steps=steps(ALL3_STEPS)),
        "sum": flags.resolve(**shared, ops="sum", steps=steps(SUM_STEPS)),
        "transfer": flags.resolve(**shared, ops="sum", steps=steps(SUM_STEPS), curriculum=ramp),
    }


def train(job: tuple[Settings, Path, int]) -> Record:
    return runs.run(*job)


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR")
    parser.add_argument("--seed", type=int, default=0, help="default 0")
    parser.add_argument("--quick", action="store_true", help="1/1000 of the steps: learns nothing")
    given = parser.parse_args()
    settings = plan(given.seed, 1 / 1000 if given.quick else 1)
    jobs = [(each, given.out / name, line) for line, (name, each) in enumerate(settings.items())]
    for each, folder, _ in jobs:
        storing.find(folder, each)  # refuses a foreign folder before anything trains
    for _, outcome in workers.on_this_machine(train, jobs, workers.cores()):
        if isinstance(outcome, BaseException):
            raise outcome
    done = {name: records.read_record(given.out / name) for name in settings}

    columns = ["steps", "accuracy", "exact", "baseline"]
    rows = [
        [name, run["settings"]["ops"], *map(run.get, columns), run["by_task"]["sum"]["exact"]]
        for name, run in done.items()
    ]
    print(table(["model", "tested on", *columns, "exact on sums"], rows))
    alone = settings["sum"]
    print(
        f"\nSum alone had {alone.train_equations:,} distinct equations, "
        f"{done['sum']['training_data']['sum']['flat_share']:.0%} flat, and {alone.steps:,} "
        f"steps of {alone.batch}, as many as the transfer model.\n"
        "To try it with repeats allowed, which makes about half of the equations flat:\n"
        f"  {shlex.quote(sys.executable)} -m experiments.train --ops sum --width 32 "
        "--protocol repeats --out runs/sum-repeats"
    )
    for name, each in settings.items():
        model, *_ = storing.load_model(given.out / name)
        test = data.held_out_for(each, each.ops, "test")
        print(f"\n{name}, on the first expression of its test set:")
        print(comparison(score.attempts(model, test[:1])[0]))

    figure = plots.learning_curves({TITLES[name]: [run] for name, run in done.items()})
    figure.suptitle(f"Width 24, 2 layers, {HEADS} heads, distinct equations, seed {given.seed}")
    plots.save(figure, given.out / "learning.png")
    print(f"\nThe learning curves are in {given.out / 'learning.png'}")
    print("Next: `make report` shows which of the study's claims hold, from the committed runs.")


if __name__ == "__main__":
    console.run(main)
