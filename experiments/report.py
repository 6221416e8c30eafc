"""Which of the study's claims hold? Verdicts, figures and a page, from records alone.

Writes DIR/index.html, its figures and DIR/claims.json. DIR/figure-1 to figure-6 are the study's
figures, redrawn from the runs at its setting. Trains nothing.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from dataclasses import replace

from tqdm import tqdm

from experiments.lab import records, studies
from experiments.lab.analysis import results
from experiments.lab.analysis.curves import traits
from experiments.lab.analysis.findings import judged
from experiments.lab.figures.plots import FORMATS
from experiments.lab.report import opening, page, sections
from experiments.lab.report.pictures import Pictures, supplied
from listops import console

TITLE = "How many parameters does ListOps need?"


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--results",
        type=Path,
        default=records.COMMITTED,
        metavar="DIR",
        help="a folder with runs at any depth (default: the project's own)",
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="RUN", help="also judge the claims at this run's settings"
    )
    parser.add_argument(
        "--format", choices=FORMATS, default="png", help="of the figures, beside the page's PNGs"
    )
    given = parser.parse_args()
    questions = {name: studies.load(name) for name in studies.NAMES}
    if given.baseline:
        settings = records.read_record(given.baseline)["settings"]
        own = {n: settings[n] for n in (*traits(settings), "steps", "protocol") if n != "ops"}
        own["study_validation"] = settings.get("study_validation")
        for name, question in questions.items():
            questions[name] = replace(question, baselines={**question.baselines, "own": own})
    found = results.read(given.results)
    given.out.mkdir(parents=True, exist_ok=True)
    for folder, reason in found.left_out.items():
        print(f"left out: {folder}: {reason}", file=sys.stderr)

    pictures = Pictures(given.out, given.format)
    asked = [(question, question.setups(found)) for question in questions.values()]
    findings: list[records.Record] = []
    blocks: list[page.Html] = []
    for name, (question, setups) in zip(
        tqdm(questions, "questions", leave=False), asked, strict=True
    ):
        own_findings = [judged(claim, setups) for claim in question.claims]
        blocks += sections.section(name, question, setups, own_findings, pictures)
        findings += own_findings
    findings.sort(key=lambda each: (len(each["id"]), each["id"]))  # C9 before C10
    figures = supplied(asked)
    main_figure = pictures.responsive("1", figures["1"]) if "1" in figures else None
    top = [
        opening.screen(findings, main_figure),
        *sections.contents(found, questions),
        *sections.figures(figures, pictures),
        *sections.robustness(asked, findings, pictures),
    ]
    document = page.document(
        TITLE, [*top, *blocks, *sections.best_checks(found), *sections.runs(found)]
    )
    records.write_text(given.out / "index.html", document)
    records.write_findings(given.out / "claims.json", findings)
    for each in findings:
        print(f"{each['id']:<4}{each['outcome']:<19}{each['claim']}")
    print(f"\n{len(found):,} runs: {opening.tally(each['outcome'] for each in findings)}.")
    print(f"Open {given.out / 'index.html'}")


if __name__ == "__main__":
    console.run(main)
