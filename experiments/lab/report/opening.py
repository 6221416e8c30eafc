"""The page's first screen, for a reader who has never seen the study. Internal."""

from collections import Counter
from collections.abc import Iterable, Sequence

import listops
from experiments.lab.analysis.findings import OUTCOMES
from experiments.lab.records import Record
from experiments.lab.report.page import Html, badge, tag

STUDY = "The Role of Task Complexity in Emergent Abilities of Small Language Models"
EXAMPLE, IN_SYMBOLS = "sum(1, 2, sum(3, 4))", "(%12(%34))"
HOW_TO_READ = (
    "Left: how often models of each size give the right answer. A star marks the transition, the "
    "size that gets halfway from guessing to always right. Right: the length of a program that "
    "solves the task, against that size. "
)


def tally(words: Iterable[str], order: Sequence[str] = OUTCOMES) -> str:
    counts = Counter(words)
    return ", ".join(f"{counts[word]} {word}" for word in order if counts[word])


def screen(findings: Sequence[Record], main_figure: Sequence[Html]) -> Html:
    equation = listops.equation(IN_SYMBOLS)
    prompt = listops.prompt_of(equation)
    task = tag(
        "p",
        "In ListOps, a tiny GPT works out nested expressions of digits under max, min, median "
        f"(med) and sum modulo 10. For {EXAMPLE} it reads ",
        tag("code", prompt),
        " and must write ",
        tag("code", equation.removeprefix(prompt)),
        ": one reasoning step for each operation, and then the answer. The study ",
        tag("i", STUDY),
        " (2024) asks how large a model must be to learn this. We repeat its experiments.",
    )
    shown = [task]
    if main_figure:
        more = tag("a", "All figures, with full captions", href="#figures")
        shown.append(tag("figure", *main_figure, tag("figcaption", HOW_TO_READ, more, ".")))
    rows = (
        tag(
            "tr",
            tag("td", tag("a", each["id"], href=f"#{each['id']}")),
            tag("td", each["plain"]),
            tag("td", badge(each["outcome"])),
        )
        for each in findings
    )
    outcomes = tally(each["outcome"] for each in findings)
    said = tag("p", tag("b", "The study's claims, at its own setting: "), f"{outcomes}.")
    return tag("div", tag("div", *shown), tag("div", said, tag("table", *rows)), class_="opening")
