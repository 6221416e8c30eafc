"""What the page says, from top to bottom. Figures are saved as they come."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from experiments.lab import plots
from experiments.lab.claims import Finding, Trial
from experiments.lab.report import Exhibit, beyond, evidence
from experiments.lab.report.page import Html, badge, bullets, folded, grid, tag
from experiments.lab.results import DISTINCT, Results, Setup
from experiments.lab.verdicts import CONTRADICTED, SUPPORTED, UNDECIDED

Blocks = Iterator[Html]
VERDICTS = SUPPORTED, CONTRADICTED, UNDECIDED


def _shown(exhibits: Iterable[Exhibit], setup: Setup, out: Path) -> Blocks:
    for name, text, figure in exhibits:
        about = f"{name.replace('_', ' ')}, {setup.kind}"
        if figure:
            file = f"{name}_{'distinct' if setup.kind == DISTINCT else 'repeats'}.png"
            figure.supxlabel(f"Under {setup.budget}.", fontsize="small", parse_math=False)
            plots.save(figure, out / file)
            yield tag("a", tag("img", src=file, alt=f"Figure: {about}"), href=file)
        if text:
            yield folded(f"Table: {about}", tag("pre", text))


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.verdict for finding in findings)
    return ", ".join(f"{counts[v]} {v}" for v in VERDICTS)


def _by_data(finding: Finding) -> Html:
    """An undecided claim may have most of its parts supported, and a contradicted one too."""
    lines = []
    for trial in (each for each in finding.trials if each.counts):
        counts = Counter(part.verdict for part in trial.parts)
        said = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
        lines.append(tag("div", f"{trial.setup.kind}: {said}"))
    return tag("div", *lines)


def summary(results: Results, findings: Sequence[Finding], out: Path) -> Blocks:
    yield tag(
        "p",
        "The claims of ",
        tag("i", "The Role of Task Complexity in Emergent Abilities of Small Language Models"),
        f" (2024), held against {len(results.folders):,} training runs: {tally(findings)}. "
        "A verdict holds for the data and the budget that stand beside it, and says nothing about "
        "another budget. Intervals are 95%, over seeds. All3 is the task max,med,sum.",
    )
    if results.left_out:
        count = (
            f"Runs in the folder that are in no figure and no verdict: {len(results.left_out):,}"
        )
        yield tag("p", tag("a", count, href="#left-out"), ".")
    if figure := evidence.headline(results.setups().values()):
        plots.save(figure, out / "headline.png")
        yield tag("img", src="headline.png", alt="Accuracy against parameters, by task and data")
    rows = [
        [
            tag("a", f.claim.id, href=f"#{f.claim.id}"),
            f.claim.statement,
            badge(f.verdict),
            _by_data(f),
        ]
        for f in findings
    ]
    yield grid(["", "Claim", "Verdict", "Its parts, by data"], rows)


def claims(results: Results, findings: Iterable[Finding], out: Path) -> Blocks:
    setups = results.setups().values()
    drawn: dict[tuple[Callable[..., object], str], list[Html]] = {}  # some claims share a figure
    yield tag("h2", "The claims")
    for finding in findings:
        claim, draw = finding.claim, evidence.EVIDENCE[finding.claim.id]
        yield tag("h3", f"{claim.id}. {claim.statement} ", badge(finding.verdict), id=claim.id)
        yield tag("p", f"The study: {claim.study}.")
        if finding.needs:
            yield folded("The runs that would decide it", bullets(finding.needs))
        for setup in setups:  # runs that are too few for a verdict still get their figure
            for trial in finding.trials:
                yield from _parts(trial) if trial.setup.kind == setup.kind else ()
            if (key := (draw, setup.kind)) not in drawn:
                drawn[key] = list(_shown(draw(setup), setup, out))
            yield from drawn[key]


def _parts(trial: Trial) -> Blocks:
    aside = "" if trial.counts else " (for comparison; it does not count)"
    yield tag("h4", f"Under {trial.setup.budget}{aside}: ", badge(trial.verdict))
    rows = [[part.name, str(part.estimate), badge(part.verdict)] for part in trial.parts]
    yield grid(["Part, with what the claim needs", "Ours", "Verdict"], rows)


def questions(results: Results, out: Path) -> Blocks:
    yield tag("h2", "Beyond the claims")
    for question, (answer, source) in beyond.QUESTIONS.items():
        yield tag("h3", question)
        found = [(setup, each) for setup in results.setups().values() if (each := answer(setup))]
        for setup, (sentence, exhibit) in found:
            yield tag("p", f"{sentence} (Under {setup.budget}.)")
            yield from _shown([exhibit], setup, out)
        if not found:
            yield tag("p", f"No answer: the folder has no runs for this. They come from {source}.")


def runs(results: Results) -> Blocks:
    yield tag("h2", "All runs")
    rows = []
    for family in results.families:
        curve, parent = family.curve, family.traits.get("parent")
        widths = sorted({settings.width for settings in curve.planned})
        rows.append(
            [
                curve.label + f" (from {parent})" * bool(parent),
                ", ".join(map(str, widths)),
                str(len(curve.done)),
                f"{sum(run['tokens'] for run in curve.done) / len(curve.done):,.0f}",
                "" if isinstance(curve.transition, str) else str(curve.transition),
            ]
        )
    yield grid(["Task and flags", "Widths", "Runs", "Tokens a run", "Transition"], rows)
    if results.left_out:
        yield tag("h3", "Left out", id="left-out")
        yield bullets(f"{folder.name}: {reason}" for folder, reason in results.left_out.items())
