"""A few numbers that the code computes, stored with each run as `behaviour`, to notice an edit.

They are in float64, so a refactor or another processor moves them by far less than the tolerance,
and a changed formula by more. Stored runs hold them: a part may be added, but never redefined.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import listops
from experiments.lab.data.batches import Batches
from experiments.lab.data.sets import text_of
from experiments.lab.data.sharing import code_version
from experiments.lab.settings import Settings, digest
from experiments.lab.training.rehearsal import miniature, rehearse
from listops import Task
from listops.digits import CHARACTERS, wrapped
from listops.rules import stream
from minigpt import GPT, Adam, Config
from minigpt.backend import Array
from minigpt.kernels.comparison import scattered
from minigpt.layers import NO_TARGET
from minigpt.stack import split

Fingerprint = Mapping[str, Any]  # by part, such as "forward pass"

TOLERANCE = 1e-8
CONTEXT = 70  # of the model that the formulas are tried on
DEFAULTS = Settings()
RELEASED = json.loads(Path(__file__).with_suffix(".json").read_bytes())  # it was of(DEFAULTS)
NOT_RESULTS = "settings", "training_version", "compiled", "seconds", "step_seconds"  # in a record


def of(settings: Settings) -> dict[str, Any]:
    """The fingerprint of today's code, for a run with these settings."""
    return of_formulas(settings) | _of_rehearsal(miniature(settings), code_version())


def of_formulas(settings: Settings) -> dict[str, Any]:
    """Each formula alone, also at values that no tiny run meets, so that an edit can be named."""
    operations = text_of(settings).single_operations()
    steps = np.linspace(0, settings.steps - 1, 5).astype(int).tolist()
    rates = [settings.schedule(step) / (settings.learning_rate or 1) for step in steps]
    return {
        "operations": _digest(map(_of_operation, operations)),
        "generator": _of_generator() if operations else None,
        "batches": _of_batches(settings.batching),
        **_of_model(_shrunk(settings.config), code_version()),
        "schedule": _checksums(np.array(rates)),
    }


def edited(stored: Fingerprint, settings: Settings, only_formulas: bool = False) -> list[str]:
    """The parts in which today's code differs from the code that stored this fingerprint."""
    todays = of_formulas if only_formulas else of
    if "training" in stored:
        return differing_parts(stored, todays(settings))
    # An older run lacks some parts or all. For those, its code is taken to be the released code.
    since_release = differing_parts(RELEASED, todays(DEFAULTS))
    in_stored_parts = differing_parts(stored, of_formulas(settings)) if stored else []
    if in_stored_parts:
        return in_stored_parts
    return since_release if stored.keys().isdisjoint(since_release) else []


def differing_parts(stored: Fingerprint, other: Fingerprint) -> list[str]:
    """A part that was not stored does not count."""
    return [part for part, value in other.items() if not agrees(stored.get(part), value)]


def agrees(stored: Any, other: Any) -> bool:
    """Whether two values of one part are equal, to within rounding."""
    if isinstance(stored, dict) and isinstance(other, dict):
        return not differing_parts(stored, other)
    if isinstance(stored, list) and isinstance(other, list) and len(stored) == len(other):
        return all(map(agrees, stored, other))
    if isinstance(stored, float) and isinstance(other, float):
        return abs(stored - other) <= TOLERANCE
    return stored is None or bool(stored == other)


def depends_on(part: str, settings: Settings) -> Hashable:
    """The values that a part depends on, among the settings that can differ within one fit."""
    if part in ("training", "scores"):
        layers = settings.layers if settings.freeze or settings.init_only else None
        return settings.past_stop, bool(settings.init_from), layers
    if part == "operations":
        return settings.table_seed
    return settings.steps if part == "schedule" else settings.layers


@lru_cache(maxsize=256)
def _of_rehearsal(tiny: Settings, code_version: int) -> dict[str, Any]:
    """Scores go by name, so a record may gain a new one without outdating any run."""
    with np.errstate(all="ignore"):
        state, record = rehearse(tiny)
    results = {name: value for name, value in record.items() if name not in NOT_RESULTS}
    by_name = defaultdict(list)
    for name, number in _named_numbers(results):
        by_name[name].append(number)
    return {
        "training": _of_tensors(split(state.weights, tiny.config), scale=10),
        "scores": {name: _checksums(np.array(numbers))[0] for name, numbers in by_name.items()},
    }


