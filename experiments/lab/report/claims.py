"""The study's claims, and the rules that judge them. docs/claims.md explains those rules."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from experiments.lab.records import Record
from experiments.lab.runs.many import Runs
from experiments.lab.runs.run import LEARNED, Run
from experiments.lab.stats.curves import LENGTH, SIZE_AND_SEED
from experiments.lab.stats.intervals import FEWEST_SEEDS, Estimate

__all__ = ["CLAIMS", "IMPLIED", "outcome"]

BUDGET = 20_000  # training steps, at which the study's claims are judged
SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "undecided"
UNBOUNDED = str(Estimate(0))

# Each claim, with the section of the study that makes it.
CLAIMS = {
    "C1": ("As models grow, accuracy jumps while the loss falls smoothly.", "3"),
    "C2": ("Max is learned by smaller models than median, and median than sum.", "3"),
    "C3": ("The parameters needed grow as the cube of a solving program's length.", "3.1"),
    "C4": ("Sum needs more parameters alone than when taught with other operations.", "3.2"),
    "C5": ("Models of max or a mix arrange digits like numbers; those of sum do not.", "3.3"),
    "C6": ("Tasks whose models keep neighbouring digits close need fewer parameters.", "3.4"),
    "C7": ("One power law fits all 15 tasks, if sum alone uses a lookup table.", "3.4"),
    "C8": ("A large model learns sum much sooner in a mix than alone.", "3.5"),
    "C9": ("A model too small to learn sum alone learns it after max and median.", "3.5"),
    "C10": ("That model forgets max and median, but still treats digits as numbers.", "3.5"),
    "C11": ("Models of a mix rely on attention, and those of sum on feed-forward layers.", "3.5"),
    "C12": ("Reasoning steps make sums easier; without them, 10 million parameters fail.", "2.2"),
    "C13": ("Tasks with a shuffled order or a random table need more parameters.", "L"),
    "C14": ("Deeper and longer expressions need more parameters.", "D"),
    "C15": ("A model of sum alone memorises more than a model of a mix.", "3.3"),
}
# What the study itself changes for a claim, beside the task and the model's size.
VARIED = {
    "C9": ("curriculum", "switch_on_stop"),
    "C10": ("curriculum", "switch_on_stop"),
    "C12": ("no_steps",),
    "C14": ("depth", "operands", "context"),
    "C15": ("held_triples",),
}
# These change no step of training, as long as the run lasts for the budget.
SCORING = "stop_rule", "study_validation", "validation_equations", "test_equations"
# The complexity of the study's listings 1 and 2, cut to each task, in gzip bytes to the nearest 10.
STUDY_KC = {"max": 300, "med": 340, "max,med,sum": 570, "sum": 680}


def _implied_transitions(task: str) -> list[float]:
    """The study prints no transition, so we solve its laws for n: KC = 18·n^0.34 for all tasks,
    and 13.5·n^0.34 for one operation alone."""
    coefficients = [18] if "," in task else [18, 13.5]
    return [(STUDY_KC[task] / a) ** (1 / 0.34) for a in coefficients]


IMPLIED = {task: _implied_transitions(task) for task in STUDY_KC}


class Part(NamedTuple):
    """One statistic of a claim. These are also the keys of a part in claims.json."""

    claim: str | None  # None for a test of our own
    part: str  # what is measured
    wanted: str  # what it should be
    ours: str  # what we found
    verdict: str | None  # None if it has too few runs
    obstacle: str  # why its runs cannot replicate or refute the study, if they cannot
    printed: str = ""  # what we find with the study's own stop rule and test set, if that differs
    printed_verdict: str | None = None

    def __str__(self) -> str:
        sentences = [f"{self.part[0].upper()}{self.part[1:]} should be {self.wanted}."]
        if not self.verdict:
            return f"{sentences[0]} Too few runs test that."
        sentences.append(f"It is {_finding(self.ours, self.verdict)}.")
        if self.printed_verdict not in (None, self.verdict):
            finding = _finding(self.printed, str(self.printed_verdict))
            sentences.append(f"Scored as the study would, it is {finding}.")
        if self.claim and self.obstacle:
            sentences.append(f"This decides no claim, since it was measured {self.obstacle}.")
        return " ".join(sentences)


def _finding(value: str, verdict: str) -> str:
    if value == UNBOUNDED:
        return "not bounded by these runs, so that is undecided"
    return f"{value}, so that is {verdict}"


def verdict(
    found: Estimate, above: float | None, below: float | None, includes: float | None
) -> str | None:
    """Whether an interval lies above and below these values, and includes that one."""
    if not found:
        return None
    least = -math.inf if above is None else above
    most = math.inf if below is None else below
    misses_the_value = includes is not None and not found.low <= includes <= found.high
    if found.high < least or found.low > most or misses_the_value:
        return CONTRADICTED
    if (above is None or found.low > above) and (below is None or found.high < below):
        return SUPPORTED
    return UNDECIDED


def obstacle(claim: str | None, runs: Runs) -> str:
    """Why these runs cannot decide a claim, if they cannot. That takes the study's setting."""
    may_vary = {"ops", *VARIED.get(claim or "", ()), *SIZE_AND_SEED, *LENGTH, *SCORING}
    for run in runs:
        if run.settings.protocol != "paper":
            return f"under {run.settings.protocol}"
        changed = run.settings.departures().keys() - may_vary
        if changed:
            return f"with another {min(changed)}"
    if runs.where(is_cut_short):
        return f"with runs that ended before step {BUDGET:,}"
    return "with too few seeds" if len(runs.by("seed")) < FEWEST_SEEDS else ""


def is_cut_short(run: Run) -> bool:
    """Whether a run ended before the budget without having learned."""
    return bool(run.record["steps"] < BUDGET and run.accuracy < LEARNED)


def at_budget(runs: Runs) -> Runs:
    """Scores the runs under the study's protocol at the budget. The others stay as they are."""
    judged = runs.where(lambda run: run.settings.constant_rate, protocol="paper")
    return Runs(judged.at(BUDGET) + runs.where(lambda run: run not in judged))


def as_printed(runs: Runs) -> Runs:
    """The runs as the study would score them. Its stop rule applies only if all the runs under its
    protocol followed that, so that both sides of a comparison are read alike."""
    all_followed = all(run.settings.stop_rule for run in runs.where(protocol="paper"))
    return runs.as_printed(stop_rule=all_followed)


def outcome(parts: Iterable[Part]) -> str:
    verdicts = {None if part.obstacle else part.verdict for part in parts}
    if CONTRADICTED in verdicts:
        return "mixed" if SUPPORTED in verdicts else "not replicated"
    if SUPPORTED in verdicts:
        return "replicated" if len(verdicts) == 1 else "partly replicated"
    return "undecided" if UNDECIDED in verdicts else "not tested"


def judged(all_parts: Sequence[Part]) -> list[Record]:
    """The entries of claims.json."""
    entries = []
    for name, (claim, section) in CLAIMS.items():
        parts = [part for part in all_parts if part.claim == name]
        printed = [x._replace(verdict=x.printed_verdict) if x.printed else x for x in parts]
        entry = {
            "id": name,
            "claim": claim,
            "study": f"appendix {section}" if section.isalpha() else f"section {section}",
            "outcome": outcome(parts),
            "printed_outcome": outcome(printed),
            "evidence": " ".join(map(str, parts)) or "No runs test it.",
            "parts": [part._asdict() for part in parts],
        }
        entries.append(entry)
    return entries
