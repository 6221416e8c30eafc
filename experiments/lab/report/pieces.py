"""The page's slow pieces, each of which a worker can make from the folder alone. Internal."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from experiments.lab import records, studies
from experiments.lab.analysis import results
from experiments.lab.analysis.curves import traits
from experiments.lab.analysis.findings import Setup, judged
from experiments.lab.probes import measures, mechanism_measures
from experiments.lab.records import Record
from experiments.lab.report import opening, sections
from experiments.lab.report.page import Html
from experiments.lab.report.pictures import Panels, Pictures
from experiments.lab.studies.question import Question
from experiments.lab.sweeps import storing, workers


class Piece(NamedTuple):
    blocks: Sequence[Html]
    findings: Sequence[Record] = ()
    answers: Sequence[Html] = ()  # for the opening screen


Job = tuple[Callable[["Report", str], Piece], str]  # a method below, and a question or a figure


@dataclass(frozen=True)
class Report:
    folder: Path
    baseline: Path | None  # a run, whose settings are a further baseline
    pictures: Pictures
    _setups: dict[str, list[Setup]] = field(default_factory=dict, init=False)

    @cached_property
    def results(self) -> results.Results:
        return results.read(self.folder)

    @cached_property
    def questions(self) -> dict[str, Question]:
        found = {name: studies.load(name) for name in studies.NAMES}
        if not self.baseline:
            return found
        settings = records.read_record(self.baseline)["settings"]
        own = {n: settings[n] for n in (*traits(settings), "steps", "protocol") if n != "ops"}
        own["study_validation"] = settings.get("study_validation")
        return {n: replace(q, baselines={**q.baselines, "own": own}) for n, q in found.items()}

    @property
    def figures(self) -> list[str]:
        """The numbers of the study's figures that the questions supply."""
        return sorted({p.figure for each in self.questions.values() for p in each.panels})

    def unusable(self) -> dict[Path, str]:
        """Beside the runs that could not be read at all."""
        found = {}
        for run in (run for curve in self.results.curves.values() for run in curve.runs):
            if run["settings"].get("data_digest") and not self.baseline:
                found[run["folder"]] = "it trained on a file, and no claim is about that"
            faults = *measures.faults(run), *mechanism_measures.faults(run)
            for fault in *faults, *storing.staleness(run):
                found[run["folder"]] = f"its record is used, but {fault}"
        return found

    def setups(self, name: str) -> list[Setup]:
        if name not in self._setups:
            self._setups[name] = self.questions[name].setups(self.results)
        return self._setups[name]

    def panels(self, number: str) -> Panels:
        """From left to right, each with its question's runs at the study's setting."""
        own = [(p, n) for n, q in self.questions.items() for p in q.panels if p.figure == number]
        own.sort(key=lambda pair: pair[0].side)
        return [(panel, s) for panel, name in own for s in self.setups(name) if s.counts]

    def section(self, name: str) -> Piece:
        question, setups = self.questions[name], self.setups(name)
        findings = [judged(claim, setups) for claim in question.claims]
        blocks = list(sections.section(name, question, setups, findings, self.pictures))
        said = [sentence for setup in setups if setup.counts for sentence in question.answer(setup)]
        title = sections.title(name, question)
        return Piece(blocks, findings, [opening.answered(name, title, each) for each in said[:1]])

    def figure(self, number: str) -> Piece:
        return Piece([sections.figure(number, self.panels(number), self.pictures)])

    def main_figure(self, number: str) -> Piece:
        return Piece([self.pictures.responsive(number, self.panels(number))])

    def headline(self, name: str) -> Piece:
        draw = self.questions[name].headline
        at = [n for n, each in self.questions.items() if each.headline].index(name)
        if figure := draw and draw(self.setups(name)):
            about = "The main tasks under each protocol"
            return Piece([self.pictures.save(figure, f"headline{at or ''}.png", about)])
        return Piece([])

    def make(self, job: Job) -> Piece:
        return job[0](self, job[1])

    def make_all(self, jobs: Sequence[Job], count: int) -> Iterator[tuple[Job, Piece]]:
        """In any order. A piece that fails in a worker is made again here, where its error shows
        with its cause."""
        if count == 1:
            yield from ((job, self.make(job)) for job in jobs)
            return
        for at, made in workers.on_this_machine(replace(self).make, jobs, count):
            yield jobs[at], made if isinstance(made, Piece) else self.make(jobs[at])
