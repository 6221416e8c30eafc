"""Do all3 models lean more on attention, and sum models on the feed-forward layer?

The study's figures 6, 14 and 15. It uses the runs of the question on embeddings.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from experiments.lab.analysis import (
    ALL3,
    Curve,
    Estimate,
    Setup,
    Verdicts,
    claim,
    difference,
    judge,
    present,
)
from experiments.lab.figures import plots, table
from experiments.lab.figures.redrawn import Notes, panel
from experiments.lab.probes import attention, measures, sublayers
from experiments.lab.probes.measures import Measures, Ratios
from experiments.lab.probes.stored import StoredModel, has_weights
from experiments.lab.studies.embeddings import DEFAULTS, described, learned, pictured, shortfall
from experiments.lab.studies.question import Question, Shown, each_of

TASKS, BARS = measures.COMPARED, 45
NAMES = {ALL3: "all3", "sum": "sum"}
TITLES = {"attn": "attention", "ffn": "feed-forward layer"}


def _gap(curves: Setup, measure: Callable[[Measures], float]) -> Estimate:
    """All3 minus sum, with one value for each model."""
    models = learned(curves, measures.available)
    a, b = (models[task].by_seed(lambda run: measure(measures.of(run))) for task in TASKS)
    return difference(a, b, f"{models[ALL3].label} and of sum that have learned, with their models")


def _gaps(curves: Setup, layer: int) -> list[Estimate]:
    attn = _gap(curves, lambda found: found.log_ratios[layer]["attn"].mean)
    return [attn, _gap(curves, lambda found: found.log_ratios[layer]["ffn"].mean)]


def _unlike(curves: Setup) -> str:
    """If one layer gathers the operands, the mean over layers is lower in a deeper model."""
    models = learned(curves, measures.available)
    a, b = (models[task].layer_counts for task in TASKS)
    if len({*a, *b}) < 2:
        return ""
    ours, theirs = (" or ".join(map(str, counts)) for counts in (a, b))
    return f"The models of all3 have {ours} layers and those of sum {theirs}, which can explain it."


@claim(
    "C11",
    "section 3.5, appendix I, figures 6, 14 and 15: Cohen's d is 0.18 and −0.34",
    "Models of a mix rely more on attention, and models of sum on feed-forward layers.",
)
def leaning(curves: Setup) -> Verdicts:
    """All3 leans on attention and attends to the operands; sum leans on the feed-forward layer"""
    attn, ffn = _gaps(curves, -1)
    yield judge("all3 minus sum: the last attention's log ratio, above 0", attn, above=0)
    yield judge("all3 minus sum: the last feed-forward layer's log ratio, below 0", ffn, below=0)
    share = _gap(curves, lambda found: found.operand_share.mean())
    tested = "all3 minus sum: share of attention on the operands, above 0"
    yield judge(tested, share.doubted(_unlike(curves)), above=0)


def _last_layer(models: Curve, sublayer: str) -> Ratios:
    return measures.pooled([measures.of(run).log_ratios[-1][sublayer] for run in models.runs])


def _draw_ratios(axes: Sequence[Axes], sides: Mapping[str, Curve]) -> None:
    """`sides` has all3 first, and each under its label."""
    for ax, (sublayer, title) in zip(axes, TITLES.items(), strict=True):
        ax.set(xlabel="log(‖output‖ / ‖input‖)", ylabel="density")
        if pooled := [_last_layer(curve, sublayer) for curve in sides.values()]:
            edges, counts = measures.aligned(pooled, BARS)
            heights = counts / counts.sum(axis=1, keepdims=True) / np.diff(edges)
            for (label, curve), height in zip(sides.items(), heights, strict=True):
                tint = plots.colour(curve.task)
                ax.stairs(height, edges, fill=True, color=tint, alpha=0.45, label=label)
        if len(pooled) == 2:
            middles = (edges[1:] + edges[:-1]) / 2
            ax.plot(middles, np.subtract(*heights), color="black", lw=1.1, label="all3 − sum")
            effect = f"{measures.compare(*pooled)['cohens_d']:.2f}".replace("-", "−")
            title += f": Cohen's d = {effect}"
        ax.axhline(0, color="0.6", linewidth=0.6)
        ax.set_title(title, fontsize="medium")


@panel("6", height=3.6)
def ratios(part: SubFigure, curves: Setup) -> Notes:
    """How much the last layer's attention (left) and feed-forward layer (right) add to the residual
    stream, in models of all3 and of sum alone. The histograms pool every seed and every token of a
    test set of sums. The black line is their difference."""
    models, axes = pictured(curves, measures.available), plots.grid_on(part, 1, 2)
    _draw_ratios(axes, {f"{NAMES[t]}: {described(c)}": c for t, c in present(models).items()})
    plots.legend_above(part, axes)
    return shortfall({NAMES[task]: curve for task, curve in models.items()})


def show(curves: Setup) -> Shown:
    models = learned(curves, measures.available)
    if not all(models[task].runs for task in TASKS):
        return
    rows = [
        [n, *map(str, _gaps(curves, n)), str(_gap(curves, lambda x: x.operand_share[n]))]  # noqa: B023
        for n in range(min(models[task].layer_counts[0] for task in TASKS))
    ]
    rows.append(["all, added up", "", "", str(_gap(curves, lambda x: x.operand_share.sum()))])
    yield table(["all3 minus sum, in layer", *sublayers.SUBLAYERS, "share on the operands"], rows)
    found = {n: measures.compare(*(_last_layer(models[t], n) for t in TASKS)) for n in TITLES}
    yield table(
        ["last layer, all tokens", *found["ffn"]], [[n, *x.values()] for n, x in found.items()]
    )
    figure, axes = plots.panels(2, size=(5.5, 3.5))
    _draw_ratios(axes, {NAMES[task]: models[task] for task in TASKS})
    plots.legend_above(figure, axes)
    yield figure
    for task, curve in present({t: models[t].where(has_weights) for t in TASKS}).items():
        name, stored = NAMES[task], StoredModel.of(curve.runs[0]["folder"])
        equation = min(stored.probe_set("sum", 20), key=len)
        (seen,) = sublayers.activations(stored.model, [equation])
        token, layer = attention.results(equation)[0].writer, stored.config.layers - 1
        title = f"{name}, seed {stored.settings.seed}"
        yield plots.named(name, attention.figure(equation, seen, layer, token, title))


QUESTION = Question(
    __doc__, each_of(TASKS), show, [leaning], uses="all", defaults=DEFAULTS, panels=[ratios]
)
