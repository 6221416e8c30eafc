"""What the report needs of a model, in small files that stand in for its weights."""

import json
from collections.abc import Callable, Sequence

import numpy as np

from experiments.lab import records
from experiments.lab.digits import cosines
from experiments.lab.intervals import FEWEST_SEEDS
from experiments.lab.probes.activations import SUBLAYERS, log_ratios, operand_share, test_set
from experiments.lab.probes.mechanism import mechanism
from experiments.lab.records import Record, require_numbers
from experiments.lab.run import Run
from experiments.lab.runs import Runs
from listops import console
from listops.errors import BadInput, notice
from minigpt.backend import Array

__all__ = ["GENERAL", "MECHANISM", "compared", "densities", "histogram", "read", "write"]

GENERAL, MECHANISM = "measures.json", "mechanism-measures.json"
KIND, FORMAT = "minigpt-listops model measures", 1  # to change a measure, raise the format
EQUATIONS, ON_THE_WAY = 1_000, 200  # test equations for the model, and for each earlier one
ADDING = "max,med,sum", "sum"  # the tasks whose sublayers are measured, on sums
BIN = 0.05  # of a log ratio. Bin n starts at n · BIN, so that models' histograms can be added.


def read(run: Run, name: str = GENERAL, measure: bool = True) -> Record | None:
    """A run's measures from that file, or else from its weights. What is damaged is named."""
    path = run.folder / name
    try:
        if path.exists():
            found = records.read_json(path, KIND, FORMAT)
            if found.get("identity") != run.record["identity"]:
                raise BadInput(f"{path} is from another run: write it again with measure.py")
            with records.damage(path):
                _check(found, name, run.settings.vocab)
            return found
    except records.UNREADABLE as error:
        notice(f"left out: {console.cause_of(error)}")
    try:
        return FRESH[name](run) if measure and run.weights.exists() else None
    except records.UNREADABLE as error:
        notice(f"left out: {console.cause_of(error)}")
        return None


def write(run: Run, name: str = GENERAL) -> None:
    about = dict(kind=KIND, format=FORMAT, identity=run.record["identity"])
    records.write_json(run.folder / name, about | {"weights": run.weights.name} | FRESH[name](run))


def _general(run: Run) -> Record:
    s, matrix = run.settings, cosines(run.model.parameters["token_embedding"])
    layers = []
    if s.ops in ADDING and not s.no_steps:
        equations = test_set(run, "sum", min(EQUATIONS, s.test_equations))
        shares, _ = operand_share(run.model, equations)
        for ratios, share in zip(log_ratios(run.model, equations), shares, strict=True):
            histograms = dict(zip(SUBLAYERS, map(histogram, ratios), strict=True))
            layers.append(histograms | {"operand_share": float(share.mean())})
    pairs = matrix[np.triu_indices_from(matrix, 1)]
    return {"token_cosines": pairs.round(3).tolist(), "layers": layers}


def histogram(values: Array) -> Record:
    bins = np.floor(values.ravel() / BIN).astype(int)
    counts = {"first_bin": int(bins.min()), "counts": np.bincount(bins - bins.min()).tolist()}
    return {"mean": float(values.mean()), "variance": float(values.var())} | counts


def densities(*groups: Sequence[Record]) -> list[Array]:
    """Shared bin edges, and then the density over all the histograms of each group."""

    def bins_of(h: Record) -> Array:
        return np.repeat(h["first_bin"] + np.arange(len(h["counts"])), h["counts"])

    bins = [np.concatenate([*map(bins_of, group)]) for group in groups]
    edges = np.arange(min(map(np.min, bins)), max(map(np.max, bins)) + 3, 2)
    return [edges * BIN, *(np.histogram(each, edges, density=True)[0] / BIN for each in bins)]


def compared(runs: Runs) -> Runs:
    """Keeps all3 and sum to the study's shape, width 128 with 3 layers, if it has enough seeds."""
    theirs = runs.where(width=128, layers=3)
    if all(len(theirs.where(ops=task).by("seed")) >= FEWEST_SEEDS for task in ADDING):
        return runs.where(lambda run: run in theirs or run.settings.ops not in ADDING)
    return runs


def _mechanism(run: Run) -> Record:
    entry = mechanism(run, None, min(EQUATIONS, run.settings.test_equations), ON_THE_WAY)
    rounded: Record = json.loads(json.dumps(entry), parse_float=lambda text: round(float(text), 4))
    return rounded


FRESH: dict[str, Callable[[Run], Record]] = {GENERAL: _general, MECHANISM: _mechanism}


def _check(found: Record, name: str, vocab: int) -> None:
    if name == GENERAL:
        require_numbers(found["token_cosines"], range(vocab * (vocab - 1) // 2))
        for layer in found["layers"]:
            require_numbers(layer, ["operand_share"])
            for each in map(layer.__getitem__, SUBLAYERS):
                require_numbers(each, ["mean", "variance", "first_bin"])
                require_numbers(each["counts"], range(len(each["counts"]) or 1))
    else:
        require_numbers(found, ["accuracy", "explained"])
        for each in found, found["line"], found["curve"]:
            require_numbers(each, ["kept", "dropped", "control"])
        for point in found["forming"]:
            require_numbers(point, ["step", "accuracy", "kept", "dropped"])
            require_numbers([*point["power"], max(point["on_operands"])], [0, -1])
        len(found["frequencies"])
