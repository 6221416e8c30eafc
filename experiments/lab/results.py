"""A folder of finished runs, sorted into curves. Nothing here knows which runs were planned."""

import json
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.curves import MAY_VARY, Curve
from experiments.lab.settings import Settings, under
from experiments.lab.summary import Record

DISTINCT, REPEATS = "distinct equations", "equations with repeats"
# What an experiment varies, at its plain value. All other settings make up a setup.
PLAIN: dict[str, Any] = {"ops": "sum", "vocab": 20, "no_steps": False}
PLAIN |= dict.fromkeys(["curriculum", "switch_on_stop", "flat_share", "held_triples", "freeze"])
PLAIN |= dict.fromkeys(["init_from", "init_digest", "init_only", "number_line"])


@dataclass(frozen=True)
class Family:
    """Runs that differ only in shape and seed."""

    traits: dict[str, Any]  # their other settings, and `parent`: the task that they started from
    curve: Curve


@dataclass(frozen=True)
class Results:
    families: list[Family]
    folders: dict[str, Path] = field(default_factory=dict)  # by identity
    left_out: dict[Path, str] = field(default_factory=dict)  # with the reason

    def setups(self) -> dict[str, "Setup"]:
        """For each kind of data, the protocol and budget that most runs share."""
        found = {}
        for kind in DISTINCT, REPEATS:
            votes: Counter[str] = Counter()
            bases = {}
            for family in sorted(self.families, key=_easiest_first):
                base = replace(family.curve.planned[0], **PLAIN)
                if base.repeats == (kind == REPEATS):
                    bases[key := json.dumps(_traits(base))] = base
                    votes[key] += len(family.curve.done)
            usual = under("repeats" if kind == REPEATS else "laptop")
            found[kind] = Setup(kind, bases[votes.most_common(1)[0][0]] if votes else usual, self)
        return found


@dataclass(frozen=True)
class Setup:
    """One protocol and budget, from which the runs of an experiment differ in a known way."""

    kind: str
    base: Settings
    results: Results

    def curve(self, ops: str, **changes: Any) -> Curve:
        """Without such runs, a curve that plans one and has none, and so can say what it lacks."""
        found = self.varied([], ops, **changes)
        return found.get((), Curve([replace(self.base, ops=ops, **changes)], {}))

    def varied(self, names: Collection[str], ops: str, **changes: Any) -> dict[Any, Curve]:
        """The curves that may also differ in the named settings, keyed by their values of those."""
        wanted = _traits(replace(self.base, ops=ops, **changes))
        return {
            tuple(_hashable(family.traits.get(name)) for name in names): family.curve
            for family in self.results.families
            if all(
                name in names or family.traits.get(name) == wanted.get(name)
                for name in family.traits | wanted
            )
        }

    @property
    def budget(self) -> str:
        s = self.base
        return (
            f"protocol {s.protocol}: {s.train_equations:,} {self.kind}, "
            f"{'up to ' * s.stop_rule}{s.steps:,} steps of {s.batch} {s.batching}"
        )


def read(folder: Path) -> Results:
    """Every run at any depth under the folder. A damaged record is an error."""
    found, left_out = {}, {}
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    for run in sorted({path.parent for path in folder.rglob(records.CHECKPOINT)}):
        if not (run / records.RESULT).exists():
            left_out[run] = "unfinished, or diverged"
    for run in sorted(path.parent for path in folder.rglob(records.RESULT)):
        settings, record = records.read_run(run)
        if settings.identity != record["identity"]:
            left_out[run] = "from a release that trains differently"
        else:
            found[run] = settings, record
    if not found:
        raise ValueError(f"{folder} holds no finished run: there is no {records.RESULT} to use")
    families = group(found.values())
    used = {id(record) for family in families for record in family.curve.done}
    for run, (_, record) in found.items():
        if id(record) not in used:
            left_out[run] = "another run has the same task, settings, shape and seed"
    folders = {s.identity: run for run, (s, record) in found.items() if id(record) in used}
    return Results(families, folders, left_out)


def group(runs: Iterable[tuple[Settings, Record]]) -> list[Family]:
    """One run of each shape and seed: if there are two, that whose data and tables follow it."""
    ordered = sorted(
        runs,
        key=lambda run: (run[0].data_seed != run[0].seed, run[0].table_seed != run[0].seed),
    )
    tasks = {settings.identity: settings.ops for settings, _ in ordered}
    cells: dict[str, dict[tuple[int, ...], tuple[Settings, Record]]] = {}
    for s, record in ordered:
        traits = _traits(s)
        if s.init_digest:
            traits["parent"] = tasks.get(s.init_digest, s.init_digest)
        cell = s.seed, s.width, s.layers
        cells.setdefault(json.dumps(traits), {}).setdefault(cell, (s, record))
    families = []
    for key, by_cell in sorted(cells.items()):
        members = [by_cell[cell] for cell in sorted(by_cell)]
        curve = Curve([s for s, _ in members], {s.identity: record for s, record in members})
        families.append(Family(json.loads(key), curve))
    return families


def _traits(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in settings.essentials().items() if name not in MAY_VARY}


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _easiest_first(family: Family) -> tuple[int, int]:
    """Breaks a tie between setups, as in a folder that holds only a grid of depths."""
    return family.traits["depth"], family.traits["operands"]