def _named_numbers(value: Any, name: str = "") -> Iterator[tuple[str, float]]:
    """Each number in nested dicts and lists, with the key that is nearest to it."""
    if isinstance(value, Mapping):
        for key in sorted(value):
            yield from _named_numbers(value[key], key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _named_numbers(item, name)
    elif isinstance(value, int | float):
        yield name, value


def _shrunk(config: Config) -> Config:
    heads, layers = min(config.heads, 2), min(config.layers, 12)
    return replace(config, vocab=20, context=CONTEXT, width=6 * heads, layers=layers, heads=heads)


@lru_cache(maxsize=64)
def _of_model(config: Config, code_version: int) -> dict[str, list[float]]:
    """Each part has inputs of its own, so that an edit shows only in the part that has it."""
    initial = GPT(config, dtype="float64", deviation=1)
    rows = (10 + 9.9 * scattered(2 * CONTEXT + 2, 0)).astype(int).reshape(2, -1)
    tokens, targets = rows[:, :-1], rows[:, 1:]
    model = _with_fixed_weights(config, size=0.5)
    large = _with_fixed_weights(replace(config, layers=1), size=8)  # for an edit that caps a value
    logits = np.concatenate([model.logits(tokens), large.logits(tokens) / 100])
    loss, gradients = model.loss_and_gradients(tokens, targets)
    parts = {
        "initial weights": _of_tensors(initial.parameters),
        "forward pass": _checksums(logits),
        "loss or backward pass": _checksums(np.array(loss)) + _of_tensors(gradients, scale=10),
    }

    # To this power, some are as small as Adam's ε.
    made_up = {name: tensor**9 for name, tensor in model.parameters.items()}
    adam = Adam(model, 0.5, 0.1, clip=0.01)
    for factor in 1, -0.5, 0.1:
        adam.step({name: factor * gradient for name, gradient in made_up.items()})
    return parts | {"optimiser": _of_tensors(model.parameters)}


def _with_fixed_weights(config: Config, size: float) -> GPT:
    model = GPT(config, dtype="float64")
    parameters = model.parameters
    for index, (name, tensor) in enumerate(sorted(parameters.items())):
        parameters[name] = size * scattered(tensor.size, index).reshape(tensor.shape)
    return model


def _of_tensors(tensors: Mapping[str, Array], scale: int = 1) -> list[float]:
    """Takes them by name, since their order in the buffer changes no result."""
    return _checksums(scale * np.concatenate([tensors[name].ravel() for name in sorted(tensors)]))


def _checksums(x: Array) -> list[float]:
    """Two weighted sums, in which every number counts."""
    flat = np.nan_to_num(x.ravel(), nan=1e9, posinf=1e9, neginf=1e9)
    sums = [flat @ scattered(flat.size, phase) / flat.size**0.5 for phase in (100, 101)]
    return [round(float(each), 11) for each in sums]


@lru_cache(maxsize=256)
def _of_operation(operation: Task) -> str:
    """An operation's every value on up to three operands, some on more, and its steps' tokens."""
    random, M = stream(0, "behaviour"), operation.modulus
    short = [operands for count in (1, 2, 3) for operands in product(range(M), repeat=count)]
    long = [tuple(int(M * random()) for _ in range(4 + n % 5)) for n in range(200)]
    values = [operation.apply(operation.symbols, operands) for operands in short + long]
    nested = wrapped("(?1(?23)(?4(?56)))", M).replace("?", operation.symbols)
    equations = [listops.equation(nested, operation, with_steps) for with_steps in (True, False)]
    return _digest([values, list(map(listops.encode, equations))])


@lru_cache(maxsize=1)
def _of_generator() -> str:
    return _digest([*listops.generate("all3", 50, split="train"), *listops.held_out("all3", 20)])


@lru_cache(maxsize=2)
def _of_batches(batching: str) -> str:
    """What a few steps train on, from fixed equations. Padding is no part of that."""
    equations = tuple(f"s(+{CHARACTERS[:n]})>{n - 1}={n - 1}e" for n in range(2, 10))
    settings = Settings(ops="max", batching=batching, batch=4, context=20)
    trained_on = []
    for tokens, targets, _ in Batches([settings], [{"max": equations}]).between(0, 4, {0: 0}):
        counted = targets != NO_TARGET
        trained_on.append([tokens[counted].tolist(), targets[counted].tolist()])
    return _digest(trained_on)


def _digest(items: Iterable[object]) -> str:
    return digest(repr(list(items)).encode())
