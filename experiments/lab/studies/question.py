"""What a question defines. Its script, `reproduce` and the report all read this one definition."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from matplotlib.figure import Figure

from experiments.lab import studies
from experiments.lab.analysis.curves import at_one_shape, traits
from experiments.lab.analysis.findings import Claim, Rule, Setup
from experiments.lab.analysis.results import ALL3, Results, command
from experiments.lab.figures import progress
from experiments.lab.figures.redrawn import Panel
from experiments.lab.studies import plain, script
from experiments.lab.studies.script import Exhibit, Study
from experiments.lab.sweeps.sweep import child_of
from experiments.lab.training.settings import Settings, flag_of, under

Shown = Iterator[str | Figure]
# Arms and baselines are both settings by name. An arm's go on top of a baseline's, and may also be
# `table_seed=OWN_TABLES`, or `parent`: the name of the arm, also its task, to start from.
Arms = Mapping[Any, dict[str, Any]]
OWN_TABLES = "those of the run's seed"
BASELINES: Arms = {name: {"protocol": name} for name in ("paper", "laptop", "repeats")}
WITH_RECORDED = {"recorded", "out", "device", "workers", "scheduler", "dry_run", "redraw"}
WITH_RECORDED |= {"figure_format"}


def each_of(tasks: Iterable[str]) -> dict[Any, dict[str, Any]]:
    return {task: {"ops": task} for task in tasks}


def crossed(arms: Arms, runs: Iterable[Settings]) -> list[Settings]:
    """Each of the runs, under each of the arms."""

    def changed(run: Settings, parent: str | None = None, **arm: Any) -> Settings:
        arm |= {"table_seed": run.seed} if arm.get("table_seed") == OWN_TABLES else {}
        return replace(child_of(changed(run, **arms[parent]), run) if parent else run, **arm)

    return [changed(run, **arm) for run in runs for arm in arms.values()]


def searched(arms: Arms, found: Mapping[Any, Sequence[list[int]]], **own: Any) -> list[Settings]:
    """The runs that a search asked for, from each arm's widths by seed."""
    return [
        run
        for key, by_seed in found.items()
        for seed, widths in enumerate(by_seed)
        for run in crossed({key: arms[key]}, plain.grid([ALL3], widths, len(by_seed), **own))
        if run.seed == seed
    ]


@dataclass(frozen=True)
class Question:
    about: str | None  # its first paragraph is the question itself
    arms: Arms  # what it compares. The full grid has each at every width, layer count and seed.
    show: Callable[[Setup], Shown]  # its tables and figures
    claims: Sequence[Claim] = ()
    beyond: Rule = lambda curves: ()  # tests something that the study does not say
    recorded: plain.Parts = field(default_factory=dict)  # its runs that are not among the plain
    # Which runs of an arm it uses: those with a positive control, those of one shape, or all.
    uses: Literal["sizes", "one shape", "all"] = "sizes"
    baselines: Arms = field(default_factory=lambda: BASELINES)
    defaults: Mapping[str, Any] = field(default_factory=dict)  # of its script's flags
    flags: Mapping[str, Any] = field(default_factory=dict)  # its own, with argparse's options
    script_arms: Callable[[Study], Arms] | None = None  # if those flags change the arms
    searches: bool = False  # its script trains only the widths around each transition
    headline: Callable[[Sequence[Setup]], Figure | None] | None = None  # of all baselines
    panels: Sequence[Panel] = ()  # those of the study's figures that it supplies
    # Paragraphs for the page. The first at the study's setting is also on its opening screen.
    answer: Callable[[Setup], Iterable[str]] = lambda curves: ()

    def setups(self, results: Results) -> list[Setup]:
        return [self._filled(s, results, self.arms, named) for s, named in self._baselines()]

    def _baselines(self) -> Iterator[tuple[Setup, dict[str, Any]]]:
        for name, named in self.baselines.items():
            yield Setup(name, asdict(under(**plain.RECORDED_BY | named))), named

    def _filled(self, setup: Setup, results: Results, arms: Arms, named: dict[str, Any]) -> Setup:
        for key, arm in arms.items():
            curve = replace(results.curve({**setup.settings, **arm}), label=command(named | arm))
            controlled = self.uses == "sizes" and not setup.flags
            setup[key] = results.controlled(curve) if controlled else curve
        if self.uses == "one shape":
            setup.update(at_one_shape(setup))
            shapes = {shape for curve in setup.values() for shape in curve.shapes}
            setup.budget += "".join(f", at {progress.name_of(shape)}" for shape in shapes)
        return setup

    def exhibits(self, name: str, setups: Iterable[Setup]) -> Iterator[Exhibit]:
        """The first baseline that has runs gets NAME.png, and any other NAME_BASELINE.png."""
        common = [key for key, arm in self.arms.items() if list(arm) == ["ops"]]
        found = (s for s in setups if any(s[key].runs for key in s.keys() - common or common))
        shown = ((setup, items) for setup in found if (items := list(self.show(setup))))
        for at, (setup, items) in enumerate(shown):
            yield Exhibit(f"{name}_{setup.name}" if at else name, items, setup)

    def behind_findings(self) -> list[Settings]:
        """Its own runs, and any others that its arms use."""
        arms = [*self.arms.values(), *[{"ops": ALL3}] * (self.uses == "sizes")]
        used = [traits({**setup.settings, **arm}) for setup, _ in self._baselines() for arm in arms]
        others = (studies.load(name).recorded for name in studies.NAMES)
        return [
            run
            for parts in (plain.PARTS, self.recorded, *others)
            for runs in parts.values()
            for run in runs
            if parts is self.recorded or traits(run.essentials()) in used
        ]

    def main(self, name: str, arguments: Sequence[str] | None) -> int:
        # A setting that an arm sets has no flag, unless that is of use to the other arms.
        varied = {setting for arm in self.arms.values() for setting in arm} - {"train_equations"}
        parser = script.parser(self.about, varied)
        parser.add_argument("--recorded", action="store_true", help="the grid behind the findings")
        for flag, options in self.flags.items():
            parser.add_argument(flag, **options)
        this = Study(name, given := parser.parse_args(arguments), **self.defaults)
        if given.recorded:
            changed = {n for n, x in vars(given).items() if n in this.flags or x} - WITH_RECORDED
            if changed:
                parser.error(
                    f"--recorded fixes the grid, so {flag_of(min(changed))} cannot be used"
                )
            found = this.train(replace(run, device=this.device) for run in self.behind_findings())
            return this.publish(self.exhibits(name, self.setups(Results(found.values()))))

        arms = self.script_arms(this) if self.script_arms else self.arms
        runs = this.grid(**this.one_shape() if self.uses == "one shape" else {})
        results = Results(this.train(crossed(arms, runs), self.searches).values())
        setup = self._filled(Setup(name, asdict(runs[0]), given), results, arms, {})
        return this.publish([Exhibit(this.name, self.show(setup), setup)])
