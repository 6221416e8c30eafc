"""From the parts of a claim to its outcome. docs/claims.md states these rules."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from experiments.lab.analysis.curves import Curve
from experiments.lab.analysis.verdicts import CONTRADICTED, FEWEST_SEEDS, SUPPORTED, UNDECIDED, Part
from listops import Task

OUTCOMES = ("replicated", "partly replicated", "not replicated", UNDECIDED, "not tested")
REPLICATED, PARTLY_REPLICATED, NOT_REPLICATED, _, NOT_TESTED = OUTCOMES


class Setup(dict[Any, Curve]):
    """A question's curves under one baseline, by arm. `flags` are those of its script, where that
    shows a grid of its own and gives no verdict."""

    def __init__(self, name: str, s: Mapping[str, Any], flags: Any = None) -> None:
        self.name, self.settings, self.flags = name, s, flags
        self.counts = name == "paper"  # only the study's setting can replicate or refute a claim
        self.kind = "equations with repeats" if s["repeats"] else "distinct equations"
        # Not "until the rule fires": a figure through training also shows the steps past it.
        steps = "a stop rule, and steps" if s["stop_rule"] else f"{s['steps']:,} steps"
        self.budget = f"protocol {s['protocol']}: {s['train_equations']:,} {self.kind}, "
        self.budget += f"{steps} of {s['batch']} {s['batching']}"
        self.budget += f", modulus {s['modulus']}" if s.get("modulus") else ""

    def with_enough_seeds(self) -> dict[Any, Curve]:
        """For a verdict. A script gives none, and shows what it has."""
        fewest = 1 if self.flags else FEWEST_SEEDS
        return {arm: curve for arm, curve in self.items() if len(curve.seeds) >= fewest}

    def task(self, name: str) -> Task:
        """At this baseline's modulus."""
        return Task(name, modulus=self.settings.get("modulus"))


Verdicts = Iterator[Part]
Rule = Callable[[Setup], Iterable[Part]]


class Claim(NamedTuple):
    id: str
    statement: str
    study: str  # where the study says it, and with which numbers
    rule: Rule
    plain: str = ""  # the claim for a reader who does not know the study's terms


def claim(id: str, study: str, plain: str = "") -> Callable[[Rule], Claim]:
    """Marks a rule, whose docstring is the claim."""
    return lambda rule: Claim(id, " ".join((rule.__doc__ or "").split()), study, rule, plain)


def tested(parts: Iterable[Part]) -> bool:
    return any(part.estimate.measured for part in parts)


def judged(claim: Claim, setups: Iterable[Setup]) -> dict[str, Any]:
    """Its entry in claims.json: at the study's setting, and under each other baseline with runs."""
    tried = [(setup, list(claim.rule(setup))) for setup in setups]
    counting = [part for setup, parts in tried if setup.counts for part in parts]
    found = {part.verdict for part in counting}
    if found == {SUPPORTED}:
        verdict, outcome = SUPPORTED, REPLICATED
    elif CONTRADICTED in found:
        verdict, outcome = CONTRADICTED, PARTLY_REPLICATED if SUPPORTED in found else NOT_REPLICATED
    else:
        verdict, outcome = UNDECIDED, PARTLY_REPLICATED if SUPPORTED in found else UNDECIDED
    rows = [row for setup, parts in tried for row in as_rows(setup, parts)]
    said = [f"Under {r['baseline']}, {r['part']}: {r['ours']}. {r['caveat']}".strip() for r in rows]
    outcome = outcome if tested(counting) else NOT_TESTED
    return {
        "id": claim.id,
        "claim": claim.statement,
        "plain": claim.plain or claim.statement,
        "study": claim.study,
        "outcome": outcome,
        "verdict": verdict,
        "caveats": list(dict.fromkeys(p.estimate.caveat for p in counting if p.estimate.caveat)),
        "evidence": " ".join([f"{outcome.capitalize()} at the study's setting.", *said]),
        "needs": list(dict.fromkeys(n for p in counting if p.needs for n in p.needs.split("; "))),
        "parts": rows,
    }


def as_rows(setup: Setup, parts: list[Part]) -> list[dict[str, Any]]:
    """None of them, if none has enough runs."""
    about: dict[str, Any] = {"baseline": setup.name, "data": setup.kind, "budget": setup.budget}
    about |= {"counts": setup.counts}
    return [
        about | {"part": name, "verdict": verdict, "ours": str(found), "caveat": found.caveat}
        for name, verdict, found, _ in parts * tested(parts)
    ]
