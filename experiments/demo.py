"""Does a small model learn sum more easily with max and median than alone?

Trains three models of width 24, with 4 heads, under the laptop protocol. The same command
resumes them.
"""

import shlex
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments.lab import records
from experiments.lab.figures import plots, progress
from experiments.lab.figures.tables import comparison, table
from experiments.lab.interface.starting import picture_in, watching
from experiments.lab.sweeps import flags, runs, storing, sweep, workers
from experiments.lab.sweeps.watching import Watch
from experiments.lab.training import data, score
from experiments.lab.training.settings import Settings
from listops import console

# Chosen on the validation set. With one head, all3 learns more slowly.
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


def train(settings: dict[Path, Settings], watch: Watch) -> None:
    """Side by side, with a bar for each."""
    # A foreign folder is refused before anything trains.
    found = {folder: runs.start(each, folder) for folder, each in settings.items()}
    with ExitStack() as bars:
        jobs = []
        for folder, start in found.items():
            if isinstance(start, dict):
                runs.reused(settings[folder], folder, start)
            else:
                bars.enter_context(watch.bar(folder, start.settings.steps, start.step))
                jobs.append(sweep.Job([start.settings], [folder], [None]))
        ending = workers.on_this_machine(sweep.work, jobs, workers.cores(), watch.hear)
        for _, outcome in bars.enter_context(closing(ending)):
            if isinstance(outcome, BaseException):
                raise outcome
            if outcome[0][1] is None:
                raise runs.divergence(outcome[0][0])


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR")
    parser.add_argument("--seed", type=int, default=0, help="default 0")
    parser.add_argument("--quick", action="store_true", help="1/1000 of the steps: learns nothing")
    flags.add_format(parser)
    given = parser.parse_args()
    settings = plan(given.seed, 1 / 1000 if given.quick else 1)
    train(
        {given.out / name: each for name, each in settings.items()}, watching(given.figure_format)
    )
    done = {name: records.read_record(given.out / name) for name in settings}

    columns = ["steps", "accuracy", "exact", "baseline"]
    rows = [
        [name, run["settings"]["ops"], *map(run.get, columns), run["by_task"]["sum"]["exact"]]
        for name, run in done.items()
    ]
    print(table(["model", "tested on", *columns, "exact on sums"], rows))
    alone, python = settings["sum"], shlex.quote(sys.executable)
    print(
        f"\nSum alone had {alone.train_equations:,} distinct equations, "
        f"{done['sum']['training_data']['sum']['flat_share']:.0%} flat, and {alone.steps:,} "
        f"steps of {alone.batch}, as many as the transfer model.\n"
        "To try it with repeats allowed, which makes about half of the equations flat:\n"
        f"  {python} -m experiments.train --ops sum --width 32 "
        "--protocol repeats --out runs/sum-repeats"
    )
    for name, each in settings.items():
        model, *_ = storing.load_model(given.out / name)
        test = data.held_out_for(each, each.ops, "test")
        print(f"\n{name}, on the first expression of its test set:")
        print(comparison(score.attempts(model, test[:1])[0]))

    figure = progress.learning_curves({TITLES[name]: [run] for name, run in done.items()})
    figure.suptitle(f"Width 24, 2 layers, {HEADS} heads, distinct equations, seed {given.seed}")
    plots.save(figure, picture := picture_in(given.out, given.figure_format))
    print(f"\nThe learning curves are in {picture}")
    print("Next, to see which of the study's claims hold, from the committed runs:")
    print(f"  {python} -m experiments.report --out runs/report")


if __name__ == "__main__":
    console.run(main)
