"""Which of the study's claims hold? Verdicts, figures and a page, from records alone.

Writes DIR/index.html, its PNGs and DIR/claims.json. Trains nothing.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from tqdm import tqdm

from experiments.lab import records, results
from experiments.lab.claims import CLAIMS, decide
from experiments.lab.report import page, sections
from listops import console

COMMITTED = Path(__file__).resolve().parent / "results" / "study"
TITLE = "How many parameters does ListOps need?"


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--results",
        type=Path,
        default=COMMITTED,
        metavar="DIR",
        help="a folder with runs at any depth (default: the project's own)",
    )
    given = parser.parse_args()
    found = results.read(given.results)
    given.out.mkdir(parents=True, exist_ok=True)
    for folder, reason in found.left_out.items():
        print(f"left out: {folder}: {reason}", file=sys.stderr)

    findings = [decide(claim, found) for claim in tqdm(CLAIMS, "verdicts", leave=False)]
    blocks = [
        *sections.summary(found, findings, given.out),
        *sections.claims(found, tqdm(findings, "figures", leave=False), given.out),
        *sections.questions(found, given.out),
        *sections.runs(found),
    ]
    records.write_findings(given.out / "claims.json", (each.as_json() for each in findings))
    records.write_text(given.out / "index.html", page.document(TITLE, blocks))
    for each in findings:
        print(f"{each.claim.id:<4}{each.verdict:<14}{each.claim.statement}")
    print(f"\n{len(found.folders):,} runs: {sections.tally(findings)}.")
    print(f"Open {given.out / 'index.html'}")


if __name__ == "__main__":
    console.run(main)
