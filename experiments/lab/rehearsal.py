"""A run in miniature: its own settings at a tiny size, through the real training and scoring."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import listops
from experiments.lab import alphabets, data_files, evaluation, score, stopping
from experiments.lab.batches import Batches
from experiments.lab.encoded import Encoded
from experiments.lab.records import Record
from experiments.lab.settings import Settings
from experiments.lab.state import Check, State, first_state, stacked
from experiments.lab.stepping import take_steps
from listops.generator import RanOut

STEPS = 4_000  # past where the stop rule can first fire
# Stored runs hold what these give, so they must never change. Widths and seeds share a miniature.
TINY: dict[str, Any] = dict(width=4, heads=1, vocab=20, dtype="float64", deviation=0.3)
TINY |= dict(seed=1, data_seed=2, table_seed=3, batch=16, steps=STEPS, learning_rate=1e-3)
TINY |= dict(train_equations=400, validation_equations=4, test_equations=8)
TINY |= dict(protocol="laptop", device="cpu", compiled=True, threads=None)
TINY |= dict(table=None, data_digest=None, init_digest=None)
TINY |= dict(evaluate_every=1, checkpoint_every=1, keep_every=None)


def miniature(s: Settings) -> Settings:
    """Sizes shrink, and whatever is turned on stays on."""
    tasks = (task for _, task in s.plan.points[:10])
    return replace(
        s,
        **TINY,
        layers=s.layers if s.freeze or s.init_only else 1,  # those may name any block
        depth=2 + (s.depth > 2),
        operands=3 + (s.operands > 3),
        context=16 if s.batching == "windows" else 512,
        warmup=min(s.warmup, 100),
        weight_decay=min(s.weight_decay, 1),
        curriculum=s.curriculum and " ".join(f"{300 * n}:{x}" for n, x in enumerate(tasks, 1)),
        data=s.data and "rows",
        examples=s.examples and "lines",
        alphabet="0123456789=",
        init_from=s.init_from and "parent",
    )


def rehearse(s: Settings) -> tuple[State, Record]:
    """Takes a miniature's steps only here and there, so that a few dozen reach to its end."""
    try:
        state = _start(s)
    except RanOut:  # it has few digits, or keeps most expressions out
        state = _start(replace(s, repeats=True, flat_share=None))
    batches = Batches([state.settings], [state.data.train])
    every = 100 if s.stop_rule or s.curriculum else 1_000
    for step in 1, 2, 50, *range(every, STEPS + 1, every):
        # The steps in between get a rising loss, which makes a stop rule fire.
        state.losses = np.append(state.losses, np.arange(state.step, step - 1) / 1_000)
        take_steps([state], batches, {0: state.origin}, step)
        if (fired := stopping.check(state)) or state.stopped or step == 2:
            evaluation.evaluate(state, fired)
        if state.stopped:
            break
    return state, evaluation.record_of(state) | dict(_out_of_reach(state))


def _start(s: Settings) -> State:
    if s.data:
        texts = listops.generate(task := s.task(), s.train_equations)
        rows = [listops.equation(text, task, not s.no_steps) for text in texts]
        s = replace(s, data_digest=data_files.remember(rows))
    if s.examples:
        s = replace(s, data_digest=data_files.remember([f"{n}={n * n}\n" for n in range(200)]))
    state = first_state(s, Path(), np.sin(np.arange(s.parameters())) if s.init_from else None)
    state.data = replace(state.data, others={name: x[:3] for name, x in state.data.others.items()})
    return state


def _out_of_reach(state: State) -> Iterator[tuple[str, Any]]:
    """So tiny a model is never right and never overfits, so these cases are made up."""
    right, alphabet = min(state.data.test[state.settings.ops], key=len), state.settings.alphabet
    stack = stacked(state.settings, [state.weights])
    stack.weights["head.bias"][:, alphabets.end(alphabet)] = -99  # so that it writes on
    (tried,) = score.attempts(stack, Encoded([right], alphabet))
    yield "written", alphabets.encode(tried.written, alphabet).tolist()
    near = right, right[:-1], right[:-2] + "=" + right[-2:], right[:-3] + "0" + right[-3:]
    yield "near", [score.scores([score.Attempt(right, x)]) for x in near]
    if state.checks:
        walks = np.random.default_rng(0).normal(-0.0003, 0.002, (10, 40, 2)).cumsum(axis=1)
        checks = [[Check(0, *losses) for losses in walk] for walk in walks.tolist()]
        yield "rule", [len(stopping.reason(x[:n]) or "") for x in checks for n in range(40)]
