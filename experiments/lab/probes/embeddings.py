"""What a model's token embeddings say about the digits, and their figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from experiments.lab.figures import plots
from experiments.lab.training.digits import (
    centred,
    components,
    cosines,
    digit_measures,
    near,
    principal,
    unit,
)
from listops.digits import CHARACTERS, VALUES, digits_of
from listops.tokens import TOKENS
from minigpt.backend import Array

RELABELLINGS = 9_999
PARITY_COLOURS = "#0072B2", "#D55E00"  # even, odd
COLUMNS = ["band", "band_centred", "band_p", "order", "parity"]  # of a table


def band_p(digits: Array) -> float:
    """How often the centred band is at least as high with the digits' labels shuffled."""
    matrix, (first, second) = cosines(centred(digits)), near(len(digits))

    def band(labels: Array, axis: int) -> Array:
        result: Array = matrix[labels[..., first], labels[..., second]].mean(axis)
        return result

    test = stats.permutation_test(
        [np.arange(len(digits))],
        band,
        permutation_type="pairings",
        alternative="greater",
        n_resamples=RELABELLINGS,
        rng=np.random.default_rng(0),
    )
    return float(test.pvalue)


def band_over_control(digits: Array) -> float:
    """The centred band minus its mean over all relabellings, which is the mean over all pairs."""
    matrix = cosines(centred(digits))
    return float(matrix[near(len(digits))].mean() - matrix[np.triu_indices_from(matrix, 1)].mean())


def measures(digits: Array) -> dict[str, Any]:
    shares = components(digits)[1].tolist()
    return digit_measures(digits) | {"band_p": band_p(digits), "variance_shares": shares}


def symbols(vocab: int, modulus: int) -> str:
    """A model's tokens, its digits first, and without the digits that its modulus lacks."""
    return digits_of(modulus) + "".join(each for each in TOKENS[:vocab] if each not in VALUES)


def figure(embeddings: Array, names: str, title: str) -> Figure:
    """Of the rows that `symbols` names, or of the digits alone where only a record is left."""
    digits = embeddings[[name in VALUES for name in names]]
    drawn, axes = plots.panels(6, columns=3, size=(4.2, 3.5))
    matrices = {"all tokens": embeddings, "digits": digits, "digits, centred": centred(digits)}
    for ax, (name, vectors) in zip(axes, matrices.items(), strict=False):
        labels = names[: len(vectors)]
        plots.heat_map(
            ax, cosines(vectors), labels, labels, "cosine", cmap="RdBu_r", vmin=-1, vmax=1
        )
        ax.set(title=name, xlabel="token", ylabel="token")
    for ax, pair in zip(axes[3:], [(0, 1), (0, 2), (1, 2)], strict=True):
        _draw_digits(ax, digits, pair)
    drawn.suptitle(title, parse_math=False)
    return drawn


def side_by_side(models: Mapping[str, Array]) -> Figure:
    """Each model's digits on their first two components."""
    drawn, axes = plots.panels(len(models), columns=3, size=(4, 3))
    for ax, (name, digits) in zip(axes, models.items(), strict=True):
        _draw_digits(ax, digits, (0, 1))
        ax.set_title(name)
    return drawn


def draw_cosines(ax: Axes, matrices: Sequence[Array], names: str, zoomed: bool = False) -> None:
    """Their mean. A zoomed scale spans only the cosines between different tokens."""
    if not matrices:
        ax.set_axis_off()
        return
    mean = np.mean(matrices, axis=0)
    apart = mean[np.triu_indices_from(mean, 1)]
    low, high = (apart.min(), apart.max()) if zoomed else (-1, 1)
    image = ax.imshow(mean, "Reds" if zoomed else "RdBu_r", vmin=low, vmax=high)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_ticks(range(len(mean)), list(names))
    ax.tick_params(length=0, pad=2, labelsize=7.5 if zoomed else 5.5)
    ax.set_xlabel("cosine, digits" if zoomed else "cosine, all symbols")
    bar = ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.05, 1)), ticks=[low, high])
    bar.set_ticklabels([f"{round(x, 2):zg}".replace("-", "−") for x in (low, high)])
    bar.ax.tick_params(length=0, pad=1.5, labelsize=7)


def draw_components(axes: Sequence[Axes], models: Sequence[Array]) -> None:
    """On each axes in turn, component i + 1 against component i. The first model has the digits'
    names, and the others lie behind it, each scaled to the same total variance."""
    count, found = len(axes) + 1, []
    for digits in models:
        u, s = principal(digits, count)
        found.append((u * unit(s))[:, :count])
    places, values = np.array(found), np.arange(len(models[0]))  # (models, M, components)
    # A component's sign is arbitrary. The first model's rise with the digits; the others follow.
    places[0] *= np.where(centred(values) @ places[0] < 0, -1, 1)
    places *= np.where((places * places[0]).sum(axis=1, keepdims=True) < 0, -1, 1)
    shares = (places**2).sum(axis=1).mean(axis=0)
    tints = [PARITY_COLOURS[digit % 2] for digit in values]
    for at, ax in enumerate(axes):
        first, *others = places[:, :, at : at + 2]
        for each in others:
            ax.scatter(each[:, 0], each[:, 1], s=7, c=tints, alpha=0.45, linewidths=0)
        ax.plot(*first.T, color="0.75", linewidth=0.8)
        for name, tint, (x, y) in zip(CHARACTERS, tints, first, strict=False):
            ax.text(x, y, name, color=tint, ha="center", va="center", weight="bold")
        across, up = (f"PC{n + 1} ({shares[n]:.0%})" for n in (at, at + 1))
        ax.set(xlabel=across, ylabel=up, xticks=[], yticks=[])
        ax.margins(0.1)


def _draw_digits(ax: Axes, digits: Array, pair: tuple[int, int]) -> None:
    places, shares = components(digits)
    ax.plot(*places[:, pair].T, color="0.8", linewidth=1)
    for digit, (x, y) in enumerate(places[:, pair]):
        tint = PARITY_COLOURS[digit % 2]
        ax.text(x, y, CHARACTERS[digit], color=tint, ha="center", va="center", weight="bold")
    across, up = (f"component {n + 1} ({shares[n]:.0%} of the variance)" for n in pair)
    ax.set(xlabel=across, ylabel=up)
