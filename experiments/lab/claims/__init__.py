"""The study's claims, each with the rule that decides it. docs/claims.md has the rules in words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from experiments.lab.claims import laws, learning, models, sizes
from experiments.lab.results import Results, Setup
from experiments.lab.verdicts import UNDECIDED, Part, combined


@dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    study: str  # the study's figure and numbers
    rule: Callable[[Setup], list[Part]]
    twice: bool = False  # whether both kinds of data count


CLAIMS = [
    Claim(
        "C1", "Accuracy jumps with size while loss falls smoothly", "figures 1 and 13", sizes.jumps
    ),
    Claim("C2", "Transitions are ordered max < med < sum", "figure 1", sizes.order, twice=True),
    Claim(
        "C3",
        "For max, med and sum, symbolic KC is a power of the transition n, with exponent 0.34",
        "figure 1: KC = 13.5·n^0.34",
        laws.three_tasks,
    ),
    Claim(
        "C4",
        "Of all 15 tasks, sum alone needs most parameters; every mixture with sum needs fewer",
        "figure 2",
        sizes.sum_is_last,
        twice=True,
    ),
    Claim(
        "C5",
        "Max and all3 models order the digits, all3 also splits parity, and sum models do neither",
        "figure 3",
        models.embeddings,
    ),
    Claim(
        "C6",
        "The higher the band, the earlier the transition; sum alone is the outlier",
        "figure 4",
        laws.band,
    ),
    Claim(
        "C7",
        "Revised KC puts all 15 tasks on one power law, with exponent 0.34; neither style does",
        "figures 2 and 4: KC = 18·n^0.34",
        laws.all_tasks,
    ),
    Claim(
        "C8",
        "All3 learns max, med, then sum within about 3,000 steps; sum alone starts much later",
        "figure 5: about 3,000 steps, at width 128",
        learning.dynamics,
        twice=True,
    ),
    Claim(
        "C9",
        "Ramping from max and med teaches sum at widths 48 and 24, where sum alone fails",
        "figure 5: 7× fewer parameters",
        learning.transfer,
        twice=True,
    ),
    Claim(
        "C10",
        "After that ramp, max and med are forgotten but the digits' order stays",
        "figure 5",
        learning.forgetting,
    ),
    Claim(
        "C11",
        "All3 models lean on attention and sum models on the feed-forward layer; they attend "
        "differently",
        "figures 6, 14 and 15: d +0.18, KS 0.16 for attention; d −0.34, KS 0.25 for the "
        "feed-forward layer, in the last of 3 layers at width 128",
        models.sublayers,
    ),
    Claim(
        "C12",
        "Without steps, models need far more parameters, and those of over 10 million still fail",
        "figure 7: over 10 million parameters",
        sizes.without_steps,
    ),
    Claim(
        "C13",
        "With random orders and tables, tasks need more parameters",
        "figures 8 and 17",
        sizes.random_tasks,
    ),
    Claim(
        "C14",
        "Transitions grow with operands + depth and with combined complexity; equal sums give "
        "similar ones",
        "figures 9 to 12 and 19",
        laws.nesting,
    ),
]


@dataclass(frozen=True)
class Trial:
    """A claim under one setup."""

    setup: Setup
    parts: list[Part]
    counts: bool  # toward the claim's verdict; if not, it is only shown beside it

    @property
    def verdict(self) -> str:
        return combined(part.verdict for part in self.parts)


@dataclass(frozen=True)
class Finding:
    claim: Claim
    trials: list[Trial]

    @property
    def verdict(self) -> str:
        return combined(trial.verdict for trial in self.trials if trial.counts)

    @property
    def evidence(self) -> str:
        """The parts that the verdict covers; of many, those that decide it."""
        lines = []
        for trial in self.trials:
            deciding = [part for part in trial.parts if part.verdict == trial.verdict]
            said = "; ".join(f"{part.name}: {part.estimate}" for part in deciding)
            aside = "" if trial.counts else ", not counted"
            lines.append(
                f"{trial.verdict.capitalize()}{aside}, under {trial.setup.budget}. {said}."
            )
        return " ".join(lines)

    @property
    def needs(self) -> list[str]:
        """The runs that would decide it, if it is undecided."""
        parts = [part for trial in self.trials if trial.counts for part in trial.parts]
        wishes = [wish for part in parts if part.needs for wish in part.needs.split("; ")]
        return list(dict.fromkeys(wishes)) if self.verdict == UNDECIDED else []

    def as_json(self) -> dict[str, Any]:
        parts = [
            {"data": trial.setup.kind, "budget": trial.setup.budget, "counts": trial.counts}
            | {"part": part.name, "verdict": part.verdict, "ours": str(part.estimate)}
            for trial in self.trials
            for part in trial.parts
        ]
        about = {"id": self.claim.id, "claim": self.claim.statement, "study": self.claim.study}
        found = {"verdict": self.verdict, "evidence": self.evidence, "needs": self.needs}
        return about | found | {"parts": parts}


def decide(claim: Claim, results: Results) -> Finding:
    """A claim that is judged once takes the first kind of data that has runs for it."""
    tried = [(setup, claim.rule(setup)) for setup in results.setups().values()]
    if not claim.twice:
        measured = [each for each in tried if any(part.estimate.measured for part in each[1])]
        tried = measured or tried[:1]
    trials = [Trial(*each, counts=claim.twice or at == 0) for at, each in enumerate(tried)]
    return Finding(claim, trials)
