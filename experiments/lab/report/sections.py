"""What the page says, from top to bottom. Figures are saved as they come."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from experiments.lab.analysis.curves import traits
from experiments.lab.analysis.findings import OUTCOMES, Setup, as_rows
from experiments.lab.analysis.results import Results, command
from experiments.lab.analysis.verdicts import VERDICTS
from experiments.lab.figures import plots
from experiments.lab.records import Record
from experiments.lab.report.page import Html, badge, bullets, folded, grid, tag
from experiments.lab.studies.question import Question
from experiments.lab.training.settings import PROTOCOLS, under

Blocks = Iterator[Html]
INTRODUCTION = (
    "Only runs at the study's own setting, the protocol paper, can replicate or refute a claim. "
    "Runs at other settings show how robust it is. A transition is the number of parameters at "
    "which accuracy is halfway from guessing to 1, and all3 is the task max,med,sum. Intervals are "
    "95%, over seeds. In a figure, each dot is a run, a diamond is a transition with its interval, "
    "and an arrowhead is one that lies beyond the sizes tried."
)


def tally(words: Iterable[str], order: Sequence[str] = OUTCOMES) -> str:
    counts = Counter(words)
    return ", ".join(f"{counts[word]} {word}" for word in order if counts[word])


def summary(
    results: Results, questions: Iterable[Question], findings: Sequence[Record], out: Path
) -> Blocks:
    title = "The Role of Task Complexity in Emergent Abilities of Small Language Models"
    said = f" (2024), held against {len(results):,} training runs: "
    said += f"{tally(each['outcome'] for each in findings)}. {INTRODUCTION}"
    yield tag("p", "The claims of ", tag("i", title), said)
    if results.left_out:
        count = f"Runs in the folder that are in no figure or verdict: {len(results.left_out):,}"
        yield tag("p", tag("a", count, href="#left-out"), ".")
    figures = (each.headline(each.setups(results)) for each in questions if each.headline)
    for at, figure in enumerate(filter(None, figures)):
        plots.save(figure, out / (file := f"headline{at or ''}.png"))
        yield tag("img", src=file, alt="The main figure")
    rows = []
    for each in findings:
        others = groupby((p for p in each["parts"] if not p["counts"]), itemgetter("baseline"))
        lines = [f"{name}: {tally((p['verdict'] for p in own), VERDICTS)}" for name, own in others]
        link = tag("a", each["id"], href=f"#{each['id']}")
        rows.append([link, each["claim"], badge(each["outcome"]), bullets(lines)])
    yield grid(["", "Claim", "At the study's setting", "Its parts at other settings"], rows)


def section(
    name: str, question: Question, setups: list[Setup], findings: Iterable[Record], out: Path
) -> Blocks:
    yield tag("h2", (question.about or name).partition("\n\n")[0], id=name)
    for each in findings:
        yield tag("h3", f"{each['id']}. {each['claim']} ", badge(each["outcome"]), id=each["id"])
        yield tag("p", f"In the study: {each['study']}.")
        if each["needs"]:
            yield folded("The runs that would decide it there", bullets(each["needs"]))
        yield from _parts(each["parts"], "At the study's setting", "For robustness")
    beyond = (row for setup in setups for row in as_rows(setup, list(question.beyond(setup))))
    yield from _parts(beyond, "Beyond the claims", "Beyond the claims")

    exhibit = None
    for exhibit in question.exhibits(name, setups):
        exhibit.save_figures(out)
        for file in exhibit.figures:
            yield tag("a", tag("img", src=file, alt=f"{file}. {exhibit.caption}"), href=file)
        yield folded(f"Tables. {exhibit.caption}", tag("pre", exhibit.text))
    if exhibit is None:
        yield tag("p", f"No figure: the folder lacks the runs of experiments/question.py {name}.")


def _parts(parts: Iterable[Record], counting: str, others: str) -> Blocks:
    for (counts, budget), group in groupby(parts, itemgetter("counts", "budget")):
        yield tag("h4", f"{counting if counts else others}, under {budget}")
        rows = [[part["part"], part["ours"], badge(part["verdict"])] for part in group]
        yield grid(["What is tested", "Ours", "Verdict"], rows)


def runs(results: Results) -> Blocks:
    yield tag("h2", "All runs")
    yield tag("p", "A run enters a transition's fit only if its size has a positive control.")
    rows = []
    for key, curve in results.curves.items():
        shared, protocol = dict(sorted(key)), curve.runs[0]["settings"]["protocol"]
        usual = traits(under(protocol if protocol in PROTOCOLS else "laptop").essentials())
        own = {n: shared.get(n) for n in usual | shared if usual.get(n) != shared.get(n)}
        label = command({"ops": curve.task, "protocol": protocol} | own)
        widths = ", ".join(map(str, sorted({width for width, _ in curve.shapes})))
        tokens = f"{sum(run['tokens'] for run in curve.runs) / len(curve.runs):,.0f}"
        fit = results.controlled(curve)
        found = "" if isinstance(fit.transition, str) else f"{fit.transition}, of {len(fit.runs)}"
        rows.append([label, widths, str(len(curve.runs)), tokens, found])
    header = ["Task and flags", "Widths", "Runs", "Tokens a run", "Transition, and its runs"]
    yield grid(header, sorted(rows))
    if results.left_out:
        yield tag("h3", "Left out", id="left-out")
        yield bullets(f"{folder.name}: {reason}" for folder, reason in results.left_out.items())
