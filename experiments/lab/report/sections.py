"""What the page says, from top to bottom. Figures are saved as they come."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from experiments.lab.analysis import history
from experiments.lab.analysis.curves import Curve, shape_of, traits
from experiments.lab.analysis.findings import Setup, as_rows
from experiments.lab.analysis.results import Results, command
from experiments.lab.analysis.verdicts import VERDICTS
from experiments.lab.figures import progress
from experiments.lab.records import Record
from experiments.lab.report.opening import outcome, tally
from experiments.lab.report.page import Html, badge, bullets, folded, grid, tag
from experiments.lab.report.pictures import Panels, Pictures, caption
from experiments.lab.studies.question import Question
from experiments.lab.training.settings import PROTOCOLS, under

Blocks = Iterator[Html]
COUNTING, OTHERS = "At the study's setting", "For robustness"
FIGURES = (
    "These have the panels and axes of the study's figures, and come from our runs at its own "
    "setting, the protocol paper. All3 is the task that mixes max, med and sum. A size is drawn "
    "only if it has a control: the same training must learn all3, or the task itself, in a model "
    "at least as wide and as deep. A line under a figure names what it lacks."
)
ROBUSTNESS = (
    "Only runs at the study's own setting can replicate or refute a claim. Our cheaper protocols, "
    "laptop and repeats, show how robust it is. Each claim has parts, and a part is supported or "
    "contradicted if its 95% interval over seeds lies wholly on one side. From here on, each dot "
    "in a figure is a run, a diamond is a transition with its interval, and an arrowhead is one "
    "that lies beyond the sizes tried. An interval that ends in an arrow goes on past it."
)
LEAST_GAP = 0.02  # in accuracy, for a run to be listed with its best check


def contents(results: Results, questions: Mapping[str, Question]) -> Blocks:
    yield tag("p", f"This page rests on {len(results):,} training runs.")
    if results.left_out:
        count = (
            f"Runs in the folder that are left out, wholly or in part: {len(results.left_out):,}"
        )
        yield tag("p", tag("a", count, href="#left-out"), ".")
    titles = {"figures": "The study's figures, redrawn", "robustness": "How robust are the claims?"}
    titles |= {name: title(name, question) for name, question in questions.items()}
    titles |= {"best-check": "The best check against the last", "runs": "All runs"}
    yield folded("Contents", bullets(tag("a", text, href=f"#{n}") for n, text in titles.items()))


def title(name: str, question: Question) -> str:
    return (question.about or name).partition("\n\n")[0]


def figures(drawn: Iterable[Html]) -> Blocks:
    yield tag("h2", "The study's figures, redrawn", id="figures")
    yield tag("p", FIGURES)
    yield from drawn


def figure(number: str, panels: Panels, pictures: Pictures) -> Html:
    said = tag("figcaption", tag("b", f"{_name(number)}. "), caption(panels))
    return tag("figure", pictures.redraw(number, panels), said, id=f"figure-{number}")


def _name(number: str) -> str:
    return f"Figure {number.replace('-', ', by ')}"


def robustness(headlines: Iterable[Html], findings: Sequence[Record]) -> Blocks:
    yield tag("h2", "How robust are the claims?", id="robustness")
    yield tag("p", ROBUSTNESS)
    yield from headlines
    rows = []
    for each in findings:
        others = groupby((p for p in each["parts"] if not p["counts"]), itemgetter("baseline"))
        lines = [f"{name}: {tally((p['verdict'] for p in own), VERDICTS)}" for name, own in others]
        link = tag("div", tag("a", each["id"], href=f"#{each['id']}"), f". {each['claim']}")
        rows.append([link, outcome(each), tag("div", *(tag("div", x) for x in lines))])
    yield grid(["Claim", COUNTING, "Its parts at other settings"], rows)


def section(
    name: str,
    question: Question,
    setups: list[Setup],
    findings: Iterable[Record],
    pictures: Pictures,
) -> Blocks:
    yield tag("h2", title(name, question), id=name)
    yield from (tag("p", sentence) for setup in setups for sentence in question.answer(setup))
    if numbers := sorted({p.figure for p in question.panels for s in setups if s.counts}):
        links = (x for n in numbers for x in (" ", tag("a", _name(n), href=f"#figure-{n}"), "."))
        yield tag("p", "Redrawn above:", *links)
    for each in findings:
        yield tag("h3", f"{each['id']}. {each['claim']} ", badge(each["outcome"]), id=each["id"])
        yield tag("p", f"In the study: {each['study']}.")
        own = [part for part in each["parts"] if part["counts"]]
        yield from _parts(own, COUNTING) if own else [tag("h4", f"{COUNTING}: not tested")]
        if each["needs"]:
            yield folded("The runs that would decide it there", bullets(each["needs"]))
        yield from _parts((part for part in each["parts"] if not part["counts"]), OTHERS)
    beyond = (row for setup in setups for row in as_rows(setup, list(question.beyond(setup))))
    yield from _parts(beyond, "Beyond the claims")

    exhibit = None
    for exhibit in question.exhibits(name, setups):
        setup = exhibit.setup
        yield tag("h4", f"{COUNTING if setup.counts else OTHERS}: the runs under {setup.name}")
        for file, figure in exhibit.captioned().items():
            yield pictures.save(figure, file, f"{file}. {exhibit.caption}")
        yield folded(f"Tables. {exhibit.caption}", tag("pre", exhibit.text))
    if exhibit is None:
        yield tag("p", f"No figure: the folder lacks the runs of experiments/question.py {name}.")


def _parts(parts: Iterable[Record], heading: str) -> Blocks:
    for budget, group in groupby(parts, itemgetter("budget")):
        yield tag("h4", f"{heading}, under {budget}")
        rows = [[_tested(part), part["ours"], badge(part["verdict"])] for part in group]
        yield grid(["What is tested", "Ours", "Verdict"], rows)


def _tested(part: Record) -> str:
    if not part["caveat"]:
        return str(part["part"])
    return tag("div", part["part"], tag("div", tag("b", "Caveat: "), part["caveat"]))


def _flags(key: frozenset[Any], curve: Curve) -> str:
    """Its task, its protocol, and where it departs from that."""
    shared, protocol = dict(sorted(key)), curve.runs[0]["settings"]["protocol"]
    usual = traits(under(protocol if protocol in PROTOCOLS else "laptop").essentials())
    own = {n: shared.get(n) for n in usual | shared if usual.get(n) != shared.get(n)}
    return command({"ops": curve.task, "protocol": protocol} | own)


def best_checks(results: Results) -> Blocks:
    yield tag("h2", "The best check against the last", id="best-check")
    rows = []
    for key, curve in results.curves.items():
        flags = _flags(key, curve)
        for run, end in ((r, x) for r in curve.done for x in (r.get("at_stop"), r) if x):
            if best := end.get("at_best"):
                gap = history.score(best, curve.task) - history.score(end, curve.task)
                model = f"{progress.name_of(shape_of(run))}, seed {run['settings']['seed']}"
                cells = [_scored(end, end["steps"], curve), _scored(best, best["step"], curve)]
                rows.append((round(abs(gap), 6), [flags, model, *cells]))
    apart = [row for gap, row in sorted(rows, reverse=True) if gap >= LEAST_GAP]
    yield tag(
        "p",
        "The loss can spike, so a run under the stop rule is also scored at the check with its "
        "least validation loss. Verdicts use the last check. A run that went on past the rule is "
        f"compared twice, at the stop and at its end. Accuracy differs by {LEAST_GAP} or more in "
        f"{len(apart):,} of {len(rows):,} comparisons. The questions' tables give each transition "
        "at the best check too.",
    )
    if apart:
        yield tag("p", "The widest gaps come first, and our stricter accuracy is in brackets.")
        yield grid(["Task and flags", "Model", "At the last check", "At the best"], apart)


def _scored(scores: Record, step: int, curve: Curve) -> str:
    usual, strict = (history.score(scores, curve.task, strict=each) for each in (False, True))
    return f"{usual:.3f} ({strict:.3f}) at step {step:,}"


def runs(results: Results) -> Blocks:
    yield tag("h2", "All runs", id="runs")
    yield tag("p", "A run enters a transition's fit only if its size has a positive control.")
    rows = []
    for key, curve in results.curves.items():
        widths = ", ".join(map(str, sorted({width for width, _ in curve.shapes})))
        tokens = f"{sum(run['tokens'] for run in curve.runs) / len(curve.runs):,.0f}"
        fit = results.controlled(curve)
        found = "" if isinstance(fit.transition, str) else f"{fit.transition}, of {len(fit.runs)}"
        rows.append([_flags(key, curve), widths, str(len(curve.runs)), tokens, found])
    header = ["Task and flags", "Widths", "Runs", "Tokens a run", "Transition, and its runs"]
    yield grid(header, sorted(rows))
    if results.left_out:
        yield tag("h3", "Left out", id="left-out")
        yield bullets(f"{folder.name}: {reason}" for folder, reason in results.left_out.items())
