"""Store what the report needs of each model's weights, so that the weights can be left out.

Writes measures.json, a few kB, beside the record of each run that has its weights: from best.npz,
or else from model.npz. The report then reads that file in their place.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

from tqdm import tqdm

from experiments.lab import records
from experiments.lab.analysis import results
from experiments.lab.probes import measures, mechanism_measures
from experiments.lab.probes.stored import scored_model
from experiments.lab.training import progress
from listops import console
from listops.errors import BadInput


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument(
        "--results", required=True, type=Path, metavar="DIR", help="with runs at any depth"
    )
    parser.add_argument(
        "--mechanisms",
        action="store_true",
        help="also ablate the models that have learned, or have --keep-every; seconds for each",
    )
    given = parser.parse_args()
    runs = [run for curve in results.read(given.results).curves.values() for run in curve.runs]
    models = [run for run in runs if scored_model(run["folder"]).exists()]
    if not models:
        raise BadInput(f"{given.results} holds no {records.MODEL} to measure")
    failed = 0
    for run in progress.over(models, "measuring", " models"):
        try:
            records.write_measures(folder := run["folder"], run["identity"], measures.fresh(folder))
            if given.mechanisms and mechanism_measures.is_wanted(run):
                found = mechanism_measures.fresh(folder)
                records.write_measures(folder, run["identity"], found, records.MECHANISM)
        except records.UNREADABLE as error:
            tqdm.write(f"left out: {run['folder']}: {error}", file=sys.stderr)
            failed += 1
    print(f"Wrote {records.MEASURES} for {len(models) - failed:,} of {len(runs):,} runs.")
    return 1 if failed else 0


if __name__ == "__main__":
    console.run(main)
