"""Which sublayers does a model need, and along which path does an operand reach its result?

Looks inside the first all3 model that has learned. It uses runs of the question on embeddings.
"""

from experiments.lab.analysis import ALL3, Setup
from experiments.lab.figures.tables import score_table
from experiments.lab.probes import interventions
from experiments.lab.probes.stored import StoredModel, has_weights
from experiments.lab.studies.embeddings import DEFAULTS, learned
from experiments.lab.studies.question import Question, Shown, each_of

EQUATIONS = 300


def show(curves: Setup) -> Shown:
    for run in learned(curves, has_weights)[ALL3].runs[:1]:
        stored = StoredModel.of(run["folder"])
        found = interventions.examine(stored, "sum", min(EQUATIONS, stored.settings.test_equations))
        yield f"All3 at width {stored.config.width}, seed {stored.settings.seed}, tested on sums:"
        yield score_table("replaced by its mean", found.mean_replaced)
        yield interventions.figure(found)


QUESTION = Question(__doc__, each_of([ALL3, "sum"]), show, uses="all", defaults=DEFAULTS)
