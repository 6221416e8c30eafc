"""The arms of the transplant experiment: sum, starting from parts of another model."""

from dataclasses import replace
from pathlib import Path

from experiments.lab.settings import Settings
from experiments.lab.sweep import child_of

REAL, WRONG_ORDER = "max,med", "max-shared,med-shared"
NOTHING, NUMBER_LINE = "nothing", "a hand-made number line"
ATTENTION = ("blocks.*.attn", "blocks.*.ln1")
# Each arm: the task of its parent, and the tensors taken from it (None: all).
ARMS = {
    "everything": (REAL, None),
    "token embeddings": (REAL, ("token_embedding",)),
    "attention": (REAL, ATTENTION),
    "attention and positions": (REAL, (*ATTENTION, "position_embedding")),
    "feed-forward layers": (REAL, ("blocks.*.ffn", "blocks.*.ln2")),
    "everything, wrong order": (WRONG_ORDER, None),
}
Groups = dict[str, list[Settings]]


def runs(plain: list[Settings], out: Path) -> tuple[Groups, Groups]:
    """From the runs of sum alone: the parents by task, and the runs of each arm."""
    parents = {
        REAL: [replace(s, ops=REAL) for s in plain],
        WRONG_ORDER: [replace(s, ops=WRONG_ORDER, table_seed=s.seed) for s in plain],
    }
    arms = {NOTHING: plain, NUMBER_LINE: [replace(s, number_line=True) for s in plain]}
    for arm, (task, tensors) in ARMS.items():
        children = map(child_of, parents[task], [out] * len(plain), plain)
        arms[arm] = [replace(child, init_only=tensors) for child in children]
    return parents, arms
