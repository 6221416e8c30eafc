"""Results as plain text."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from experiments.lab.training.score import Attempt


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """The first column stands to the left, the others to the right."""
    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in lines
    )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def spread(values: Iterable[float]) -> str:
    """The mean over seeds, with the least and the greatest."""
    found = list(values)
    return f"{fmean(found):.3f} ({min(found):.3f} to {max(found):.3f})" if found else "none"


def score_table(title: str, scores: Mapping[str, Mapping[str, Any]]) -> str:
    columns = ["accuracy", "exact", "baseline", "count"]
    return table([title, *columns], [[name, *map(s.get, columns)] for name, s in scores.items()])


def is_guessing(scores: Mapping[str, Any]) -> bool:
    """Whether accuracy is within two standard errors of the baseline, or below it."""
    chance = scores["baseline"]
    return bool(scores["accuracy"] <= chance + 2 * (chance * (1 - chance) / scores["count"]) ** 0.5)


def guessing(scores: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """A line that names those of the scores, if there are any."""
    names = [name for name, each in scores.items() if each["baseline"] < 1 and is_guessing(each)]
    return [f"no better than guessing: {'; '.join(names)}"] * bool(names)


def comparison(attempt: Attempt) -> str:
    """The model's steps beside the right ones, with a mark under the first wrong character."""
    written, right = attempt.written, attempt.equation
    lines = [f"right  {right}", f"model  {written}"]
    if attempt.exact:
        return "\n".join([*lines, "       every character is right"])
    wrong = next(at for at in range(len(right)) if written[at : at + 1] != right[at])
    answer = "right" if attempt.correct else "wrong"
    return "\n".join(
        [*lines, f"       {' ' * wrong}^ first wrong character; the answer is {answer}"]
    )
