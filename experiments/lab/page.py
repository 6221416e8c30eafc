"""What an experiment shows: text, tables, figures and claims. docs/methods.md has the rules."""

import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple, Self

from matplotlib.figure import Figure

from experiments.lab import plots
from experiments.lab.curves import LIMIT, SIZE_AND_SEED
from experiments.lab.intervals import FEWEST_SEEDS, Estimate
from experiments.lab.records import Record
from experiments.lab.run import LEARNED, Run
from experiments.lab.runs import Runs
from experiments.lab.text import as_text

BUDGET = 20_000  # training steps, at which the study's claims are judged
SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "undecided"
# What the study itself changes for a claim, beside the task and the model's size.
RAMP = "curriculum", "switch_on_stop"
VARIED = dict(C9=RAMP, C10=RAMP, C12=("no_steps",), C14=("depth", "operands", "context"))


class Part(NamedTuple):
    """One statistic of a claim."""

    claim: str | None
    part: str
    ours: str
    verdict: str | None  # None if it has too few runs
    obstacle: str  # why its runs cannot replicate or refute the study, if they cannot


class Page:
    def __init__(self, name: str, runs: Runs, flags: Mapping[str, Any] = {}) -> None:
        self.name, self.runs, self.flags = name, runs, flags
        self.blocks: list[str | list[Record]] = []  # paragraphs and tables
        self.figures: dict[str, tuple[Figure, Runs]] = {}
        self.study_figure: int | None = None
        self.parts: list[Part] = []
        self.pictures: list[str] = []  # the figures that are saved
        self.entries: list[Record] = []  # for a probe's NAME.json
        self.missing = 0  # runs

    @classmethod
    def of(cls, name: str, show: "Show", runs: Runs, flags: Mapping[str, Any] = {}) -> Self:
        """A part of the study's claims is contradicted only if also as the study would score."""
        show(runs, page := cls(name, runs, flags))
        counting = [p for p in page.parts if p.claim and not p.obstacle]
        if against := [p for p in counting if p.verdict == CONTRADICTED]:
            show(runs.as_printed(), printed := cls(name, runs, flags))
            agreed = [p[:2] for p in printed.parts if p.verdict == CONTRADICTED]
            for part in (part for part in against if part[:2] not in agreed):
                ours = f"{part.ours}, which the study's own stop rule and test set do not confirm"
                page.parts[page.parts.index(part)] = part._replace(ours=ours, verdict=UNDECIDED)
        return page

    def text(self, paragraph: str) -> None:
        self.blocks.append(paragraph)

    def table(self, rows: Iterable[Record]) -> None:
        """Each row is a dict from the columns' titles to its cells."""
        self.blocks += filter(None, [list(rows)])

    def fits(self, curves: Mapping[str, Runs]) -> None:
        """A table of transitions, each with its 95% interval."""
        rows = []
        for name, runs in curves.items():
            row = {"": name, "transition": runs.transition()}
            row["without embeddings"] = runs.transition(embeddings=False)
            if any(run.settings.stop_rule for run in self.runs):
                row["as the study would score"] = runs.as_printed().transition()
            if any(each.outside for each in curves.values()):
                row["test equations outside training"] = runs.outside or "none"
            rows += [row | {"runs": len(runs)}] if runs else []
        self.table(rows)

    def figure(
        self, figure: Figure, name: str = "", *, study: int | None = None, runs: Runs | None = None
    ) -> None:
        """It is saved under the script's name, or another. `study` is its number in the study,
        and `runs` are those that it shows, if not all."""
        self.figures[name or self.name] = figure, (runs := self.runs if runs is None else runs)
        if len(runs.where(protocol="paper")) == len(runs):
            self.study_figure = self.study_figure or study

    def claim(
        self,
        claim: str | None,
        part: str,
        found: Estimate,
        above: float | None = None,
        below: float | None = None,
        includes: float | None = None,
        runs: Runs | None = None,
    ) -> None:
        """Judges one part of a claim: that the interval lies above or below a value, or both, and
        perhaps that it includes one. `runs` are those that it rests on, if not all."""
        least, most = -math.inf if above is None else above, math.inf if below is None else below
        verdict = UNDECIDED
        if (above is None or found.low > above) and (below is None or found.high < below):
            verdict = SUPPORTED
        excluded = includes is not None and not found.low <= includes <= found.high
        if found.high < least or found.low > most or excluded:
            verdict = CONTRADICTED
        tests = {"above": above, "below": below, "including": includes}
        part += f" ({', '.join(f'{word} {x:g}' for word, x in tests.items() if x is not None)})"
        obstacle = _obstacle(self.runs if runs is None else runs, VARIED.get(claim or "", ()))
        self.parts.append(Part(claim, part, str(found), verdict if found else None, obstacle))

    def caption(self, runs: Runs | None = None) -> str:
        """A finding holds for its data and its budget."""
        protocols = (self.runs if runs is None else runs).by("protocol").values()
        missing = [f"{self.missing:,} runs are missing."] * bool(self.missing)
        return " ".join([*map(_caption, protocols), *missing])

    def __str__(self) -> str:
        texts = [each if isinstance(each, str) else as_text(each) for each in self.blocks]
        claims = (
            f"{p.claim or 'Test'}: {p.part}: {p.ours}" + f"; {p.verdict}" * bool(p.verdict)
            for p in self.parts
        )
        return "\n\n".join(filter(None, [*texts, "\n".join(claims), self.caption()])) + "\n"

    def save(self, out: Path, *formats: str) -> list[Path]:
        """Saves the figures in each format, and lets go of them."""
        paths = []
        for name in list(self.figures):
            figure, runs = self.figures.pop(name)
            if caption := fill(self.caption(runs), int(15 * figure.get_figwidth())):
                figure.supxlabel(caption, fontsize="small", color="0.3", parse_math=False)
            for format in dict.fromkeys(formats):
                paths.append(out / f"{name}.{format}")
                plots.save(figure, paths[-1])
            self.pictures.append(name)
        return paths


