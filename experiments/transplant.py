"""Which part of a max,med model helps to learn sum?

If numbers are what helps, the embeddings suffice and a wrong order hurts. If finding the operands
is what helps, attention suffices. Beyond the study. 30 runs at width 24 under laptop.
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from dataclasses import replace

from experiments.lab import history, plots, study, sweep
from experiments.lab.tables import spread, table
from listops import console

REAL, WRONG_ORDER = "max,med", "max-shared,med-shared"
ATTENTION = ("blocks.*.ln1", "blocks.*.attn")
# Each arm: the task of its parent, and the tensors taken from it (None: all).
ARMS = {
    "everything": (REAL, None),
    "token embeddings": (REAL, ("token_embedding",)),
    "attention": (REAL, ATTENTION),
    "attention and positions": (REAL, (*ATTENTION, "position_embedding")),
    "feed-forward layers": (REAL, ("blocks.*.ln2", "blocks.*.ffn")),
    "everything, wrong order": (WRONG_ORDER, None),
}


def main() -> int:
    given = study.parser(__doc__, varied=["number_line", "table_seed"]).parse_args()
    this = study.Study("transplant", given, widths=[24], layers=[2])
    shape = this.one_shape()
    parents = {task: this.grid(ops=task, **shape) for task in (REAL, WRONG_ORDER)}
    parents[WRONG_ORDER] = [replace(s, table_seed=s.seed) for s in parents[WRONG_ORDER]]
    plain = this.grid(ops="sum", **shape)
    arms = {
        "nothing": plain,
        "a hand-made number line": [replace(s, number_line=True) for s in plain],
    }
    for arm, (task, tensors) in ARMS.items():
        children = map(sweep.child_of, parents[task], [this.out] * len(plain), plain)
        arms[arm] = [replace(child, init_only=tensors) for child in children]
    curves = this.run(arms | {f"(the parent, {task})": runs for task, runs in parents.items()})

    figure = plots.learning_curves({f"sum, from {arm}": curves[arm].done for arm in arms}, 4)
    rows = [
        [
            name,
            spread(history.final(c.done, c.task)),
            history.first_steps(c.done, c.task),
            c.missing,
        ]
        for name, c in curves.items()
    ]
    header = ["sum, starting from", "accuracy", "first step at 90%, by seed", "missing"]
    return this.finish(table(header, rows), figure)


if __name__ == "__main__":
    console.run(main)
