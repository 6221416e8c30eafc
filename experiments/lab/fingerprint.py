"""A few numbers that the code computes, stored with each run as `behaviour`, to notice an edit.

They are in float64, so a refactor or another processor moves them by far less than the tolerance,
and a changed formula by more. Stored runs hold them: a part may be added, but never redefined.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import listops
from experiments.lab.batches import Batches
from experiments.lab.rehearsal import miniature, rehearse
from experiments.lab.settings import Settings, digest
from listops import Task
from listops.digits import CHARACTERS, wrapped
from listops.rules import stream
from minigpt import GPT, Adam, Config, edits
from minigpt.backend import Array
from minigpt.kernels.comparison import scattered
from minigpt.layers import NO_TARGET
from minigpt.stack import split

TOLERANCE = 1e-8
LENGTH = 70  # tokens
DEFAULTS = Settings()
RELEASED = json.loads(Path(__file__).with_suffix(".json").read_bytes())  # of(DEFAULTS)
NO_RESULT = "settings", "training_version", "compiled", "seconds", "step_seconds"  # in a record
Parts = Mapping[str, Any]


def of(settings: Settings) -> dict[str, Any]:
    return of_formulas(settings) | _rehearsed(
        miniature(settings), edits.version("experiments.lab", "listops", "minigpt")
    )


def of_formulas(settings: Settings) -> dict[str, Any]:
    """Each formula alone, also at values that no tiny run meets, so that an edit can be named."""
    tasks = [] if settings.examples else map(settings.task, sorted(settings.operations))
    steps = np.linspace(0, settings.steps - 1, 5).astype(int).tolist()
    rates = [settings.schedule(step) / (settings.learning_rate or 1) for step in steps]
    return {
        "operations": _digest(map(_operation, tasks)),
        "generator": None if settings.examples else _generator(),
        "batches": _batches(settings.batching),
        **_model(_small(settings.config), edits.version("experiments.lab", "listops", "minigpt")),
        "schedule": _few(np.array(rates)),
    }


def edited(stored: Parts, settings: Settings, whole: bool = True) -> list[str]:
    """The parts in which today's code differs from the code that stored these."""
    take = of if whole else of_formulas
    if "training" in stored:
        return changed(stored, take(settings))
    # An older run lacks some parts or all. For those, its code is taken to be the released code.
    since = changed(RELEASED, take(DEFAULTS))
    own = changed(stored, of_formulas(settings)) if stored else []
    return own or (since if stored.keys().isdisjoint(since) else [])


def changed(stored: Parts | None, other: Parts | None) -> list[str]:
    """The parts that differ. One that was not stored does not count."""
    return [part for part, x in (other or {}).items() if not same((stored or {}).get(part), x)]


def key(part: str, s: Settings) -> tuple[Any, ...]:
    """Of the runs on one curve, those with the same key should have the same part."""
    if part in ("training", "scores"):
        return part, s.past_stop, bool(s.init_from), s.layers * bool(s.freeze or s.init_only)
    return part, {"operations": s.table_seed, "schedule": s.steps}.get(part, s.layers)


def same(stored: Any, found: Any) -> bool:
    if isinstance(stored, dict) and isinstance(found, dict):
        return not changed(stored, found)
    if isinstance(stored, list) and isinstance(found, list) and len(stored) == len(found):
        return all(map(same, stored, found))
    numbers = isinstance(stored, float) and isinstance(found, float)
    return abs(stored - found) <= TOLERANCE if numbers else stored in (None, found)


@lru_cache(maxsize=256)
def _rehearsed(tiny: Settings, edition: int) -> dict[str, Any]:
    """Scores go by name, so a record may gain a new one without outdating any run."""
    with np.errstate(all="ignore"):
        state, record = rehearse(tiny)
    by_name = defaultdict(list)
    for name, number in _numbers({k: x for k, x in record.items() if k not in NO_RESULT}):
        by_name[name].append(number)
    return {
        "training": _of_tensors(split(state.weights, tiny.config)),
        "scores": {name: _few(np.array(numbers))[0] for name, numbers in by_name.items()},
    }