Show = Callable[[Runs, Page], None]


def _obstacle(runs: Runs, varied: Iterable[str]) -> str:
    """Only the study's setting, at our budget, can replicate or refute a claim."""
    for run in runs:
        if run.settings.protocol != "paper":
            return f"under {run.settings.protocol}"
        if changed := run.settings.departures().keys() - {"ops", *varied, *SIZE_AND_SEED, *LIMIT}:
            return f"with another {min(changed)}"
    if runs.where(_cut_short):
        return f"with runs that ended before step {BUDGET:,}"
    return "with too few seeds" if len(runs.by("seed")) < FEWEST_SEEDS else ""


def _cut_short(run: Run) -> bool:
    return bool(run.record["steps"] < BUDGET and run.accuracy < LEARNED)


def _caption(runs: Runs) -> str:
    s, own = runs[0].settings, [run.settings.departures() for run in runs]
    names = own[0].keys() - {"ops", "steps", "past_stop", *SIZE_AND_SEED}
    shared = sorted(f"{n}={own[0][n]}" for n in names if all(x.get(n) == own[0][n] for x in own))
    kind = "equations with repeats" if s.repeats else "distinct equations"
    kind = "examples from a file" if s.examples else kind
    least, most = (f(run.record["steps"] for run in runs) for f in (min, max))
    steps = f"{least:,} to " * (least < most) + f"{most:,} steps"
    if most >= BUDGET and all(run.budget and not _cut_short(run) for run in runs):
        steps = f"judged at step {BUDGET:,}"
    outside = f" Up to {runs.outside} test equations are outside training." * bool(runs.outside)
    return f"Protocol {', '.join([s.protocol, *shared])}: {kind}, {steps}.{outside}"
