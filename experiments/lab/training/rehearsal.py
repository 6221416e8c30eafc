"""A run in miniature: its own settings at a tiny size, through the real training and scoring.

Stored runs hold what a rehearsal gives, as part of their fingerprint. So nothing here may change.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from experiments.lab.data import files
from experiments.lab.data.attempts import scores
from experiments.lab.data.batches import Batches
from experiments.lab.data.encoded import Encoded
from experiments.lab.data.sets import text_of
from experiments.lab.records import Record
from experiments.lab.settings import Settings
from experiments.lab.training import evaluation, scoring, stopping
from experiments.lab.training.state import Check, State, first_state
from experiments.lab.training.steps import stacked, take_steps
from listops.generator import RanOut

STEPS = 4_000  # past where the stop rule can first fire
# Runs that differ only in these share a miniature.
TINY: dict[str, Any] = {
    **dict(width=4, heads=1, vocab=20, dtype="float64", deviation=0.3),
    **dict(seed=1, data_seed=2, table_seed=3, batch=16, steps=STEPS, learning_rate=1e-3),
    **dict(train_equations=400, validation_equations=4, test_equations=8),
    **dict(protocol="laptop", device="cpu", compiled=True, threads=None),
    **dict(table=None, data_digest=None, init_digest=None, alphabet="0123456789="),
    **dict(separator=None, words=None, test_file=None, test_digest=None, working_folder=None),
    **dict(evaluate_every=1, checkpoint_every=1, keep_every=None),
}


def miniature(settings: Settings) -> Settings:
    """The settings with their sizes shrunk. Whatever is turned on stays on."""
    curriculum = None
    if settings.curriculum:
        points = enumerate(settings.task_schedule.points[:10], 1)
        curriculum = " ".join(f"{300 * n}:{task}" for n, (_, task) in points)
    changes = dict(TINY)
    for name in "data", "examples", "init_from":
        if getattr(settings, name):
            changes[name] = "made up"
    return replace(
        settings,
        **changes,
        layers=settings.layers if settings.freeze or settings.init_only else 1,  # they name blocks
        depth=3 if settings.depth > 2 else 2,
        operands=4 if settings.operands > 3 else 3,
        context=16 if settings.batching == "windows" else 512,
        warmup=min(settings.warmup, 100),
        weight_decay=min(settings.weight_decay, 1),
        curriculum=curriculum,
    )


def rehearse(settings: Settings) -> tuple[State, Record]:
    """Takes a miniature's steps only here and there, so that a few dozen reach to its end."""
    try:
        state = _first_state(settings)
    except RanOut:  # it has few digits, or keeps most expressions out
        state = _first_state(replace(settings, repeats=True, flat_share=None))
    batches = Batches([state.settings], [state.sets.train])
    every = 100 if settings.stop_rule or settings.curriculum else 1_000
    for step in 1, 2, 50, *range(every, STEPS + 1, every):
        # The steps in between get a rising loss, which makes a stop rule fire.
        state.losses = np.append(state.losses, np.arange(state.step, step - 1) / 1_000)
        take_steps([state], batches, {0: state.curriculum_start}, step)
        fired = stopping.check(state)
        if fired or state.stopped or step == 2:
            evaluation.evaluate(state, fired)
        if state.stopped:
            break
    return state, evaluation.record_of(state) | _made_up_cases(state)


def _first_state(settings: Settings) -> State:
    text = text_of(settings)
    if text.file:
        settings = replace(settings, data_digest=files.remember(text.made_up_file()))
    parent = np.sin(np.arange(settings.parameters())) if settings.init_from else None
    state = first_state(settings, Path(), parent)
    few_triples = {
        task: {name: part[:3] for name, part in parts.items()}
        for task, parts in state.sets.triples.items()
    }
    state.sets = replace(state.sets, triples=few_triples, file_test=state.sets.file_test[:3])
    return state


def _made_up_cases(state: State) -> Record:
    """What scoring and the stop rule make of cases that so tiny a model never meets: writing
    without end, being right or nearly so, and overfitting."""
    text = state.sets.text
    right = min(state.sets.test[state.settings.ops], key=len)
    stack = stacked(state.settings, [state.weights])
    stack.weights["head.bias"][:, text.end_token] = -99
    (endless,) = scoring.attempts(stack, Encoded([right], text))
    near = right, right[:-1], right[:-2] + "=" + right[-2:], right[:-3] + "0" + right[-3:]
    cases = {
        "written": text.encode(endless.written).tolist(),
        "near": [scores([text.attempt(right, written)]) for written in near],
    }
    if state.checks:
        walks = np.random.default_rng(0).normal(-0.0003, 0.002, (10, 40, 2)).cumsum(axis=1)
        series = [[Check(0, *losses) for losses in walk] for walk in walks.tolist()]
        reasons = [stopping.reason(checks[:n]) for checks in series for n in range(40)]
        cases["rule"] = [len(reason or "") for reason in reasons]
    return cases
