"""What every script of many runs does alike: its flags, its grid, its sweep, and its output."""

import argparse
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import product, starmap
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from experiments.lab import records
from experiments.lab.analysis.curves import Curve, Key
from experiments.lab.analysis.findings import Setup
from experiments.lab.figures import plots
from experiments.lab.records import Record
from experiments.lab.sweeps import estimate, flags, listing, runs, sweep, workers
from experiments.lab.training.memory import require_room, training_bytes
from experiments.lab.training.settings import Settings, under
from experiments.lab.training.summary import heading
from listops import console
from listops.errors import BadInput
from minigpt import backend

WIDTHS = (4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
GRIDS: dict[str, dict[str, Any]] = {
    "laptop": {"widths": WIDTHS[:8], "layers": [2], "seeds": 3},
    "repeats": {"widths": WIDTHS[:8], "layers": [2], "seeds": 3},
    "paper": {"widths": WIDTHS, "layers": range(1, 7), "seeds": 5},
    "paper-long": {"widths": sorted({*WIDTHS} - {12, 24}), "layers": range(2, 7), "seeds": 5},
}
QUICK: dict[str, Any] = {"widths": [4, 6, 8], "layers": [1], "seeds": 2, "steps": 8, "batch": 4}
QUICK |= {"train_equations": 60, "validation_equations": 4, "test_equations": 8}
QUICK |= {"evaluate_every": 4}
GRID_SETS = ("ops", "width", "layers", "seed", "data_seed", "data", "init_from", "init_only")
MOST_RUNS = 100_000


def parser(description: str | None, varied: Collection[str] = ()) -> console.Parser:
    """`varied` names the settings that the script sets itself. They get no flag."""
    made, unset = console.Parser(description=description), argparse.SUPPRESS
    made.add_argument("--out", required=True, type=Path, metavar="DIR", help="scripts may share it")
    made.add_argument("--widths", type=flags.numbers, default=unset, metavar="4,8")
    made.add_argument("--layers", type=flags.numbers, default=unset, metavar="1,2")
    made.add_argument("--seeds", type=flags.positive, default=unset, metavar="COUNT")
    flags.add_workers(made)
    mode = made.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="count the runs and estimate the time")
    mode.add_argument("--redraw", action="store_true", help="only use the records that are there")
    made.add_argument("--quick", action="store_true", help="takes seconds, and learns nothing")
    flags.add_settings(made, without=[*GRID_SETS, *varied])
    return made


class Exhibit:
    """What a question shows under one baseline."""

    def __init__(self, name: str, shown: Iterable[str | Figure], setup: Setup) -> None:
        shown, self.setup = list(shown), setup
        self.caption = f"Under {setup.budget}."  # a finding holds for its data and its budget
        self.text = "\n\n".join(each for each in shown if isinstance(each, str))
        figures = (each for each in shown if isinstance(each, Figure))
        self.figures = {f"{name}_{f.get_label()}".rstrip("_") + ".png": f for f in figures}

    def captioned(self) -> dict[str, Figure]:
        for figure in self.figures.values():
            figure.supxlabel(self.caption, fontsize="small", wrap=True, parse_math=False)
        return self.figures

    def save_figures(self, out: Path) -> None:
        for file, figure in self.captioned().items():
            plots.save(figure, out / file)


