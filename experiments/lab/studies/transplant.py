"""Which part of a max,med model helps to learn sum?

If numbers are what helps, the embeddings suffice and a wrong order hurts. If finding the operands
is what helps, attention suffices. The full grid has 30 runs at width 24 under laptop.
"""

from experiments.lab.analysis import Setup, Verdicts, difference, judge
from experiments.lab.figures import progress
from experiments.lab.studies import plain
from experiments.lab.studies.question import OWN_TABLES, Arms, Question, crossed

REAL, WRONG_ORDER = "max,med", "max-shared,med-shared"
ATTENTION = ("blocks.*.attn", "blocks.*.ln1")
# What sum starts from. Each sublayer travels with its norm.
STARTS: Arms = {
    "nothing": {},
    "a number line": {"number_line": True},
    "everything": {"parent": REAL},
    "token embeddings": {"parent": REAL, "init_only": ("token_embedding",)},
    "attention": {"parent": REAL, "init_only": ATTENTION},
    "attention and positions": {"parent": REAL, "init_only": (*ATTENTION, "position_embedding")},
    "feed-forward layers": {"parent": REAL, "init_only": ("blocks.*.ffn", "blocks.*.ln2")},
    "everything, wrong order": {"parent": WRONG_ORDER},
}
ARMS = {f"sum, from {name}": {"ops": "sum"} | start for name, start in STARTS.items()}
ARMS |= {REAL: {"ops": REAL}, WRONG_ORDER: {"ops": WRONG_ORDER, "table_seed": OWN_TABLES}}


def gains(curves: Setup) -> Verdicts:
    for name in list(STARTS)[1:]:
        gained, fresh = (curves[f"sum, from {start}"].final("sum") for start in (name, "nothing"))
        found = difference(gained, fresh, "every arm")
        yield judge(f"gain in accuracy from {name}, above 0", found, above=0)


RECORDED = {"transplant": crossed(ARMS, plain.grid(["sum"], [24], 5))}
DEFAULTS = {"widths": [24], "layers": [2]}
QUESTION = Question(
    __doc__, ARMS, progress.learning, [], gains, RECORDED, "one shape", defaults=DEFAULTS
)
