"""The page's first screen, for a reader who has never seen the study. Internal."""

from collections import Counter
from collections.abc import Iterable, Sequence

from experiments.lab.analysis.findings import OUTCOMES
from experiments.lab.records import Record
from experiments.lab.report.page import Html, badge, tag

STUDY = "The Role of Task Complexity in Emergent Abilities of Small Language Models"
EXAMPLE = "max(3, sum(7, 8))", "max(3, 5)", "5"
HOW_TO_READ = (
    "The first panel shows how often models of each size give the right answer. A star marks the "
    "transition: the size that gets halfway from guessing to always right. The second sets that "
    "size against KC, the length of a program that solves the task. "
)


def tally(words: Iterable[str], order: Sequence[str] = OUTCOMES) -> str:
    counts = Counter(words)
    return ", ".join(f"{counts[word]} {word}" for word in order if counts[word])


def outcome(finding: Record) -> Html:
    """For a summary, where a caveat on one part would otherwise go unseen."""
    link = tag("a", "with a caveat", href=f"#{finding['id']}")
    return tag("div", badge(finding["outcome"]), *([tag("div", link)] * bool(finding["caveats"])))


def screen(
    findings: Sequence[Record], main_figure: Sequence[Html], answers: Sequence[Html]
) -> Html:
    asked, step, answer = (tag("code", text) for text in EXAMPLE)
    task = tag(
        "p",
        "In ListOps, a tiny GPT works out nested expressions of digits under max, min, median "
        "(med) and sum modulo 10. Given ",
        *(asked, ", it must write the reasoning step ", step, " and then the answer ", answer),
        ". The study ",
        tag("i", STUDY),
        " (2024) asks how large a model must be to learn this. We repeat its experiments, and "
        "judge its claims on runs at its own setting.",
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
            tag("td", outcome(each)),
        )
        for each in findings
    )
    outcomes = tally(each["outcome"] for each in findings)
    said = tag("p", tag("b", "The study's claims: "), f"{outcomes}.")
    return tag(
        "div", tag("div", *shown, *answers), tag("div", said, tag("table", *rows)), class_="opening"
    )


def answered(name: str, title: str, sentence: str) -> Html:
    """A question of our own, in brief."""
    return tag("p", tag("a", tag("b", title), href=f"#{name}"), f" {sentence}")
