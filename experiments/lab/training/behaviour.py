"""A few numbers that the code computes, stored with each run, so that an edit to it is noticed.

They are in float64, so a refactor or another processor moves them by far less than the tolerance,
and a changed formula by more. Stored runs hold them: a part may be added, but never redefined.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

import listops
from experiments.lab.training.settings import Settings
from listops import Task
from listops.expressions import DIGITS
from listops.operations import stream
from minigpt import GPT, Adam, Config
from minigpt.backend import Array, to_host

TOLERANCE = 1e-8
LENGTH = 70  # past one span of attention
TO_USE = ("operations", "forward pass")  # what a trained model depends on; a run depends on all


def of(settings: Settings) -> dict[str, Any]:
    names = {op for task in (settings.ops, *settings.plan.tasks) for op in task.split(",")}
    steps = np.linspace(0, settings.steps - 1, 5).astype(int).tolist()
    rates = [settings.schedule(step) / (settings.learning_rate or 1) for step in steps]
    return {
        "operations": _digest(_operation(settings.task(name)) for name in sorted(names)),
        "generator": _generator(),
        **_model(_small(settings.config), "cpu"),
        "schedule": _few(np.array(rates)),
    }


def changed(stored: Mapping[str, Any] | None, today: Mapping[str, Any]) -> list[str]:
    """The parts that differ. A run that was stored without these numbers shows none."""
    return [part for part, found in today.items() if not _same((stored or {}).get(part), found)]


def changed_on_device(settings: Settings) -> list[str]:
    """A GPU runs kernels, which do not follow an edit to the formulas."""
    config = _small(settings.config)
    return changed(_model(config, "cpu"), _model(config, settings.device))


def _same(stored: Any, found: Any) -> bool:
    if stored is None or isinstance(found, str):
        return stored in (None, found)
    return all(abs(a - b) <= TOLERANCE for a, b in zip(stored, found, strict=True))


def _small(config: Config) -> Config:
    heads, layers = min(config.heads, 2), min(config.layers, 2)
    return replace(config, vocab=20, context=LENGTH, width=6 * heads, layers=layers, heads=heads)


@lru_cache(maxsize=64)
def _model(config: Config, device: str) -> dict[str, list[float]]:
    """Each part has inputs of its own, so that an edit shows only in the part that has it."""
    model = GPT(config, 0, device, "float64", deviation=1)
    found = {"initial weights": _few(model.stack.buffer)}
    gradients = {}
    for at, (name, tensor) in enumerate(model.parameters.items()):
        model.parameters[name] = 0.5 * _scattered(tensor.size, at).reshape(tensor.shape)
        gradients[name] = model.parameters[name] ** 9  # some small enough for Adam's ε to matter
    tokens = (10 + 9.9 * _scattered(2 * LENGTH + 2, 0)).astype(int).reshape(2, -1)
    found["forward pass"] = _few(model.logits(tokens[:, :-1]))
    loss, own = model.loss_and_gradients(tokens[:, :-1], tokens[:, 1:])
    every = [np.array([loss]), *(100 * to_host(own[name]).ravel() for name in model.parameters)]
    found["loss or backward pass"] = _few(np.concatenate(every))
    adam = Adam(model, 0.5, 0.1, clip=0.01)
    for scale in 1, -0.5, 0.1:
        adam.step({name: scale * gradient for name, gradient in gradients.items()})
    return found | {"optimiser": _few(model.stack.buffer)}


def _scattered(count: int, phase: int) -> Array:
    """From -1 to 1 with no pattern, and the same with any version of NumPy."""
    return np.sin(np.arange(1, count + 1) ** 2 + phase)


def _few(x: Array) -> list[float]:
    """Two weighted sums, in which every number counts."""
    flat = np.nan_to_num(to_host(x).ravel(), nan=1e9, posinf=1e9, neginf=1e9)
    sums = (flat @ _scattered(flat.size, phase) / flat.size**0.5 for phase in (100, 101))
    return [round(float(each), 11) for each in sums]


@lru_cache(maxsize=256)
def _operation(single: Task) -> str:
    """Its every value on up to three operands, some on more, and the tokens of its steps."""
    random = stream(0, "behaviour")
    texts = ["".join(each) for count in (1, 2, 3) for each in product(DIGITS, repeat=count)]
    texts += ["".join(DIGITS[int(10 * random())] for _ in range(4 + at % 5)) for at in range(200)]
    values = [single.apply(single.symbols, [*map(int, text)]) for text in texts]
    nested = "(?1(?23)(?4(?56)))".replace("?", single.symbols)
    forms = [listops.encode(listops.equation(nested, single, steps)) for steps in (True, False)]
    return _digest([values, forms])


@lru_cache(maxsize=1)
def _generator() -> str:
    return _digest([*listops.generate("all3", 50, split="train"), *listops.held_out("all3", 20)])


def _digest(items: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(items)).encode()).hexdigest()[:16]