class Study:
    """Settings come from the protocol, the script, --quick and the flags, in that order."""

    def __init__(self, name: str, given: argparse.Namespace, **defaults: Any) -> None:
        self.name, self.given, self.out, self.defaults = name, given, Path(given.out), defaults
        self.flags = flags.given_settings(given)
        self.flags |= {key: x for key, x in vars(given).items() if key in ("widths", "seeds")}
        self.device = "cpu" if given.redraw else self.base.get("device", "cpu")
        if given.dry_run or not given.scheduler:  # a cluster's workers choose for themselves
            self.device = backend.choose(self.device)
        if given.scheduler and "keep_every" in self.base:
            raise BadInput("--keep-every cannot be used with --scheduler: workers save nothing")
        self.planned: list[Settings] = []
        self.outcome = sweep.Outcome()

    @property
    def base(self) -> dict[str, Any]:
        base = self.defaults | (QUICK if self.given.quick else {}) | self.flags
        return GRIDS[base.get("protocol", "laptop")] | base

    def grid(self, **own: Any) -> list[Settings]:
        """A run for each width, number of layers and seed, with the script's settings on top."""
        shared: dict[str, Any] = self.base | {"device": self.device} | own
        widths, layers, seeds = (shared.pop(key) for key in ("widths", "layers", "seeds"))
        if len(widths) * len(layers) * seeds > MOST_RUNS:
            raise BadInput(f"a grid is limited to {MOST_RUNS:,} runs")
        return [
            under(**shared, width=width, layers=count, seed=seed)
            for seed, width, count in product(range(seeds), widths, layers)
        ]

    def one_shape(self) -> dict[str, Any]:
        """For a script whose figure has no axis for size. --quick takes its largest model."""
        for key in "widths", "layers":
            if len(self.flags.get(key, ())) > 1:
                raise BadInput(f"this script takes one number for --{key}")
        return {key: [max(self.base[key])] for key in ("widths", "layers")}

    def train(self, planned: Iterable[Settings]) -> dict[str, Record]:
        """Trains what is missing, and gives all by identity. A dry run ends here."""
        distinct = {settings.identity: settings for settings in planned}
        # Seed by seed, so that a sweep cut short has whole curves.
        self.planned = sorted(distinct.values(), key=lambda s: s.seed)
        count = workers.count_for(self.given.workers, self.device)
        if not (self.given.redraw or self.given.scheduler):
            require_room(max(self.planned, key=training_bytes), None, min(count, len(distinct)))
        untrained: set[Settings] = set()
        if self.given.dry_run or self.given.redraw:
            self.outcome, to_do = sweep.survey(self.planned, self.out)
            self.outcome.failures |= {each.identity: "not trained yet" for each in to_do}
            untrained = set(to_do)
        else:
            self.outcome = sweep.sweep(self.planned, self.out, count, self.given.scheduler)
        if self.given.dry_run:
            self.outcome.list_failures(each for each in self.planned if each not in untrained)
            minutes = estimate.seconds(to_do) / 60
            count = max(1, min(count, workers.cores(), len(to_do)))
            print(
                f"{len(to_do):,} runs to train, {len(self.outcome.records):,} finished. "
                f"At this machine's speed: about {minutes:,.1f} minutes of work, "
                f"or {minutes / count:,.1f} with {count} at a time."
            )
            raise SystemExit(0)
        if not self.outcome.records:
            self.outcome.list_failures(each for each in self.planned if each not in untrained)
            raise BadInput(f"{self.out} holds none of these runs fit for use: nothing to draw")
        runs.note_coarser((distinct[key], record) for key, record in self.outcome.records.items())
        found = {key: heading(s) for key, s in distinct.items()} | self.outcome.records
        return {k: found[k] | {"folder": sweep.folder_of(self.out, s)} for k, s in distinct.items()}

    def publish(self, exhibits: Iterable[Exhibit]) -> int:
        """Prints the tables, saves them with the figures and a CSV, and gives the exit status."""
        texts, missing = [], len(self.outcome.failures)
        for exhibit in exhibits:
            exhibit.caption += f" {missing:,} RUNS ARE MISSING." * bool(missing)
            texts.append(f"{exhibit.text}\n\n{exhibit.caption}\n")
            exhibit.save_figures(self.out)
            print(texts[-1], *(f"Figure: {self.out / file}\n" for file in exhibit.figures), sep="")
        records.write_text(self.out / f"{self.name}.txt", "\n".join(texts))
        listing.write(self.out / f"{self.name}.csv", self.planned, self.outcome)
        self.outcome.list_failures(self.planned)
        return 1 if self.outcome.failures else 0

    def run(self, groups: Mapping[Key, Sequence[Settings]]) -> dict[Key, Curve]:
        """With `finish`, for a script that is no question: trains a curve for each group."""
        found = self.train(run for group in groups.values() for run in group)
        return {n: Curve(g[0].ops, [found[s.identity] for s in g]) for n, g in groups.items()}

    def finish(self, text: str, figure: Figure, **more_figures: Figure) -> int:
        shown: list[str | Figure] = [text, figure, *starmap(plots.named, more_figures.items())]
        return self.publish([Exhibit(self.name, shown, Setup(self.name, asdict(self.planned[0])))])
