"""A model on every expression up to a size: a proof that it is right, or its smallest failures."""

from collections import Counter
from itertools import islice

import listops
from experiments.lab.data.shapes import layout_of
from experiments.lab.display import progress
from experiments.lab.records import Record
from experiments.lab.runs import asking
from experiments.lab.runs.run import Run
from listops.errors import BadInput
from listops.exhaustive import count

AT_ONCE = 2_000  # expressions in a pass
LISTED = 1_000  # failures that are kept
MOST_WORK = 1e13  # expressions × leaves × (parameters + 20,000): about an hour on one core


def audit(run: Run, leaves: int) -> Record:
    """Tries every expression of the run's task, depth and operands, with up to so many digits."""
    task, with_steps = run.settings.task(), not run.settings.no_steps
    depth, operands = run.settings.depth, run.settings.operands
    leaves = min(leaves, operands ** min(depth, 6), 64)  # more would be slow even to count
    expressions = listops.every(task, leaves, depth, operands)
    total = count(task, leaves, depth, operands)
    if total * leaves * (run.model.config.parameter_count + 20_000) > MOST_WORK:
        cause = f"{total:,} expressions of up to {leaves} leaves would take hours"
        raise BadInput(f"{cause}; lower --leaves")
    checked, failed = Counter[str](), Counter[str]()
    failures: list[Record] = []
    with progress.bar("auditing", total=total) as bar:
        while texts := list(islice(expressions, AT_ONCE)):
            equations = [listops.equation(text, task, with_steps) for text in texts]
            for text, attempt in zip(texts, asking.attempts(run, equations), strict=True):
                layout = layout_of(text)
                checked[layout] += 1
                if attempt.exact:
                    continue
                failed[layout] += 1
                if len(failures) < LISTED:
                    right, written = attempt
                    failures.append({"expression": text, "written": written, "right": right})
            bar.update(len(texts))
    return {
        "ops": task.name,
        "leaves": leaves,
        "right_up_to": min((layout.count(".") - 1 for layout in failed), default=leaves),
        "checked": checked.total(),
        "failed": failed.total(),
        "layouts": {x: {"checked": checked[x], "failed": failed[x]} for x in checked},
        "failures": failures,
    }
