"""Do a model's embeddings put the digits in order, and part the odd from the even?

The study's figure 3. A run whose weights are gone is read from its record.
"""

from typing import Any

import numpy as np
import scipy
from matplotlib.figure import Figure

from experiments import lab
from experiments.lab import ALL3, plots, probes
from listops import decode, encode

RECORDED = lab.recorded(protocol="paper", ops=["max", "sum", ALL3])


def digits_of(run: lab.Run) -> np.ndarray:
    if run.finished:
        return np.array(run.of_model["digit_embeddings"])
    return run.model.parameters["token_embedding"][encode(run.settings.digits)]


def band_p(digits: np.ndarray) -> float:
    """How often the centred band is at least as high with the digits' labels shuffled."""
    matrix, (first, second) = probes.cosines(probes.centred(digits)), probes.near(len(digits))

    def band(labels: np.ndarray, axis: int) -> Any:
        return matrix[labels[..., first], labels[..., second]].mean(axis)

    how = dict(permutation_type="pairings", alternative="greater", rng=np.random.default_rng(0))
    return float(scipy.stats.permutation_test([np.arange(len(digits))], band, **how).pvalue)


def token_cosines(run: lab.Run) -> np.ndarray | None:
    if not run.finished:
        return probes.cosines(run.model.parameters["token_embedding"])
    if found := probes.measures.read(run):
        pairs = scipy.spatial.distance.squareform(found["token_cosines"])
        return np.array(pairs + np.eye(len(pairs)))
    return None


def draw(rows: dict[str, lab.Run]) -> Figure:
    """For each model, the cosines of its tokens and its digits, and their principal components."""
    figure, axes = plots.panels(4 * len(rows), 4, (2.7, 2.2))
    for at, (title, run) in enumerate(rows.items()):
        tokens, zoomed, *planes = axes[4 * at : 4 * at + 4]
        digits, names = digits_of(run), run.settings.digits
        if (every := token_cosines(run)) is not None:
            symbols = decode(range(len(every)))
            plots.heat_map(tokens, every, symbols, symbols, "", cmap="RdBu_r", vmin=-1, vmax=1)
        tokens.set_title(title, loc="left", fontsize="medium", parse_math=False)
        apart = np.where(np.eye(len(digits)), np.nan, probes.cosines(digits))
        plots.heat_map(zoomed, apart, names, names, "cosine", cmap="Reds")
        places, shares = probes.components(digits)
        for n, ax in enumerate(planes):
            ax.plot(*places[:, n : n + 2].T, c="0.8", lw=1)
            for digit, (x, y) in enumerate(places[:, n : n + 2]):
                tint = "#D55E00" if digit % 2 else "#0072B2"
                ax.text(x, y, names[digit], c=tint, ha="center", va="center", weight="bold")
            across, up = (f"PC{k + 1} ({shares[k]:.0%})" for k in (n, n + 1))
            ax.set(xlabel=across, ylabel=up, xticks=[], yticks=[])
    return figure


def examine(runs: lab.Runs, page: lab.Page) -> None:
    rows = []
    for at, run in enumerate(runs):
        page.figure(draw({run.name: run}), name := f"embeddings_{at}")
        found = probes.digit_measures(digits := digits_of(run)) | {"band_p": band_p(digits)}
        rows.append({"run": run.name} | found | {"figure": f"{name}.{page.flags['format']}"})
        page.entries.append(rows[-1] | {"variance_shares": probes.components(digits)[1].tolist()})
    page.table(rows)


def show(runs: lab.Runs, page: lab.Page) -> None:
    runs = probes.measures.compared(runs.where(lambda run: run.learned))
    models = runs.by("ops")
    widest = [max(own, key=lambda run: run.settings.width) for own in models.values()]
    figure = draw({f"{run.settings.ops}, {run.settings.shape}": run for run in widest})
    page.figure(figure, study=3, runs=lab.Runs(widest))

    def of(task: str, measure: str) -> dict[int, float]:
        return models[task].by_seed(lambda run: probes.digit_measures(digits_of(run))[measure])

    names = ["band_centred", "order", "parity"]
    page.table(
        {"": task, "models": len(own)} | {name: lab.mean(of(task, name)) for name in names}
        for task, own in models.items()
    )
    for measure, task in ("order", "max"), ("order", ALL3), ("parity", ALL3):
        found = lab.difference(of(task, measure), of("sum", measure))
        page.claim("C5", f"{measure}, {task} minus sum", found, above=0, runs=runs)


if __name__ == "__main__":
    lab.probe(__doc__, examine, {}, RECORDED, show, weights=False)
