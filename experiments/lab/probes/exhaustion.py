"""A model on every expression up to a size: a proof that it is right, or its smallest failures."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, islice

import numpy as np

import listops
from experiments.lab import asking, progress
from experiments.lab.encoded import Encoded, cut
from experiments.lab.reach import layout_of
from experiments.lab.records import Record
from experiments.lab.run import Run
from listops.errors import BadInput
from listops.exhaustive import count
from minigpt.backend import Array
from minigpt.layers import NO_TARGET

AT_ONCE, LISTED = 2_000, 1_000  # expressions in a pass; failures that are decoded and kept
MOST_WORK = 1e13  # expressions × leaves × (parameters + 20,000): about an hour on one core


def audit(run: Run, leaves: int) -> Record:
    """The expressions are of the run's own task, depth and operands."""
    s, task = run.settings, run.settings.task()
    leaves = min(leaves, s.operands ** min(s.depth, 6), 64)  # more would be slow even to count
    expressions = listops.every(task, leaves, s.depth, s.operands)
    total = count(task, leaves, s.depth, s.operands)
    if total * leaves * (run.model.config.parameter_count + 20_000) > MOST_WORK:
        cause = f"{total:,} expressions of up to {leaves} leaves would take hours"
        raise BadInput(f"{cause}; lower --leaves")
    checked, failed, listed = Counter[str](), Counter[str](), list[str]()
    with progress.bar("auditing", total=total) as bar:
        while texts := list(islice(expressions, AT_ONCE)):
            equations = [listops.equation(text, task, not s.no_steps) for text in texts]
            wrong = list(compress(texts, ~_exact(run, equations)))
            checked.update(map(layout_of, texts))
            failed.update(map(layout_of, wrong))
            listed += wrong[: LISTED - len(listed)]
            bar.update(len(texts))
    tried = asking.attempts(run, [listops.equation(x, task, not s.no_steps) for x in listed])
    return {
        "ops": task.name,
        "leaves": leaves,
        "right_up_to": min((layout.count(".") - 1 for layout in failed), default=leaves),
        "checked": checked.total(),
        "failed": failed.total(),
        "layouts": {x: {"checked": checked[x], "failed": failed[x]} for x in checked},
        "failures": [
            {"expression": text, "written": x.written, "right": x.equation}
            for text, x in zip(listed, tried, strict=True)
        ],
    }


def _exact(run: Run, equations: Sequence[str]) -> Array:
    """Greedy decoding writes an equation if and only if each of its tokens after the prompt is the
    likeliest, given the right ones before it. One pass tells that, unless a window must slide."""
    positions, own = run.stored.positions, Encoded(equations)
    tokens, targets = cut(
        own.tokens, own.starts, own.lengths, min(own.lengths.max(), positions + 1)
    )
    given = (np.arange(1, tokens.shape[1] + 1) < own.prompts[:, None]) | (targets == NO_TARGET)
    exact: Array = (given | (run.model.logits(tokens).argmax(axis=2) == targets)).all(axis=1)
    long = exact & (own.lengths - 1 > positions)
    exact[long] = [x.exact for x in asking.attempts(run, [*compress(equations, long)])]
    return exact
