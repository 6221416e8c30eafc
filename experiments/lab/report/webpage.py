"""The report as one HTML page, with no script and nothing from the network."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from experiments.lab import records
from experiments.lab.records import Record
from experiments.lab.report import claims
from experiments.lab.report.folder import CLAIMS, INDEX
from experiments.lab.report.overview import OVERVIEW
from experiments.lab.report.page import Page
from listops.printing import cell, with_header

TITLE = "How many parameters does ListOps need?"
TASK = """In ListOps, a tiny GPT works out nested expressions of digits under max, min, median (med)
and sum modulo 10. Given <code>max(3, sum(7, 8))</code>, it must write <code>max(3, 5)</code> and
then <code>5</code>. The study <i>The Role of Task Complexity in Emergent Abilities of Small
Language Models</i> (2024) asks how large it must be."""
OURS = """This report is on the project's own runs, which repeat its experiments. Nearly all of them
have 2 layers; the study pools 1 to 6."""
KEY = """A star marks a task's <b>transition</b>: the size that gets halfway from guessing to always
right. <b>KC</b> is the compressed length of a program that solves the task, and <b>all3</b> mixes
max, med and sum. Brackets and bars hold 95% intervals over seeds, dashed where they have no bound.
Only runs at the study's setting, the protocol <code>paper</code>, that take 20,000 steps or learn
sooner can decide a claim."""
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 80rem; margin: 1rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; line-height: 1.2; margin: 0; } p { max-width: 60rem; margin: .6rem 0; }
h2 { font-size: 1.25rem; margin-top: 3rem; border-top: 1px solid #ccc; padding-top: 1rem; }
img { max-width: min(100%, 62rem); max-height: 46rem; display: block; margin: .8rem 0; }
code { background: #f0f0f0; padding: 0 .2rem; white-space: nowrap; } a { color: #005a8c; }
.evidence { margin: .2rem 0 .2rem 1.5rem; font-size: .92rem; }
.wide { overflow-x: auto; margin: .8rem 0; } small { color: #555; }
table { border-collapse: collapse; font-size: .88rem; line-height: 1.25; }
th, td { text-align: left; padding: .25rem .8rem .25rem 0; border-top: 1px solid #ddd; }
span { padding: .05rem .45rem; border-radius: .3rem; background: #e8e8e8; white-space: nowrap; }
.supported, .replicated { background: #cfe8f7; } .partly-replicated { background: #f7f0c6; }
.contradicted, .not-replicated { background: #fbd9c0; }
@media (min-width: 64rem) { header { display: grid; grid-template-columns: 1fr 1fr; gap: 2rem; } }
"""


class Html(str):
    """Markup. Any other value that goes into the page is text, and is escaped."""


def tag(name: str, *content: object, **attributes: str) -> Html:
    """An element. An attribute that is a keyword of Python ends in _, as in `class_`."""
    pairs = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    if name == "img":
        return Html(f"<img{pairs}>")
    inner = "".join(each if isinstance(each, Html) else escape(cell(each)) for each in content)
    return Html(f"<{name}{pairs}>{inner}</{name}>\n")


def write_report(
    out: Path,
    pages: Mapping[str, Page],
    notes: Iterable[str],
    format: str,
    source: str | None = None,
) -> str:
    """Writes index.html and claims.json, and gives the outcomes as text. `pages` is by question.
    `source` names the runs, unless they are the project's own."""
    entries = claims.judged([part for page in pages.values() for part in page.parts])
    counts = Counter(entry["outcome"] for entry in entries).most_common()
    tally = ", ".join(f"{count} {outcome}" for outcome, count in counts)

    answered = {question: page for question, page in pages.items() if page.has_an_answer}
    title = f"A report on {source}" if source else TITLE
    whose = f"This report is on {source}, and on none of the project's own." if source else OURS
    body = [tag("h1", title), _header(answered, entries, tally, whose, format)]
    for question, page in answered.items():
        body += _section(question, page, entries, format)
    others = [
        _unanswered(question, page) for question, page in pages.items() if question not in answered
    ]
    if others:
        body += [tag("h2", "Questions that these runs cannot answer"), tag("ul", *others)]
    items = [tag("li", note) for note in notes]
    if items:
        body += [tag("h2", "Notes on the runs"), tag("ul", *items)]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    start = f'<!DOCTYPE html>\n<html lang="en">{head}{tag("title", title)}<style>{STYLE}</style>'
    records.write(out / INDEX, "\n".join([start, *body, "</html>\n"]))
    records.write_entries(out / CLAIMS, entries)

    lines = [f"{entry['id']:<4}{entry['outcome']:<19}{entry['claim']}" for entry in entries]
    return "\n".join([*lines, f"{tally}."])


def _header(
    pages: Mapping[str, Page], entries: Sequence[Record], tally: str, whose: str, format: str
) -> Html:
    """The first screen: the task with figure 1, and beside it every claim's outcome."""
    with_a_section = {part.claim for page in pages.values() for part in page.parts}
    rows = []
    for entry in entries:
        name = entry["id"]
        link = tag("a", name, href=f"#{name}") if name in with_a_section else name
        claim = {f"The study's claims: {tally}": entry["claim"]}
        rows.append({"": link, **claim, " ": _badge(entry["outcome"])})
    figure = [
        _picture("figure-1", question, format)
        for question, page in pages.items()
        if page.study_figure == 1
    ]
    task = tag("div", tag("p", Html(TASK), " ", whose), *figure, tag("p", Html(KEY)))
    return tag("header", task, tag("div", _table(rows)))


def _section(question: str, page: Page, entries: Iterable[Record], format: str) -> Iterator[Html]:
    yield tag("h2", question, id=page.name)
    source = f"The study's figure {page.study_figure}, from " if page.study_figure else "From "
    if page.name != OVERVIEW:
        yield tag("p", tag("small", source, tag("code", f"{page.name}.py")))
    for name in page.pictures:
        yield _picture(name, question, format)
    for block in page.blocks:
        yield tag("p", block) if isinstance(block, str) else _table(block)
    for entry in entries:
        parts = [part for part in page.parts if part.claim == entry["id"]]
        if parts:
            claim = tag("b", f"{entry['id']}. {entry['claim']} ", id=entry["id"])
            yield tag("p", claim, _badge(entry["outcome"]))
            yield from (tag("p", line, class_="evidence") for line in claims.evidence(parts))
    our_tests = [
        {"test": part.part, "found": part.ours, "": _badge(part.verdict)}
        for part in page.parts
        if part.verdict and part.claim not in claims.CLAIMS
    ]
    if our_tests:
        yield _table(our_tests)


def _unanswered(question: str, page: Page) -> Html:
    return tag("li", question, " See ", tag("code", f"{page.name}.py --help"))


def _badge(word: str) -> Html:
    return tag("span", word, class_=word.replace(" ", "-"))


def _table(rows: Sequence[Record]) -> Html:
    titles, *lines = with_header(rows)
    head = tag("tr", *(tag("th", title) for title in titles))
    body = [tag("tr", *(tag("td", value) for value in line)) for line in lines]
    return tag("div", tag("table", head, *body), class_="wide")


def _picture(name: str, about: str, format: str) -> Html:
    return tag("a", tag("img", src=f"{name}.png", alt=about), href=f"{name}.{format}")
