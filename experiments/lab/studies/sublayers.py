"""Do all3 models lean more on attention, and sum models on the feed-forward layer?

The study's figures 6, 14 and 15. It uses the runs of the question on embeddings.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from experiments.lab.analysis import ALL3, Estimate, Setup, Verdicts, claim, difference, judge
from experiments.lab.figures import plots, table
from experiments.lab.probes import attention, sublayers
from experiments.lab.probes.stored import StoredModel
from experiments.lab.studies.embeddings import DEFAULTS, learned
from experiments.lab.studies.question import Question, Shown, each_of
from minigpt.backend import Array

TASKS, EQUATIONS = (ALL3, "sum"), 1_000  # of the sum test set


class Probed(NamedTuple):
    log_ratios: list[dict[str, sublayers.Sample]]  # for each layer, by sublayer
    operand_share: Array  # (layers,)


@lru_cache(maxsize=32)
def probe(folder: Path) -> Probed:
    stored = StoredModel.of(folder)
    equations = stored.probe_set("sum", min(EQUATIONS, stored.settings.test_equations))
    norms, weights = [], []
    for seen in sublayers.activations(stored.model, equations):
        norms.append([sublayers.norms(seen, layer) for layer in range(stored.config.layers)])
        weights.append(attention.all_weights(seen))
    shares, _ = attention.operand_share(weights, equations)
    return Probed(list(map(sublayers.log_ratios, zip(*norms, strict=True))), shares.mean(axis=1))


def _gap(curves: Setup, measure: Callable[[Probed], float]) -> Estimate:
    """All3 minus sum, with one value for each model."""
    models = learned(curves, stored=True)
    a, b = (models[task].by_seed(lambda run: measure(probe(run["folder"]))) for task in TASKS)
    return difference(a, b, f"{models[ALL3].label} and of sum that have learned, with their models")


def _gaps(curves: Setup, layer: int) -> list[Estimate]:
    attn = _gap(curves, lambda found: found.log_ratios[layer]["attn"].values.mean())
    return [attn, _gap(curves, lambda found: found.log_ratios[layer]["ffn"].values.mean())]


@claim("C11", "section 3.5, appendix I, figures 6, 14 and 15: Cohen's d is 0.18 and −0.34")
def leaning(curves: Setup) -> Verdicts:
    """All3 leans on attention and attends to the operands; sum leans on the feed-forward layer"""
    attn, ffn = _gaps(curves, -1)
    yield judge("all3 minus sum: the last attention's log ratio, above 0", attn, above=0)
    yield judge("all3 minus sum: the last feed-forward layer's log ratio, below 0", ffn, below=0)
    share = _gap(curves, lambda found: found.operand_share.mean())
    yield judge("all3 minus sum: share of attention on the operands, above 0", share, above=0)


def show(curves: Setup) -> Shown:
    models = learned(curves, stored=True)
    sides = [[run["folder"] for run in models[task].runs] for task in TASKS]
    if not all(sides):
        return
    rows = [
        [n, *map(str, _gaps(curves, n)), str(_gap(curves, lambda x: x.operand_share[n]))]  # noqa: B023
        for n in range(min(layers for task in TASKS for _, layers in models[task].shapes))
    ]
    yield table(["all3 minus sum, in layer", *sublayers.SUBLAYERS, "share on the operands"], rows)
    first, second = (sublayers.pooled([probe(f).log_ratios[-1] for f in side]) for side in sides)
    found = [{"last layer": n} | sublayers.compare(first[n], second[n]) for n in first]
    yield table(list(found[0]), [list(entry.values()) for entry in found])
    yield "The second table's intervals resample equations, so they are about these very models."
    yield sublayers.figure(first, second, *TASKS)
    for name, (folder, *_) in zip(("all3", "sum"), sides, strict=True):
        stored = StoredModel.of(folder)
        equation = min(stored.probe_set("sum", 20), key=len)
        (seen,) = sublayers.activations(stored.model, [equation])
        token, layer = attention.results(equation)[0].writer, stored.config.layers - 1
        title = f"{name}, seed {stored.settings.seed}"
        yield plots.named(name, attention.figure(equation, seen, layer, token, title))


QUESTION = Question(__doc__, each_of(TASKS), show, [leaning], uses="all", defaults=DEFAULTS)
