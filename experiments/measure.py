"""Store what the report needs of each model's weights, so that the weights can be left out.

Writes measures.json, a few kB, beside each model that has learned its task or has the shape that
the study probes. The report then reads that file in place of the weights.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from tqdm import tqdm

from experiments.lab import records
from experiments.lab.analysis import history, results, shape_of
from experiments.lab.probes import measures
from experiments.lab.probes.stored import has_weights
from experiments.lab.studies.embeddings import STUDYS_SHAPE
from listops import console


def main() -> None:
    parser = console.Parser(description=__doc__)
    parser.add_argument(
        "--results", required=True, type=Path, metavar="DIR", help="with runs at any depth"
    )
    given = parser.parse_args()
    runs = [run for curve in results.read(given.results).curves.values() for run in curve.runs]
    wanted = [run for run in runs if history.learned(run) or shape_of(run) == STUDYS_SHAPE]
    with_weights = [run for run in wanted if has_weights(run)]
    if not with_weights:
        raise ValueError(f"{given.results} holds no {records.MODEL} of a model that has learned")
    for run in tqdm(with_weights, "models", leave=False):
        records.write_measures(run["folder"], run["identity"], measures.fresh(run["folder"]))
    lost = sum(not measures.available(run) for run in wanted)
    print(f"Wrote {records.MEASURES} for {len(with_weights):,} models.")
    print(f"Models with neither weights nor measures: {lost:,}")


if __name__ == "__main__":
    console.run(main)
