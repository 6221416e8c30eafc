"""Do a model's embeddings put the digits in order, and part the odd from the even?

Claim C5; the study's figure 3. Reads stored runs, and takes seconds. A run whose model is gone
is read from its record, which holds the digits' embeddings alone.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import numpy as np

from experiments.lab import embedding_probe, plots, records
from experiments.lab.questions import Asker
from experiments.lab.tables import table
from listops import console
from minigpt.backend import Array

COLUMNS = ["band", "band_centred", "band_p", "order", "parity"]


def embeddings_of(run: Path) -> Array:
    if (run / records.RESULT).exists() and not (run / records.MODEL).exists():
        return np.array(records.read_record(run)["digit_embeddings"])
    return Asker.of(run).model.parameters["token_embedding"]


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--run", required=True, nargs="+", type=Path, help="folders or model files")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    given = parser.parse_args()
    found = []
    for at, (run, vectors) in enumerate([(run, embeddings_of(run)) for run in given.run]):
        picture = f"embeddings_{at}.png"
        plots.save(embedding_probe.figure(vectors, str(run)), given.out / picture)
        found.append({"run": str(run), "figure": picture} | embedding_probe.measures(vectors[:10]))
    records.write_findings(given.out / "embeddings.json", found)
    header = ["run", *COLUMNS, "figure"]
    print(table(header, [[entry[key] for key in header] for entry in found]))


if __name__ == "__main__":
    console.run(main)
