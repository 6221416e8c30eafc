"""Which sublayers does a model need, and along which path does an operand reach its result?

Replaces each sublayer by its mean, then patches activations between equations that differ in one
operand. Beyond the study. Reads a stored run, and takes seconds.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from experiments.lab import records, studies
from experiments.lab.figures import plots
from experiments.lab.figures.tables import score_table
from experiments.lab.probes import interventions
from experiments.lab.probes.stored import StoredModel
from experiments.lab.sweeps import flags
from listops import console


def main() -> int:
    parser = console.Parser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--run", help="a run's folder, or a model file")
    flags.add_recorded(source)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--ops", metavar="TASK", help="of the test set (default: the run's)")
    parser.add_argument("--count", type=flags.positive, default=1_000, help="of equations")
    parser.add_argument("--expression", help="its shape is patched, with random digits")
    flags.add_format(parser)
    given = parser.parse_args()
    if given.recorded:  # which refuses the flags that are for --run
        return studies.launch("inside")
    found = interventions.examine(
        StoredModel.of(given.run), given.ops, given.count, given.expression
    )
    picture = given.out / f"inside.{given.figure_format}"
    plots.save(interventions.figure(found), picture)

    patched = {name: each.tolist() for name, each in found.patched.items()}
    entry = {"run": given.run} | found._asdict() | {"patched": patched}
    records.write_findings(given.out / "inside.json", [entry])
    print(score_table("replaced by its mean", found.mean_replaced))
    print(f"The changed operand moves the choice of the result by {found.logits:.2f} logits.")
    print(f"Figure: {picture}")
    return 0


if __name__ == "__main__":
    console.run(main)
