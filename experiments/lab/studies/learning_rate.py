"""Does one learning rate suit the widest models too?

A model that fails only because its rate is too high says nothing about its size. The full grid has
12 runs at width 128 under laptop.
"""

from typing import Any

from experiments.lab.analysis import ALL3
from experiments.lab.figures import progress
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, each_of

SLOWER: dict[str, Any] = {"learning_rate": 5e-3 / 3}
ARMS = each_of([ALL3, "sum"])
ARMS |= {f"{task}, at a third of the rate": arm | SLOWER for task, arm in ARMS.items()}
RECORDED = {"width-128-slower": plain.grid([ALL3, "sum"], [128], evaluate_every=500, **SLOWER)}
DEFAULTS = {"widths": [128], "layers": [2], "evaluate_every": 500}
QUESTION = Question(
    __doc__, ARMS, progress.learning, recorded=RECORDED, uses="one shape", defaults=DEFAULTS
)
