"""What the questions need of a model's mechanism, kept beside its record. Internal.

Measuring takes seconds for each model, so the report reads only these files, and never the weights.
"""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from experiments.lab import records
from experiments.lab.analysis import history
from experiments.lab.probes import mechanism
from experiments.lab.probes.forced import Steps
from experiments.lab.probes.stored import StoredModel, can_measure, fault_in, is_sound, scored_model
from experiments.lab.records import MECHANISM, Record

EQUATIONS, ON_THE_WAY = 1_000, 200  # test equations for the scored model, and for each earlier one


class Point(NamedTuple):
    """One of the models that a run kept on its way."""

    step: int
    accuracy: float
    kept: float
    dropped: float
    on_operands: float  # in the layer that gives them most
    first_frequency: float  # its share of the embeddings' variance


class Mechanism(NamedTuple):
    frequencies: list[int]
    scores: dict[str, float]
    forming: list[Point]


def is_wanted(run: Record) -> bool:
    scored = run | (run.get("at_best_point") or {})
    return history.learned(scored) or any(mechanism.kept_models(run["folder"]))


def fresh(folder: Path) -> Record:
    """An entry of mechanism.json, to four places."""
    stored = StoredModel.of(path := scored_model(folder))
    equations = stored.probe_set(stored.usual_ops, min(EQUATIONS, stored.settings.test_equations))
    entry = mechanism.examine(stored, stored.usual_ops, equations)
    fewer = Steps.of(equations[:ON_THE_WAY], stored.task.modulus)
    entry["forming"] = mechanism.forming(folder, entry["frequencies"], fewer)
    found: Record = json.loads(json.dumps(entry), parse_float=lambda text: round(float(text), 4))
    return {"weights": path.name} | found


def of(run: Record, measuring: bool) -> Mechanism | None:
    """From the run's file, or else from its weights if there is time for `measuring`."""
    if is_sound(run["folder"] / MECHANISM, lambda path: _from_file(run)):
        return _from_file(run)
    return _from_weights(run["folder"]) if measuring and can_measure(run) else None


def faults(run: Record) -> Iterator[str]:
    return fault_in(run["folder"] / MECHANISM, lambda path: _from_file(run))


def _from_file(run: Record) -> Mechanism:
    found = records.read_measures(run["folder"], run["identity"], MECHANISM)
    with records.damage(run["folder"] / MECHANISM):
        return _unpacked(found)


@cache
def _from_weights(folder: Path) -> Mechanism:
    return _unpacked(fresh(folder))


def _unpacked(entry: Record) -> Mechanism:
    scores = {name: entry[name] for name in ("accuracy", "kept", "dropped", "control", "explained")}
    scores |= {f"{x} {n}": entry[x][n] for x in ("line", "curve") for n in ("kept", "control")}
    scores["degree"] = entry["curve"]["degree"]
    scores |= {f"mod {d} from period {d}": own[d] for d, own in entry["periods"].items()}
    needed = min(entry["heads"], key=lambda head: head["blind"])
    scores |= {name: needed[name] for name in ("layer", "head", "blind")}
    layouts = [(x["exact"], (1 - x["exact"]) * x["count"]) for x in entry["layouts"].values()]
    scores["faults"] = round(sum(count for _, count in layouts))
    scores["by layout"] = round(sum(count for exact, count in layouts if exact < 0.5))
    points = [
        Point(
            p["step"], p["accuracy"], p["kept"], p["dropped"], max(p["on_operands"]), p["power"][0]
        )
        for p in entry["forming"]
    ]
    return Mechanism(list(entry["frequencies"]), scores, points)
