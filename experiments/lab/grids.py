"""From keywords to settings: one run's, or those of a run for each combination of lists."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, replace
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any

from experiments.lab import data_files, settings
from experiments.lab.records import BEST, MODEL, RESULT
from experiments.lab.run import PathLike, Stored, load_model
from experiments.lab.settings import BOOKKEEPING, PATHS, BadKeyword, Settings, checked, is_list
from listops import read_table
from listops.digits import CHARACTERS
from listops.errors import BadInput
from listops.task_flags import UNUSED_TABLE
from minigpt.backend import Array

WIDTHS = 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256
SIZES: dict[str, dict[str, Any]] = {  # what a protocol's grid has where a keyword is left out
    "laptop": dict(seed=range(3), width=WIDTHS[:8], layers=[2]),
    "repeats": dict(seed=range(3), width=WIDTHS[:8], layers=[2]),
    "paper": dict(seed=range(5), width=WIDTHS, layers=range(1, 7)),
    "paper-long": dict(seed=range(5), width=sorted({*WIDTHS} - {12, 24}), layers=range(2, 7)),
}
MOST_RUNS = 100_000


def require_keywords(given: Collection[str], others: Collection[str]) -> None:
    settings.require_known(given, [*settings.FLAGGED, "table_rows", *others])


def grid(**axes: Any) -> list[Settings]:
    """The settings of a run for each combination of the lists among the keywords of `sweep`.

    `table_seed="seed"` gives each seed its own tables. `init_from=dict(ops="max")` starts each run
    from one that differs from it in just that way, and adds that parent to the grid.
    """
    require_keywords(axes, ["seeds"])
    if "seeds" in axes and "seed" in axes:
        raise BadInput("give seeds or seed, but not both")
    if (seeds := axes.pop("seeds", None)) is not None:
        count = 0 if is_list(seeds) else settings.as_type("seeds", seeds, int)
        axes["seed"] = seeds if is_list(seeds) else range(min(count, MOST_RUNS + 1))
    cells = []
    for own in _product({name: axis(name, value) for name, value in axes.items()}):
        # A parent is looked for under the sweep's folder, and a worker may start in another.
        paths = (name for name in PATHS if own.get(name) and not isinstance(own[name], Mapping))
        own |= {name: str(Path(checked(name, own[name])).absolute()) for name in paths}
        usual = SIZES[checked("protocol", own.get("protocol", "laptop"))]
        usual = {"seed": usual["seed"]} if isinstance(own.get("init_from"), str) else usual
        cells.append({name: [x] for name, x in with_table(own).items()})
        cells[-1] |= {name: values for name, values in usual.items() if name not in own}
    _require_few(sum(math.prod(map(len, cell.values())) for cell in cells))
    planned = [s for cell in cells for own in _product(cell) for s in _with_parent(own)]
    if axes.get("table") and not any(s.table for s in planned):
        raise BadInput(f"{UNUSED_TABLE} {planned[0].ops}")
    return list({s.identity: s for s in planned}.values())


def axis(name: str, value: Any) -> list[Any]:
    """The values of a sweep's keyword. A flat list of tensors' names, or of weights, is one."""
    values = list(value) if is_list(value) else [value]
    item = {"freeze": str, "init_only": str, "digit_weights": Real}.get(name, ())
    if not values:
        raise BadInput(f"{name} has no values")
    if name in BOOKKEEPING - {"protocol", *PATHS} and len(values) > 1:
        raise BadInput(f"{name} changes no result, so a sweep cannot vary it")
    return [values] if all(isinstance(each, item) for each in values) else values


def _product(axes: Mapping[str, Collection[Any]]) -> Iterator[dict[str, Any]]:
    _require_few(math.prod(map(len, axes.values())))
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _require_few(count: int) -> None:
    if count > MOST_RUNS:
        raise BadInput(f"a grid is limited to {MOST_RUNS:,} runs")


def _with_parent(own: dict[str, Any]) -> list[Settings]:
    if own.get("table_seed") == "seed":
        own["table_seed"] = own["seed"]
    if not isinstance(changes := own.get("init_from"), Mapping):
        return [_with_sources(**own)]
    alone = own | dict(init_from=None, init_only=None, freeze=None)
    longest = max(_with_parent(x)[-1].context for x in (alone, alone | {**changes}))
    own = {"context": longest} | own
    *_, first = _with_parent(alone | {"context": own["context"]} | {**changes})
    digest = first.identity + "-best" * first.constant_rate
    inherited = {"init_from": first.name, "init_digest": digest, "alphabet": first.alphabet}
    child = _with_sources(**own | inherited)
    if (child.config, child.alphabet) != (first.config, first.alphabet):
        raise BadInput(f"init_from={changes} gives a parent of another shape, or other tokens")
    return [first, child]


def resolve(**given: Any) -> Settings:
    """One run's settings."""
    s = _with_sources(**with_table(given))
    if given.get("table") and not s.table:
        raise BadInput(f"{UNUSED_TABLE} {s.ops}")
    return s


