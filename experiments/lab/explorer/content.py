"""What the page is told of a run. A stage is the run's model at one step of its training."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import pairwise, product
from pathlib import Path
from random import Random

import numpy as np

from experiments.lab.data.attempts import baseline
from experiments.lab.display.style import colour
from experiments.lab.records import Record
from experiments.lab.runs.run import Run
from experiments.lab.stats import embeddings
from listops import equation
from listops.digits import MOST, digits_of
from listops.errors import BadInput
from listops.operations import STANDARD_NAMES
from listops.parser import NAMES
from minigpt import GPT, Config, variants
from minigpt.backend import Array
from minigpt.stack import split

TESTS = 200  # equations
MOST_PRODUCTS = 30_000_000  # for one equation, so that a keystroke is answered within 100 ms


def of_run(run: Run) -> Record:
    """A run's entry in the page's RUNS, with one stage: that of `run.model`."""
    settings, config, text = run.settings, run.model.config, run.text
    is_listops = settings.is_listops
    room = run.saved.positions if is_listops else config.context - 1  # for the tokens it reads
    tests = _tests(run, config, room)
    places = variants.sharing_forward(split(np.arange(config.parameter_count), config), config)
    tokens = text.tokens[: config.vocab]
    digits = settings.digits or "".join(digit for digit in digits_of(10) if digit in tokens)
    if settings.words:  # its numbers need not stop at 9
        digits = ""
    count_from_0 = len(digits) > 1 and digits == digits_of(len(digits))
    entry: Record = {
        "about": settings.ops.replace(",", ", ") if is_listops else Path(str(text.file)).name,
        "config": asdict(config),
        "parameters": config.parameter_count,
        "slices": {name: [int(x.min()), int(x.max()) + 1] for name, x in places.items()},
        "tokens": list(tokens),
        "digits": list(digits) if count_from_0 else [],
        "room": room,
        "separator": settings.separator or "=",
        "words": bool(settings.words),
        "task": _task(run, tokens) if is_listops else None,
        "tests": tests,
        "baseline": baseline([text.attempt(each, each) for each in tests]),
        "probe": max(tests, key=text.length)[:-1],
        "step": run.saved.step or 0,
        "curves": _curves(run.record_so_far().get("history", [])),
    }
    entry["drawn"] = entry["digits"] or entry["tokens"][:MOST]
    return entry | {"stages": [_stage(run, entry)]}


def _tests(run: Run, config: Config, room: int) -> list[str]:
    """The page's test equations. A model that would be slow on them is refused."""
    test_set = run.text_with_file().held_out(run.settings.ops, "test", run.settings.test_equations)
    tests = [each for each in test_set if run.text.length(each) <= room + 1][:TESTS]
    if not tests:
        raise BadInput(f"{run.name}: no test equation fits the {room} tokens that the model reads")
    layers, T, C = config.layers, max(map(run.text.length, tests)), config.width
    if layers * T * C * (12 * C + T) > MOST_PRODUCTS:
        size = f"width {C} and {layers} layers, on equations of {T} tokens"
        raise BadInput(f"{run.name} is too large for a page: {size}")
    return tests


def _task(run: Run, tokens: Sequence[str]) -> Record:
    """An operation goes as its table for two operands, from which the page finds the rest."""
    task, coverage, with_steps = run.task, run.saved.coverage, not run.settings.no_steps
    known = [symbol for symbol in task.symbols if symbol in tokens]
    pairs = list(product(range(task.modulus), repeat=2))
    # The page holds its own results to these, of 1 to 8 operands.
    random = Random(0)
    operands = ["".join(random.choices(run.settings.digits, k=1 + n % 8)) for n in range(32)]
    samples = [f"({symbol}{digits})" for symbol in known for digits in operands]

    symbol_of = dict(zip(task.operations, task.symbols, strict=True))
    covered = None
    if coverage:
        covered = coverage._asdict() | {"symbols": list(map(symbol_of.get, coverage.operations))}
    return {
        "tables": {symbol: [task.apply(symbol, pair) for pair in pairs] for symbol in known},
        "symbols": NAMES,
        "names": STANDARD_NAMES,
        "steps": with_steps,
        "solved": [equation(sample, task, with_steps) for sample in samples],
        "operations": {symbol_of[name]: name for name in run.settings.ops.split(",")},
        "reach": covered,
    }


def _curves(history: list[Record]) -> list[Record]:
    if not history:
        return []
    curves = []
    for task in history[-1]["by_task"]:
        points = [(point["step"], point["by_task"][task]["accuracy"]) for point in history]
        curves.append({"task": task, "colour": colour(task), "points": points})
    return curves


def _stage(run: Run, entry: Record) -> Record:
    """The weights in float32, and after them the logits that the page must get from those."""
    config, weights = run.model.config, run.model.stack.buffer.astype("<f4")
    if asdict(config) != entry["config"] or not np.isfinite(weights).all():
        raise BadInput(f"{run.name} is damaged: its weights are not finite, or not this run's")
    model = GPT(config, dtype="float64")  # as in JavaScript, so that a small edit stands out
    model.stack.buffer[...] = weights
    logits = model.logits([run.encode(entry["probe"])])
    drawn = model.parameters["token_embedding"][list(map(entry["tokens"].index, entry["drawn"]))]
    planes = _planes(embeddings.centred(drawn), are_digits=bool(entry["digits"]))
    return {
        "step": run.saved.step or 0,
        "edited": run.saved.edited,
        "numbers": b64encode(np.append(weights, logits).astype("<f4").tobytes()).decode(),
        "planes": [np.round(x / (np.abs(x).max() or 1), 3).tolist() for x, _ in planes],
        "shares": [round(share, 3) for _, share in planes],
    }


def _planes(rows: Array, are_digits: bool) -> list[tuple[Array, float]]:
    """Embeddings in two planes of principal components and, for digits, in that of each wave.
    Each plane comes with its share of the variance."""
    u, s = embeddings.centred_svd(rows, 4)
    shares = embeddings.unit(s) ** 2
    planes = [((u * s)[:, pair], sum(shares[pair])) for pair in ([0, 1], [2, 3])]
    if are_digits:
        planes += embeddings.circles(rows)
    return planes


def add_stages(entry: Record, kept: Iterable[Run]) -> None:
    """Adds a stage for each kept model."""
    entry["stages"] += [_stage(run, entry) for run in kept]
    entry["stages"].sort(key=lambda stage: stage["step"])
    # A component's sign means nothing, so each takes the next stage's, and no picture flips.
    for later, stage in pairwise(reversed(entry["stages"])):
        components = np.array(stage["planes"][:2])  # (2, M, 2)
        agreement = (components * later["planes"][:2]).sum(axis=1, keepdims=True)
        stage["planes"][:2] = (components * np.copysign(1, agreement)).tolist()
