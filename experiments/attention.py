"""Where does a model look while it works, and how much of that goes to the operands?

The study's figure 15. Draws one equation for each model, and measures the share over a test set.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Arc

from experiments import lab
from experiments.lab import plots, probes

RECORDED = lab.recorded(protocol="paper", ops="sum", width=48, layers=2, seed=1)
USUAL = "(?12(?345))"  # the expression to draw, where ? is the model's operator
FLAGS = {
    "--expression": dict(help="to draw (default: (%%12(%%345)), or its like)"),
    "--layer": dict(type=int, help="to draw, from 0 (default: the last)"),
    "--head": dict(type=int, help="to draw, from 0 (default: all, and their mean)"),
    "--token": dict(type=int, help="to highlight (default: the first result's writer)"),
    "--ops": dict(metavar="TASK", help="of the test set (default: the run's sums, or its task)"),
    "--count": dict(type=lab.flags.positive, help="of equations (default 1,000)"),
}


def draw(run: lab.Run, equation: str, token: int, layer: int | None, head: int | None) -> Figure:
    """An arc for each weight of 0.05 or more, and what each sublayer adds to the stream."""
    config = run.model.config
    (seen,) = probes.activations(run.model, [equation])
    layer = probes.within("--layer", layer, config.layers, config.layers - 1)
    by_head = seen[f"blocks.{layer}.attn.weights"]  # (T, heads, keys)
    if head is None:
        weights = by_head.mean(axis=1)
    else:
        weights = by_head[:, probes.within("--head", head, config.heads, 0)]

    figure, (arcs, sizes) = plots.panels(2, 1, (9, 2), sharex=True)
    for query, key in np.argwhere(np.tril(weights, -1) >= 0.05):
        style: Any = dict(color="#D55E00", zorder=2) if query == token else dict(color="0.75")
        centre, span = ((query + key) / 2, 0), query - key
        arcs.add_patch(Arc(centre, span, span, theta2=180, lw=4 * weights[query, key], **style))
    arcs.set(ylim=(0, len(weights) / 2), yticks=[], ylabel=f"attention, layer {layer}")
    arcs.set_title(f"{run.folder.name}; in orange, what token {token} attends to")
    outputs, inputs = probes.norms(seen, layer)
    for name, ratio in zip(probes.SUBLAYERS, outputs / inputs, strict=True):
        sizes.plot(ratio, "o-", ms=3, label=name)
    sizes.set(ylabel="‖output‖ / ‖input‖", xlabel="token", ylim=(0, None))
    plots.legend(sizes)
    for ax in arcs, sizes:
        ax.set_xticks(range(len(weights)), list(equation[:-1]))
        ax.tick_params(labelbottom=True)
    return figure


def shares(run: lab.Run, ops: str, count: int) -> list[dict[str, Any]]:
    """A row for each head: the share of its attention that goes to the operands."""
    if run.settings.no_steps:  # it writes no result of a step
        return []
    found, even = probes.operand_share(run.model, probes.test_set(run, ops, count))
    return [
        dict(run=run.name, ops=ops, layer=layer, head=head, share=float(share), even=even)
        for (layer, head), share in np.ndenumerate(found)
    ]


def examine(runs: lab.Runs, page: lab.Page) -> None:
    given = page.flags
    layer, head = given.get("layer"), given.get("head")
    for at, run in enumerate(runs):
        equation, token = probes.example(run, given.get("expression"), USUAL, given.get("token"))
        page.figure(draw(run, equation, token, layer, head), f"attention_{at}")
        page.figure(probes.heat_maps(run, equation, head), f"heads_{at}")
        ops = given.get("ops", probes.usual_ops(run))
        page.entries += shares(run, ops, given.get("count", 1_000))
    page.table(page.entries)


def show(runs: lab.Runs, page: lab.Page) -> None:
    for run in runs.where(lambda run: run.learned and run.weights.exists())[:1]:
        equation, token = probes.example(run, None, USUAL, None)
        page.figure(draw(run, equation, token, None, None))
        rows = shares(run, "sum", min(200, run.settings.test_equations))
        page.table({key: row[key] for key in ("layer", "head", "share", "even")} for row in rows)


if __name__ == "__main__":
    lab.probe(__doc__, examine, FLAGS, RECORDED, show)