def with_table(given: dict[str, Any]) -> dict[str, Any]:
    """A run holds the table itself, so it needs the file only here."""
    if given.get("table") is None:
        return given
    rows = read_table(checked("table", given["table"]), checked("modulus", given.get("modulus")))
    return given | {"table_rows": " ".join("".join(CHARACTERS[x] for x in row) for row in rows)}


def _with_sources(**given: Any) -> Settings:
    """Settings with what only files know: a parent's shape and task, and the data's digest."""
    if given.get("examples") is not None:
        given = {"ops": settings.EXAMPLES} | given
    if "ops" not in given:
        raise BadKeyword("ops is required: the task, such as max,med,sum; or give examples")
    shape: dict[str, Any] = {}
    if given.get("init_from") is not None and "init_digest" not in given:
        (model, its, *_), digest = parent(given["init_from"])
        shape = asdict(model.config) | {"dtype": model.dtype}
        if bool(its.examples) != bool(given.get("examples")):
            raise BadInput("--init-from cannot go between ListOps and --examples: tokens differ")
        task = ["table_seed", "median", "no_steps", "depth", "operands", "alphabet"]
        task += [] if given.get("modulus") or given.get("table") else ["modulus", "table_rows"]
        given = {name: getattr(its, name) for name in task} | given | {"init_digest": digest}
    s = Settings.under(**shape | given)
    for name, value in shape.items():
        if (needed := getattr(s.config, name, s.dtype)) != value:
            raise BadInput(f"{s.init_from} has {name} {value}, but this run needs {needed}")
    if shape and not s.examples and "context" not in given and s.needed_context > s.context:
        raise BadInput(
            f"these equations need a context of {s.needed_context}, but {s.init_from} has "
            f"{s.context}; to train on those that fit, give --context {s.context}"
        )
    if s.data is not None or s.examples is not None:
        s = replace(s, data_digest=data_files.digest_of(s))
    return _with_examples(s, "train_equations" in given) if s.examples else s


def _with_examples(s: Settings, capped: bool) -> Settings:
    """A run trains on all of its train split unless `capped`, and a child keeps its alphabet."""
    characters = {*"".join(data_files.equations(s))} - {"\n"}
    count = len(data_files.splits(s)["train"])
    if s.alphabet and (new := characters - {*s.alphabet}):
        raise BadInput(f"{s.init_from} has no token for {min(new)!r}, which is in {s.examples}")
    count = min(count, s.train_equations) if capped else count
    return replace(s, alphabet=s.alphabet or "".join(sorted(characters)), train_equations=count)


def parent(source: PathLike) -> tuple[Stored, str]:
    """A parent's weights, as `Run.model` has them, with their digest. That of a run's last weights
    is its identity, so that its children can be planned before it is trained."""
    path = Path(checked("init_from", source))
    stored = load_model(path / MODEL if path.is_dir() else path)
    if path.is_dir() and stored.reach and not (stored.final or (path / RESULT).exists()):
        cause = f"is unfinished or diverged, at step {stored.step or 0:,}"
        raise BadInput(f"--init-from {path} {cause}; finish it, or name a model file in it")
    if (path / BEST).exists() and (best := load_model(path / BEST)).step != stored.step:
        stored = best
    return stored, stored.final or settings.digest(stored.model.stack.buffer.tobytes())


def parent_weights(s: Settings, within: Path = Path()) -> Array | None:
    return parent(within / s.init_from)[0].model.stack.buffer[0] if s.init_from else None