def _numbers(x: Any, name: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(x, Mapping):
        yield from (found for key in sorted(x) for found in _numbers(x[key], key))
    elif isinstance(x, list | tuple):
        yield from (found for each in x for found in _numbers(each, name))
    elif isinstance(x, int | float):
        yield name, x


def _small(config: Config) -> Config:
    heads, layers = min(config.heads, 2), min(config.layers, 12)
    return replace(config, vocab=20, context=LENGTH, width=6 * heads, layers=layers, heads=heads)


@lru_cache(maxsize=64)
def _model(config: Config, edition: int) -> dict[str, list[float]]:
    """Each part has inputs of its own, so that an edit shows only in the part that has it."""
    found = {"initial weights": _of_tensors(GPT(config, dtype="float64", deviation=1))}
    tokens = (10 + 9.9 * scattered(2 * LENGTH + 2, 0)).astype(int).reshape(2, -1)
    model = _filled(config, 0.5)
    large = _filled(replace(config, layers=1), 8)  # for an edit that caps a value
    logits = model.logits(tokens[:, :-1]), large.logits(tokens[:, :-1]) / 100
    found["forward pass"] = _few(np.concatenate(logits))
    loss, gradients = model.loss_and_gradients(tokens[:, :-1], tokens[:, 1:])
    found["loss or backward pass"] = [*_few(np.array(loss)), *_of_tensors(gradients)]

    given = {name: tensor**9 for name, tensor in model.parameters.items()}  # some are as small as ε
    adam = Adam(model, 0.5, 0.1, clip=0.01)
    for scale in 1, -0.5, 0.1:
        adam.step({name: scale * gradient for name, gradient in given.items()})
    return found | {"optimiser": _of_tensors(model)}


def _filled(config: Config, size: float) -> GPT:
    model = GPT(config, dtype="float64")
    parameters = model.parameters
    for at, (name, tensor) in enumerate(sorted(parameters.items())):
        parameters[name] = size * scattered(tensor.size, at).reshape(tensor.shape)
    return model


def _of_tensors(given: GPT | Mapping[str, Array]) -> list[float]:
    """Takes them by name, since their order in the buffer changes no result."""
    tensors, scale = (given.parameters, 1) if isinstance(given, GPT) else (given, 10)
    return _few(scale * np.concatenate([tensors[n].ravel() for n in sorted(tensors)]))


def _few(x: Array) -> list[float]:
    """Two weighted sums, in which every number counts."""
    flat = np.nan_to_num(x.ravel(), nan=1e9, posinf=1e9, neginf=1e9)
    sums = (flat @ scattered(flat.size, phase) / flat.size**0.5 for phase in (100, 101))
    return [round(float(each), 11) for each in sums]


@lru_cache(maxsize=256)
def _operation(single: Task) -> str:
    """An operation's every value on up to three operands, some on more, and its steps' tokens."""
    random, M = stream(0, "behaviour"), single.modulus
    lists = [each for count in (1, 2, 3) for each in product(range(M), repeat=count)]
    lists += [tuple(int(M * random()) for _ in range(4 + at % 5)) for at in range(200)]
    values = [single.apply(single.symbols, operands) for operands in lists]
    nested = wrapped("(?1(?23)(?4(?56)))", M).replace("?", single.symbols)
    forms = [listops.encode(listops.equation(nested, single, steps)) for steps in (True, False)]
    return _digest([values, forms])


@lru_cache(maxsize=1)
def _generator() -> str:
    return _digest([*listops.generate("all3", 50, split="train"), *listops.held_out("all3", 20)])


@lru_cache(maxsize=2)
def _batches(batching: str) -> str:
    """What a few steps train on, from fixed equations. Padding is no part of that."""
    equations = tuple(f"s(+{CHARACTERS[:n]})>{n - 1}={n - 1}e" for n in range(2, 10))
    settings = Settings(ops="max", batching=batching, batch=4, context=20)
    batches = Batches([settings], [{"max": equations}])
    pairs = (np.stack(batch[:2]) for batch in batches.between(0, 4, {0: 0}))
    return _digest(pair[:, pair[1] != NO_TARGET].tolist() for pair in pairs)


def _digest(items: Iterable[object]) -> str:
    return digest(repr(list(items)).encode())
