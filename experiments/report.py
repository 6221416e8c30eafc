"""Which of the study's claims hold? Verdicts, figures and a page, from records alone.

Writes DIR/index.html, its PNGs and DIR/claims.json. Trains nothing.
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
from experiments.lab.report import page, sections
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

    findings: list[records.Record] = []
    blocks: list[page.Html] = []
    for name, question in tqdm(questions.items(), "questions", leave=False):
        setups = question.setups(found)
        own_findings = [judged(claim, setups) for claim in question.claims]
        blocks += sections.section(name, question, setups, own_findings, given.out)
        findings += own_findings
    findings.sort(key=lambda each: (len(each["id"]), each["id"]))  # C9 before C10
    summary = sections.summary(found, questions.values(), findings, given.out)
    document = page.document(TITLE, [*summary, *blocks, *sections.runs(found)])
    records.write_text(given.out / "index.html", document)
    records.write_findings(given.out / "claims.json", findings)
    for each in findings:
        print(f"{each['id']:<4}{each['outcome']:<19}{each['claim']}")
    print(f"\n{len(found):,} runs: {sections.tally(each['outcome'] for each in findings)}.")
    print(f"Open {given.out / 'index.html'}")


if __name__ == "__main__":
    console.run(main)
