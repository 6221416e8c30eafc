"""The study's claims, and how the verdicts on a claim's parts give its outcome."""

from collections.abc import Sequence

from experiments.lab.page import CONTRADICTED, SUPPORTED, Part
from experiments.lab.records import Record

__all__ = ["CLAIMS", "IMPLIED", "outcome"]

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
    "C12": ("Without reasoning steps, even models of 10 million parameters fail.", "2.2"),
    "C13": ("Tasks with a shuffled order or a random table need more parameters.", "F"),
    "C14": ("Deeper and longer expressions need more parameters.", "D"),
}
# The study prints no transition, so we solve its laws for n: KC = 18·n^0.34 and, for one operation,
# 13.5·n^0.34. KC is that of its listings 1 and 2, cut to the task, in gzip bytes to the nearest 10.
IMPLIED = {
    task: [(KC / a) ** (1 / 0.34) for a in ([18] if "," in task else [18, 13.5])]
    for task, KC in {"max": 300, "med": 340, "max,med,sum": 570, "sum": 680}.items()
}


def outcome(parts: Sequence[Part]) -> str:
    verdicts = {None if part.obstacle else part.verdict for part in parts}
    if SUPPORTED in verdicts:
        return "replicated" if len(verdicts) == 1 else "partly replicated"
    if CONTRADICTED in verdicts:
        return "not replicated"
    return "undecided" if verdicts - {None} else "not tested"


def evidence(parts: Sequence[Part]) -> list[str]:
    """A line on what each part shows, also if its runs cannot decide the claim."""
    return [
        f"{p.part}: {p.ours}, {p.verdict}{f', but only {p.obstacle}' * bool(p.obstacle)}."
        for p in parts
        if p.verdict
    ] or ["No runs test it."]


def judged(parts: Sequence[Part]) -> list[Record]:
    """The entries of claims.json."""
    found = []
    for name, (claim, section) in CLAIMS.items():
        own = [part for part in parts if part.claim == name]
        where = f"{'appendix' if section.isalpha() else 'section'} {section}"
        entry = dict(id=name, claim=claim, plain=claim, study=where, outcome=outcome(own))
        entry |= dict(evidence=" ".join(evidence(own)))
        found.append(entry | dict(parts=[part._asdict() for part in own]))
    return found
