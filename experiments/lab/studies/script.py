"""What every script of many runs does alike: its flags, its grid, its sweep, and its output."""

import argparse
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import starmap
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from experiments.lab import records
from experiments.lab.analysis.curves import Curve, Key
from experiments.lab.analysis.findings import Setup
from experiments.lab.figures import plots
from experiments.lab.interface.starting import watching
from experiments.lab.records import Record
from experiments.lab.sweeps import estimate, flags, grid, listing, runs, sweep, workers
from experiments.lab.sweeps.grid import Axes
from experiments.lab.sweeps.search import search
from experiments.lab.sweeps.watching import Watch
from experiments.lab.training.settings import Settings
from experiments.lab.training.summary import heading
from listops import console
from listops.errors import BadInput
from minigpt import backend

QUICK: dict[str, Any] = {"widths": [4, 6, 8], "layers": [1], "seeds": 2, "steps": 8, "batch": 4}
QUICK |= {"train_equations": 60, "validation_equations": 4, "test_equations": 8}
QUICK |= {"evaluate_every": 4}
GRID_SETS = ("ops", "width", "layers", "seed", "data_seed", "data", "init_from", "init_only")


def parser(description: str | None, varied: Collection[str] = ()) -> console.Parser:
    """`varied` names the settings that the script sets itself. They get no flag."""
    # A script's own flag wins over one that is added here later.
    made = console.Parser(description=description, conflict_handler="resolve")
    unset = argparse.SUPPRESS
    made.add_argument("--out", required=True, type=Path, metavar="DIR", help="scripts may share it")
    made.add_argument("--widths", type=flags.numbers, default=unset, metavar="4,8")
    made.add_argument("--layers", type=flags.numbers, default=unset, metavar="1,2")
    made.add_argument("--seeds", type=flags.positive, default=unset, metavar="COUNT")
    flags.add_workers(made)
    mode = made.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="count the runs and estimate the time")
    mode.add_argument("--redraw", action="store_true", help="only use the records that are there")
    made.add_argument("--quick", action="store_true", help="takes seconds, and learns nothing")
    flags.add_format(made)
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

    def save_figures(self, out: Path, format: str) -> list[Path]:
        figures = {(out / n).with_suffix(f".{format}"): f for n, f in self.captioned().items()}
        for path, figure in figures.items():
            plots.save(figure, path)
        return list(figures)


class Study:
    """Settings come from the protocol, the script, --quick and the flags, in that order."""

    def __init__(self, name: str, given: argparse.Namespace, **defaults: Any) -> None:
        self.name, self.given, self.out, self.defaults = name, given, Path(given.out), defaults
        self.flags = flags.as_begun(flags.given_settings(given), self.out)
        self.flags |= {key: x for key, x in vars(given).items() if key in ("widths", "seeds")}
        self.device = "cpu" if given.redraw else self.base.get("device", "cpu")
        if given.dry_run or not given.scheduler:  # a cluster's workers choose for themselves
            self.device = backend.choose(self.device)
        self.planned: list[Settings] = []
        self.outcome = sweep.Outcome()

    @property
    def chosen(self) -> dict[str, Any]:
        return self.defaults | (QUICK if self.given.quick else {}) | self.flags

    @property
    def base(self) -> dict[str, Any]:
        return grid.GRIDS[self.chosen.get("protocol", "laptop")] | self.chosen

    def grid(self, **own: Any) -> list[Settings]:
        """A run for each width, number of layers and seed, with the script's settings on top."""
        return self.varied({}, **own)

    def varied(self, axes: Axes, **own: Any) -> list[Settings]:
        """That grid, for each combination of the axes' values."""
        return grid.runs(self.chosen | {"device": self.device} | own, axes)

    def one_shape(self) -> dict[str, Any]:
        """For a script whose figure has no axis for size. --quick takes its largest model."""
        for key in "widths", "layers":
            if len(self.flags.get(key, ())) > 1:
                raise BadInput(f"this script takes one number for --{key}")
        return {key: [max(self.base[key])] for key in ("widths", "layers")}

    def train(self, planned: Iterable[Settings], searching: bool = False) -> dict[str, Record]:
        """Trains what is missing, and gives all by identity. A dry run ends here.

        With `searching`, all means those that a search for the transitions asks for."""
        distinct = {settings.identity: settings for settings in planned}
        self.planned = sweep.in_order(distinct.values())
        count = workers.count_for(self.given.workers, self.device, self.flags.get("threads"))
        if not self.given.redraw:
            sweep.require_fit(self.planned, count, self.given.scheduler)
        # Drawing would take a quick run longer than its training.
        watch = Watch() if self.given.quick else watching(self.given.figure_format)

        def obtain(wanted: list[Settings]) -> sweep.Outcome:
            if self.given.dry_run or self.given.redraw:
                return sweep.survey(wanted, self.out)[0]
            return sweep.sweep(wanted, self.out, count, self.given.scheduler, watch)

        if searching and not self.given.dry_run:
            asked, self.outcome = search(list(distinct.values()), obtain)
            distinct, self.planned = {s.identity: s for s in asked}, sweep.in_order(asked)
        else:
            self.outcome = obtain(self.planned)
        ended = self.outcome.records.keys() | self.outcome.failures.keys()
        untrained = set(to_do := [each for each in self.planned if each.identity not in ended])
        self.outcome.failures |= {each.identity: BadInput("not trained yet") for each in to_do}
        if self.given.dry_run:
            self.outcome.list_failures(each for each in self.planned if each not in untrained)
            minutes = estimate.seconds(to_do) / 60
            count = max(1, min(count, workers.cores(), len(to_do)))
            print(
                f"{len(to_do):,} runs to train, {len(self.outcome.records):,} finished. "
                f"At this machine's speed: about {minutes:,.1f} minutes of work, "
                f"or {minutes / count:,.1f} with {count} at a time."
            )
            if searching:
                print("That is the whole grid, of which --search trains a part.")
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
            saved = exhibit.save_figures(self.out, self.given.figure_format)
            print(texts[-1], *(f"Figure: {path}\n" for path in saved), sep="")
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
