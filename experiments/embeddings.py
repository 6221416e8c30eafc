"""Do a model's embeddings put the digits in order, and part the odd from the even?

Claim C5; the study's figure 3. Reads stored runs, and takes seconds. A run whose model is gone
is read from its record, which holds the digits' embeddings alone.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

import numpy as np

from experiments.lab import records, studies
from experiments.lab.figures import plots
from experiments.lab.figures.tables import table
from experiments.lab.probes import embeddings
from experiments.lab.probes.stored import StoredModel, readable
from experiments.lab.sweeps import flags
from listops import console, encode
from listops.digits import VALUES, digits_of
from minigpt.backend import Array


def embeddings_of(run: Path) -> tuple[Array, str]:
    """With the name of each row. The digits come first."""
    if (run / records.RESULT).exists() and not (run / records.MODEL).exists():
        digits = np.array(records.read_record(run)["digit_embeddings"])
        return digits, digits_of(len(digits))
    stored = StoredModel.of(run)
    names = embeddings.symbols(stored.config.vocab, stored.task.modulus)
    return stored.model.parameters["token_embedding"][encode(names)], names


def main() -> int:
    parser = console.Parser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--run", nargs="+", type=Path, help="folders or model files")
    flags.add_recorded(source)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    flags.add_format(parser)
    given = parser.parse_args()
    if given.recorded:  # which refuses the flags that are for --run
        return studies.launch("embeddings")
    found = []
    for at, (vectors, names) in readable(given.run, embeddings_of).items():
        run, picture = given.run[at], f"embeddings_{at}.{given.figure_format}"
        plots.save(embeddings.figure(vectors, names, str(run)), given.out / picture)
        digits = vectors[[name in VALUES for name in names]]
        found.append({"run": str(run), "figure": picture} | embeddings.measures(digits))
    records.write_findings(given.out / "embeddings.json", found)
    header = ["run", *embeddings.COLUMNS, "figure"]
    print(table(header, [[entry[key] for key in header] for entry in found]))
    return 1 if len(found) < len(given.run) else 0


if __name__ == "__main__":
    console.run(main)
