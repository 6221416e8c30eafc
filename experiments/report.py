"""Which of the study's claims hold? Verdicts, figures and a page, from records alone.

Writes DIR/index.html, its figures and DIR/claims.json. DIR/figure-1 to figure-6 are the study's
figures, redrawn from the runs at its setting. Trains nothing.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments.lab import records
from experiments.lab.report import opening, page, sections
from experiments.lab.report.pictures import Pictures
from experiments.lab.report.pieces import Job, Report
from experiments.lab.sweeps import flags, workers
from experiments.lab.training import progress
from listops import console

TITLE = "How many parameters does ListOps need?"
MOST_WORKERS = 8  # each reads every record, and the slowest piece sets the pace beyond that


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
    flags.add_format(parser, "the figures, beside the page's PNGs")
    parser.add_argument("--workers", type=flags.positive, metavar="N", help="default: all cores")
    given = parser.parse_args()
    report = Report(given.results, given.baseline, Pictures(given.out, given.figure_format))
    questions, found = report.questions, report.results
    given.out.mkdir(parents=True, exist_ok=True)
    found.left_out |= report.unusable()
    for folder, reason in found.left_out.items():
        print(f"left out: {folder}: {reason}", file=sys.stderr)

    jobs: list[Job] = [(Report.section, name) for name in questions]
    jobs += [(Report.figure, number) for number in report.figures]
    jobs += [(Report.main_figure, number) for number in report.figures[:1]]
    jobs += [(Report.headline, name) for name, each in questions.items() if each.headline]
    count = given.workers or min(workers.cores(), MOST_WORKERS)
    made = dict(progress.over(report.make_all(jobs, count), "page", " pieces", len(jobs)))

    def blocks(kind: object) -> list[page.Html]:
        return [block for job in jobs if job[0] is kind for block in made[job].blocks]

    findings = [each for job in jobs for each in made[job].findings]
    findings.sort(key=lambda each: (len(each["id"]), each["id"]))  # C9 before C10
    answers = [each for job in jobs for each in made[job].answers]
    body = [
        opening.screen(findings, blocks(Report.main_figure), answers),
        *sections.contents(found, questions),
        *sections.figures(blocks(Report.figure)),
        *sections.robustness(blocks(Report.headline), findings),
        *blocks(Report.section),
        *sections.best_checks(found),
        *sections.runs(found),
    ]
    records.write_text(given.out / "index.html", page.document(TITLE, body))
    records.write_findings(given.out / "claims.json", findings)
    for each in findings:
        print(f"{each['id']:<4}{each['outcome']:<19}{each['claim']}")
    print(f"\n{len(found):,} runs: {opening.tally(each['outcome'] for each in findings)}.")
    print(f"Open {given.out / 'index.html'}")


if __name__ == "__main__":
    console.run(main)
