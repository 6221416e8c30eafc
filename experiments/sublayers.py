"""Do all3 models lean more on attention, and sum models on the feed-forward layer?

The study's figure 6. Compares two groups of models token by token, on one test set. Its
interval resamples equations, so it is about these very models.
"""

from itertools import chain
from typing import Any

import numpy as np
import scipy
from matplotlib.figure import Figure

from experiments import lab
from experiments.lab import ALL3, plots, probes
from experiments.lab.probes import SUBLAYERS, measures
from listops.errors import BadInput

TASKS = [ALL3, "sum"]
RECORDED = lab.recorded(protocol="paper", ops=TASKS)
FLAGS = {
    "--against": dict(nargs="+", metavar="RUN", help="the second group; --run is the first"),
    "--ops": dict(metavar="TASK", help="of the test set (default sum)"),
    "--layer": dict(type=int, help="from 0 (default: the last)"),
    "--count": dict(type=lab.flags.positive, help="of equations (default 1,000)"),
}


def draw(sides: list[list[Any]], tasks: list[str]) -> Figure:
    """Each side has, for each model, a histogram of each sublayer's log ratios."""
    figure, axes = plots.panels(2)
    tints = plots.colour(tasks[0]), "0.4" if tasks[0] == tasks[1] else plots.colour(tasks[1])
    for ax, name, title in zip(axes, SUBLAYERS, ["attention", "feed-forward layer"], strict=True):
        edges, *heights = measures.densities(*([x[name] for x in side] for side in sides))
        for height, tint, task in zip(heights, tints, tasks, strict=True):
            ax.stairs(height, edges, fill=True, color=tint, alpha=0.45, label=task)
        ax.stairs(np.subtract(*heights), edges, color="black", label="difference")
        ax.set(title=title, xlabel="log(‖output‖ / ‖input‖)", ylabel="density over tokens")
    plots.legend(figure)
    return figure


def compare(a: np.ndarray, b: np.ndarray, equations: list[str]) -> dict[str, float]:
    """Compares two groups' log ratios, (models, tokens). The interval resamples whole equations."""
    lengths = np.array([len(equation) - 1 for equation in equations])
    sums = np.add.reduceat(a.mean(axis=0) - b.mean(axis=0), np.cumsum(lengths) - lengths)
    how = dict(paired=True, method="percentile", n_resamples=2_000, rng=np.random.default_rng(0))
    found = scipy.stats.bootstrap([sums, lengths], lambda x, n: x.sum() / n.sum(), **how)
    a, b = a.ravel(), b.ravel()
    variance = (a.var() * len(a) + b.var() * len(b)) / (len(a) + len(b) - 2)
    edges = np.histogram_bin_edges([*a, *b], 60)
    p, q = (np.histogram(each, edges)[0] for each in (a, b))
    return dict(
        difference=a.mean() - b.mean(),
        **found.confidence_interval._asdict(),
        cohens_d=(a.mean() - b.mean()) / variance**0.5,
        kolmogorov_smirnov=scipy.stats.ks_2samp(a, b, method="asymp").statistic,
        jensen_shannon=scipy.spatial.distance.jensenshannon(p, q, base=2) ** 2,
        wasserstein=scipy.stats.wasserstein_distance(a, b),
    )


def examine(runs: lab.Runs, page: lab.Page) -> None:
    given: dict[str, Any] = dict(ops="sum", layer=None, count=1_000) | {**page.flags}
    if "against" not in given or given["count"] < 2:
        raise BadInput("--run needs --against, and a --count of at least 2")
    sides: list[lab.Runs] = [runs, given["against"]]
    test, *others = (probes.test_set(x, given["ops"], given["count"]) for x in chain(*sides))
    if any(other != test for other in others):
        raise BadInput("these runs have different test sets: their data settings must agree")

    def ratios(run: lab.Run) -> Any:
        layer = probes.within("--layer", given["layer"], run.model.config.layers, -1)
        return probes.log_ratios(run.model, test)[layer]

    a, b = (np.array([*map(ratios, side)]).swapaxes(0, 1) for side in sides)  # (2, models, tokens)
    histograms = [[dict(zip(SUBLAYERS, map(measures.histogram, x), strict=True))] for x in (a, b)]
    page.figure(draw(histograms, [side[0].settings.ops for side in sides]))
    page.table(rows := [{"sublayer": SUBLAYERS[n]} | compare(a[n], b[n], test) for n in (0, 1)])
    first, second = ([run.name for run in side] for side in sides)
    about = dict(first=first, second=second, ops=given["ops"], layer=given["layer"])
    page.entries = [about | row for row in rows]


def show(runs: lab.Runs, page: lab.Page) -> None:
    found = {run: x["layers"] for run in runs if run.learned and (x := measures.read(run))}
    runs = measures.compared(runs.where(found.get))
    if all(sides := [runs.where(ops=task) for task in TASKS]):
        last_layers = [[found[run][-1] for run in side] for side in sides]
        page.figure(draw(last_layers, TASKS), study=6, runs=runs)

    def gap(measure: Any) -> lab.Estimate:
        return lab.difference(*(side.by_seed(lambda run: measure(found[run])) for side in sides))

    attn, ffn = gap(lambda x: x[-1]["attn"]["mean"]), gap(lambda x: x[-1]["ffn"]["mean"])
    share = gap(lambda layers: np.mean([layer["operand_share"] for layer in layers]))
    page.claim("C11", "all3 minus sum: the last attention's log ratio", attn, above=0, runs=runs)
    page.claim("C11", "the last feed-forward layer's", ffn, below=0, runs=runs)
    page.claim("C11", "the share of attention on the operands", share, above=0, runs=runs)


if __name__ == "__main__":
    lab.probe(__doc__, examine, FLAGS, RECORDED, show)
