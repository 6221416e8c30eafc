"""What the page is told of a run. A stage is the run's model at one step of its training."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import asdict
from itertools import pairwise, product
from pathlib import Path
from random import Random

import numpy as np

from experiments.lab import alphabets, data, digits, plots, score
from experiments.lab.records import Record
from experiments.lab.run import Run
from listops import equation
from listops.digits import MOST, digits_of
from listops.errors import BadInput
from listops.operations import STANDARD_NAMES
from listops.parser import NAMES
from minigpt import GPT
from minigpt.stack import split
from minigpt.variants import sharing_forward

TESTS = 200  # equations
MOST_PRODUCTS = 30_000_000  # for one equation, so that a keystroke is answered within 100 ms


def of_run(run: Run) -> Record:
    s, config = run.settings, run.model.config
    room = config.context - 1 if s.examples else run.stored.positions
    if not (tests := [x for x in data.held_out(s, s.ops, "test") if len(x) <= room + 1][:TESTS]):
        raise BadInput(f"{run.name}: no test equation fits the {room} tokens that the model reads")
    T, C = max(map(len, tests)), config.width
    if config.layers * T * C * (12 * C + T) > MOST_PRODUCTS:
        size = f"width {C} and {config.layers} layers, on equations of {T} tokens"
        raise BadInput(f"{run.name} is too large for a page: {size}")

    places = sharing_forward(split(np.arange(config.parameter_count), config), config)
    tokens = alphabets.decode(range(config.vocab), s.alphabet)
    own = s.digits or "".join(x for x in digits_of(10) if x in tokens)
    entry: Record = {
        "about": Path(s.examples).name if s.examples else s.ops,
        "config": asdict(config),
        "parameters": config.parameter_count,
        "slices": {name: [int(x.min()), int(x.max()) + 1] for name, x in places.items()},
        "tokens": [*tokens],
        "digits": [*own] if len(own) > 1 and own == digits_of(len(own)) else [],
        "room": room,
        "task": None if s.examples else _task(run, tokens),
        "tests": tests,
        "baseline": score.scores([score.Attempt(x, x) for x in tests])["baseline"],
        "probe": max(tests, key=len)[:-1],
        "step": run.stored.step or 0,
        "curves": _curves(run.so_far().get("history", [])),
    }
    entry["drawn"] = entry["digits"] or entry["tokens"][:MOST]
    return entry | {"stages": [_stage(run, entry)]}


def _task(run: Run, tokens: str) -> Record:
    """An operation goes as its table for two operands, from which the page finds the rest."""
    task, reach = run.task, run.stored.reach
    pairs = [*product(range(task.modulus), repeat=2)]
    tables = {x: [task.apply(x, pair) for pair in pairs] for x in task.symbols if x in tokens}
    # The page holds its own results to these, of 1 to 8 operands.
    random, steps = Random(0), not run.settings.no_steps
    drawn = ["".join(random.choices(run.settings.digits, k=1 + n % 8)) for n in range(32)]
    symbols = dict(zip(task.operations, task.symbols, strict=True))
    return {
        "tables": tables,
        "symbols": NAMES,
        "names": STANDARD_NAMES,
        "steps": steps,
        "solved": [equation(f"({x}{operands})", task, steps) for x in tables for operands in drawn],
        "operations": {symbols[x]: x for x in run.settings.ops.split(",")},
        "reach": reach and reach._asdict() | {"symbols": [*map(symbols.get, reach.operations)]},
    }


def _curves(history: list[Record]) -> list[Record]:
    return [
        {"task": task, "colour": plots.colour(task)}
        | {"points": [(point["step"], point["by_task"][task]["accuracy"]) for point in history]}
        for task in (history[-1]["by_task"] if history else ())
    ]


def _stage(run: Run, entry: Record) -> Record:
    """The weights in float32, and after them the logits that the page must get from those."""
    config, weights = run.model.config, run.model.stack.buffer.astype("<f4")
    if asdict(config) != entry["config"] or not np.isfinite(weights).all():
        raise BadInput(f"{run.name} is damaged: its weights are not finite, or not this run's")
    model = GPT(config, dtype="float64")  # as in JavaScript, so that a small edit stands out
    model.stack.buffer[...] = weights
    logits = model.logits([run.encode(entry["probe"])])
    rows = digits.centred(model.parameters["token_embedding"][run.encode("".join(entry["drawn"]))])
    u, s = digits.principal(rows, 4)
    planes = [((u * s)[:, pair], sum(digits.unit(s)[pair] ** 2)) for pair in ([0, 1], [2, 3])]
    planes += digits.circles(rows) if entry["digits"] else []
    return {
        "step": run.stored.step or 0,
        "edited": bool(run.stored.edited),
        "numbers": b64encode(np.append(weights, logits).astype("<f4").tobytes()).decode(),
        "planes": [np.round(x / (np.abs(x).max() or 1), 3).tolist() for x, _ in planes],
        "shares": [round(share, 3) for _, share in planes],
    }


def add_stages(entry: Record, kept: Iterable[Run]) -> None:
    """A component's sign means nothing, so each takes the next stage's, and no picture flips."""
    entry["stages"] += [_stage(run, entry) for run in kept]
    entry["stages"].sort(key=lambda stage: stage["step"])
    for later, stage in pairwise(entry["stages"][::-1]):
        own = np.array(stage["planes"][:2])  # (2, M, 2)
        signs = np.copysign(1, (own * later["planes"][:2]).sum(axis=1, keepdims=True))
        stage["planes"][:2] = (own * signs).tolist()
