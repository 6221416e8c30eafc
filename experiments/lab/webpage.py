"""The report as one HTML page, with no script and nothing from the network."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from experiments.lab import claims, records
from experiments.lab.page import Page
from experiments.lab.records import Record
from experiments.lab.text import cell

TITLE = "How many parameters does ListOps need?"
TASK = """In ListOps, a tiny GPT works out nested expressions of digits under max, min, median (med)
and sum modulo 10. Given <code>max(3, sum(7, 8))</code>, it must write <code>max(3, 5)</code> and
then <code>5</code>. The study <i>The Role of Task Complexity in Emergent Abilities of Small
Language Models</i> (2024) asks how large it must be. We repeat its experiments."""
KEY = """A star marks a task's <b>transition</b>: the size that gets halfway from guessing to always
right. <b>KC</b> is the compressed length of a program that solves the task, and <b>all3</b> mixes
max, med and sum. Brackets and bars hold 95% intervals over seeds, dashed where they have no bound.
Only runs at the study's setting, the protocol <code>paper</code>, that take 20,000 steps or learn
sooner can decide a claim. Nearly all of this project's have 2 layers; the study pools 1 to 6."""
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
    given = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(each if isinstance(each, Html) else escape(cell(each)) for each in content)
    return Html(f"<{name}{given}>" + ("" if name == "img" else f"{inner}</{name}>\n"))


def _badge(word: str) -> Html:
    return tag("span", word, class_=word.replace(" ", "-"))


def _table(rows: Sequence[Record]) -> Html:
    header = list(dict.fromkeys(name for row in rows for name in row))
    lines = (tag("tr", *(tag("td", row.get(name)) for name in header)) for row in rows)
    head = tag("tr", *(tag("th", name) for name in header))
    return tag("div", tag("table", head, *lines), class_="wide")


def _picture(name: str, about: str, format: str) -> Html:
    return tag("a", tag("img", src=f"{name}.png", alt=about), href=f"{name}.{format}")


def _section(question: str, page: Page, findings: Iterable[Record], format: str) -> Iterator[Html]:
    yield tag("h2", question, id=page.name)
    number = f"The study's figure {page.study_figure}, from " if page.study_figure else "From "
    yield tag("p", tag("small", number, tag("code", f"{page.name}.py")))
    yield from (_picture(name, question, format) for name in page.pictures)
    yield from (tag("p", each) if isinstance(each, str) else _table(each) for each in page.blocks)
    for each in (each for each in findings if any(p.claim == each["id"] for p in page.parts)):
        claim = tag("b", f"{each['id']}. {each['claim']} ", id=each["id"])
        yield tag("p", claim, _badge(each["outcome"]))
        for line in claims.evidence([part for part in page.parts if part.claim == each["id"]]):
            yield tag("p", line, class_="evidence")
    own = [part for part in page.parts if part.verdict and part.claim not in claims.CLAIMS]
    if rows := [{"test": p.part, "found": p.ours, "": _badge(p.verdict or "")} for p in own]:
        yield _table(rows)


def write_report(out: Path, pages: Mapping[str, Page], notes: Iterable[str], format: str) -> str:
    """Writes index.html and claims.json from the questions' pages, and gives the outcomes."""
    findings = claims.judged([part for page in pages.values() for part in page.parts])
    counts = Counter(each["outcome"] for each in findings).most_common()
    tally = ", ".join(f"{count} {outcome}" for outcome, count in counts)
    linked = {part.claim for page in pages.values() for part in page.parts}
    rows = [
        {
            "": tag("a", each["id"], href=f"#{each['id']}") if each["id"] in linked else each["id"],
            f"The study's claims: {tally}": each["claim"],
            " ": _badge(each["outcome"]),
        }
        for each in findings
    ]
    first = [_picture("figure-1", q, format) for q, p in pages.items() if p.study_figure == 1]
    task = tag("div", tag("p", Html(TASK)), *first, tag("p", Html(KEY)))
    body = [tag("h1", TITLE), tag("header", task, tag("div", _table(rows)))]
    body += [x for question, p in pages.items() for x in _section(question, p, findings, format)]
    if items := [tag("li", note) for note in notes]:
        body += [tag("h2", "Notes on the runs"), tag("ul", *items)]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    start = f'<!DOCTYPE html>\n<html lang="en">{head}{tag("title", TITLE)}<style>{STYLE}</style>'
    records.write(out / "index.html", "\n".join([start, *body, "</html>\n"]))
    records.write_entries(out / "claims.json", findings)
    lines = [f"{each['id']:<4}{each['outcome']:<19}{each['claim']}" for each in findings]
    return "\n".join([*lines, f"{tally}."])
