"""A grid: the settings of a run for each combination of the lists among some keywords."""

import math
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from experiments.lab import protocols
from experiments.lab.keywords import as_type, flag_of, is_list
from experiments.lab.runs import planning
from experiments.lab.settings import DIGESTS, PATHS, Settings, checked, values_of
from listops.errors import BadInput
from listops.task_flags import UNUSED_TABLE

MOST_RUNS = 100_000
Keywords = dict[str, Any]  # of one run
Axes = dict[str, Collection[Any]]  # each keyword's values


def grid(**given: Any) -> list[Settings]:
    """The settings of a run for each combination of the lists among the keywords of `sweep`.

    `table_seed="seed"` gives each seed its own tables. `init_from=dict(ops="max")` starts each run
    from one that differs from it in just that way, and adds that parent to the grid.
    """
    planning.require_keywords(given, ["seeds"])
    axes: Axes = {name: values_of(name, value) for name, value in _with_seed_list(given).items()}
    # The sizes and seeds that are left out follow the protocol, which may itself be an axis.
    parts = [_with_usual_sizes(_with_files(keywords)) for keywords in _combinations(axes)]
    _require_few(sum(map(_count, parts)))
    planned = []
    for part in parts:
        for keywords in _combinations(part):
            planned += _with_parent(keywords)
    if given.get("table") and not any(settings.table for settings in planned):
        raise BadInput(f"{UNUSED_TABLE} {planned[0].ops}")
    return list({settings.identity: settings for settings in planned}.values())


def _with_seed_list(given: Keywords) -> Keywords:
    """Turns `seeds`, which is a count or a list, into the list `seed`."""
    if "seeds" in given and "seed" in given:
        raise BadInput("give seeds or seed, but not both")
    others = dict(given)
    seeds = others.pop("seeds", None)
    if seeds is None:
        return others
    if not is_list(seeds):
        seeds = range(min(as_type("seeds", seeds, int), MOST_RUNS + 1))
    return others | {"seed": seeds}


def _with_files(keywords: Keywords) -> Keywords:
    """Reads the table, and makes paths absolute: a relative parent would be looked for under the
    sweep's folder, and a worker may start in another folder."""
    paths = {}
    for name in PATHS:
        if keywords.get(name) and not isinstance(keywords[name], Mapping):
            path = Path(checked(name, keywords[name]))
            if name in DIGESTS and (str(path) == "-" or path.is_fifo()):
                cause = "each worker reads the file, and a pipe can be read only once"
                raise BadInput(f"a sweep's {flag_of(name)} must be a saved file: {cause}")
            paths[name] = str(path.absolute())
    return planning.with_table(keywords | paths)


def _with_usual_sizes(keywords: Keywords) -> Axes:
    usual = protocols.GRIDS[checked("protocol", keywords.get("protocol", "laptop"))]
    if isinstance(keywords.get("init_from"), str):  # a stored parent has its own shape
        usual = {"seed": usual["seed"]}
    axes: Axes = {name: [value] for name, value in keywords.items()}
    return axes | {name: values for name, values in usual.items() if name not in keywords}


def _combinations(axes: Axes) -> Iterator[Keywords]:
    _require_few(_count(axes))
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _count(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def _require_few(count: int) -> None:
    if count > MOST_RUNS:
        raise BadInput(f"a grid is limited to {MOST_RUNS:,} runs")


def _with_parent(keywords: Keywords) -> list[Settings]:
    """One run's settings, after those of its parent if that is to be trained too."""
    if keywords.get("table_seed") == "seed":
        keywords = keywords | {"table_seed": keywords["seed"]}
    changes = keywords.get("init_from")
    if not isinstance(changes, Mapping):
        return [planning.settings_from(keywords)]

    from_scratch = keywords | dict(init_from=None, init_only=None, freeze=None)
    # Parent and child share a shape, so its context must hold the equations of both.
    contexts = [_settings(each).context for each in (from_scratch, from_scratch | dict(changes))]
    context = {"context": keywords.get("context", max(contexts))}
    parent = _settings(from_scratch | context | dict(changes))
    digest = f"{parent.identity}-best" if parent.constant_rate else parent.identity
    inherited = {"init_from": parent.name, "init_digest": digest, "alphabet": parent.alphabet}
    inherited["separator"] = keywords.get("separator", parent.separator)
    child = planning.settings_from(keywords | context | inherited)
    if (child.config, child.alphabet) != (parent.config, parent.alphabet):
        raise BadInput(f"init_from={changes} gives a parent of another shape, or other tokens")
    return [parent, child]


def _settings(keywords: Keywords) -> Settings:
    return _with_parent(keywords)[-1]
