"""What a model wrote for an equation, and the scores of a set of such attempts."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from experiments.lab.records import Record


class Attempt(NamedTuple):
    equation: str  # the right one
    written: str  # the prompt, and what the model went on to write

    @property
    def answer(self) -> str:
        """The right answer. In ListOps that is one digit, before the end token."""
        return self.equation[-2]

    @property
    def correct(self) -> bool:
        """Whether the model wrote the answer after its first =."""
        return self.written.partition("=")[2].startswith(self.answer)

    @property
    def exact(self) -> bool:
        return self.written == self.equation

    def __str__(self) -> str:
        right, written = self
        both = f"right  {right}\nmodel  {written}\n       "
        if self.exact:
            return both + "every character is right"
        wrong = next(at for at in range(len(right)) if written[at : at + 1] != right[at])
        verdict = "right" if self.correct else "wrong"
        return f"{both}{' ' * wrong}^ first wrong character; the answer is {verdict}"


def accuracy(attempts: Sequence[Attempt]) -> float:
    return sum(attempt.correct for attempt in attempts) / len(attempts)


def exact(attempts: Sequence[Attempt]) -> float:
    return sum(attempt.exact for attempt in attempts) / len(attempts)


def baseline(attempts: Sequence[Attempt]) -> float:
    """The accuracy of always guessing the commonest answer."""
    return max(Counter(attempt.answer for attempt in attempts).values()) / len(attempts)


# Each is taken on every set that a run is scored on, and gets a column in the table of runs.
SCORES: dict[str, Callable[[Sequence[Attempt]], float]] = {
    "accuracy": accuracy,
    "exact": exact,
    "baseline": baseline,
}


def scores(attempts: Sequence[Attempt]) -> Record:
    return {name: score(attempts) for name, score in SCORES.items()} | {"count": len(attempts)}
