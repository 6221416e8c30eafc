"""What every script of many runs does alike: its flags, its grid, its sweep, and its output."""

import argparse
import sys
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from matplotlib.figure import Figure

from experiments.lab import accounts, estimate, flags, plots, records, runs, sweep, workers
from experiments.lab.curves import Curve
from experiments.lab.settings import Settings, under
from experiments.lab.state import require_room, training_bytes
from listops import console
from minigpt import backend

WIDTHS = (4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
GRIDS: dict[str, dict[str, Any]] = {
    "laptop": {"widths": WIDTHS[:8], "layers": [2], "seeds": 3},
    "repeats": {"widths": WIDTHS[:8], "layers": [2], "seeds": 3},
    "paper": {"widths": WIDTHS, "layers": range(1, 7), "seeds": 5},
    "paper-long": {
        "widths": [w for w in WIDTHS if w not in (12, 24)],
        "layers": range(2, 7),
        "seeds": 5,
    },
}
QUICK: dict[str, Any] = {"widths": [4, 6, 8], "layers": [1], "seeds": 2, "steps": 8, "batch": 4}
QUICK |= {
    "train_equations": 60,
    "validation_equations": 4,
    "test_equations": 8,
    "evaluate_every": 4,
}
GRID_SETS = ("ops", "width", "layers", "seed", "data_seed", "data", "init_from", "init_only")
MOST_RUNS = 100_000
AT_THE_END = 1_000_000  # as evaluate_every, where long equations make scoring slow
Key = TypeVar("Key")


def parser(description: str | None, varied: Collection[str] = ()) -> console.Parser:
    """`varied` names the settings that the script sets itself. They get no flag."""
    made = console.Parser(description=description)
    made.add_argument("--out", required=True, type=Path, metavar="DIR", help="scripts may share it")
    unset = argparse.SUPPRESS
    made.add_argument("--widths", type=flags.numbers, default=unset, metavar="4,8")
    made.add_argument("--layers", type=flags.numbers, default=unset, metavar="1,2")
    made.add_argument("--seeds", type=flags.positive, default=unset, metavar="COUNT")
    add_workers(made)
    mode = made.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="count the runs and estimate the time")
    mode.add_argument("--redraw", action="store_true", help="only use the records that are there")
    made.add_argument("--quick", action="store_true", help="takes seconds, and learns nothing")
    flags.add_settings(made, without=[*GRID_SETS, *varied])
    return made


def add_workers(made: console.Parser) -> None:
    where = made.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=flags.positive, metavar="N", help="default: all cores, or one GPU"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")


def worker_count(asked: int | None, device: str | None) -> int:
    return asked or (1 if device == "gpu" else workers.cores())


class Study:
    """Settings come from the protocol, the script, --quick and the flags, in that order."""

    def __init__(self, name: str, given: argparse.Namespace, **defaults: Any) -> None:
        self.name, self.given, self.out = name, given, Path(given.out)
        chosen = flags.given_settings(given)
        chosen |= {key: value for key, value in vars(given).items() if key in ("widths", "seeds")}
        self.base = defaults | (QUICK if given.quick else {}) | chosen
        self.base = GRIDS[self.base.get("protocol", "laptop")] | self.base
        if given.redraw:
            self.base["device"] = "cpu"
        elif given.dry_run or not given.scheduler:  # a cluster's workers choose for themselves
            self.base["device"] = backend.choose(self.base.get("device", "cpu"))
        if given.scheduler and "keep_every" in self.base:
            raise ValueError("--keep-every cannot be used with --scheduler: workers save nothing")
        self.planned: list[Settings] = []
        self.outcome = sweep.Outcome()

    def grid(self, **own: Any) -> list[Settings]:
        """A run for each width, number of layers and seed, with the script's settings on top."""
        shared = self.base | own
        widths, layers, seeds = (shared.pop(key) for key in ("widths", "layers", "seeds"))
        if len(widths) * len(layers) * seeds > MOST_RUNS:
            raise ValueError(f"a grid is limited to {MOST_RUNS:,} runs")
        return [
            under(**shared, width=width, layers=count, seed=seed)
            for seed, width, count in product(range(seeds), widths, layers)
        ]

    def by_shape(self, **own: Any) -> dict[str, list[Settings]]:
        """The grid, parted into the seeds of each shape: "width 24, 2 layers"."""
        groups: dict[str, list[Settings]] = {}
        for s in self.grid(**own):
            name = f"width {s.width}, {s.layers} layer{'s' * (s.layers > 1)}"
            groups.setdefault(name, []).append(s)
        return groups

    def one_shape(self) -> dict[str, Any]:
        """For a script whose figure has no axis for size. --quick takes its largest model."""
        shape = {key: self.base[key] for key in ("widths", "layers")}
        for key, values in shape.items():
            if len(values) > 1 and key in self.given:
                raise ValueError(f"this script takes one number for --{key}")
        return {key: [max(values)] for key, values in shape.items()}

    def run(self, groups: Mapping[Key, Sequence[Settings]]) -> dict[Key, Curve]:
        """Trains what is missing. With --dry-run the script ends here."""
        # Seed by seed, so that a sweep cut short has whole curves.
        distinct = {s.identity: s for group in groups.values() for s in group}
        self.planned = sorted(distinct.values(), key=lambda s: s.seed)
        if not (self.given.redraw or self.given.scheduler):
            require_room(max(self.planned, key=training_bytes))
        count = worker_count(self.given.workers, self.base.get("device"))
        if self.given.dry_run or self.given.redraw:
            self.outcome, to_do = sweep.survey(self.planned, self.out)
            if self.given.dry_run:
                minutes = estimate.seconds(to_do) / 60
                count = max(1, min(count, workers.cores(), len(to_do)))
                print(
                    f"{len(to_do):,} runs to train, {len(self.outcome.records):,} finished. "
                    f"At this machine's speed: about {minutes:,.1f} minutes of work, "
                    f"or {minutes / count:,.1f} with {count} at a time."
                )
                raise SystemExit(0)
            self.outcome.failures |= {each.identity: "not trained yet" for each in to_do}
        else:
            self.outcome = sweep.sweep(self.planned, self.out, count, self.given.scheduler)
        if not self.outcome.records:
            if not self.given.redraw:
                self._list_failures()
            raise ValueError(f"{self.out} holds none of these runs, so there is nothing to draw")
        runs.note_finished((distinct[key], record) for key, record in self.outcome.records.items())
        return {name: Curve(group, self.outcome.records) for name, group in groups.items()}

    def finish(self, text: str, figure: Figure, **more_figures: Figure) -> int:
        """Prints the table, saves it with the figures and a CSV, and gives the exit status."""
        caption = accounts.caption(self.planned, self.outcome)
        print(f"{text}\n\n{caption}")
        records.write_text(self.out / f"{self.name}.txt", f"{text}\n\n{caption}\n")
        records.write_text(
            self.out / f"{self.name}.csv", accounts.as_csv(self.planned, self.outcome)
        )
        figures = {self.name: figure} | {f"{self.name}_{n}": f for n, f in more_figures.items()}
        for name, each in figures.items():
            each.supxlabel(caption, fontsize="small", wrap=True)
            plots.save(each, self.out / f"{name}.png")
            print(f"Figure: {self.out / name}.png")
        self._list_failures()
        return 1 if self.outcome.failures else 0

    def _list_failures(self) -> None:
        for line in accounts.failures(self.planned, self.outcome):
            print(line, file=sys.stderr)
