"""Can a small model not hold sum, or only not find it?

Teaches sum in four ways for 200,000 steps at a constant learning rate, and max and med for
comparison. The grid was fixed before the runs.
"""

from typing import Any

from experiments import lab
from experiments.lab import ALL3, plots

LONG = dict(
    protocol="repeats",
    cooldown=0,
    steps=200_000,
    evaluate_every=5_000,
    checkpoint_every=20_000,
    layers=[2],
    seeds=5,
)
WIDTHS = [8, 12, 16, 24]
MORE_ZEROS = [37, *[7] * 9]  # each digit is replaced by 0 with probability 0.3
WAYS: dict[str, dict[str, Any]] = {
    "sum alone": dict(ops="sum", width=[*WIDTHS, 32]),
    "sum in all3": dict(ops=ALL3, width=WIDTHS),
    "sum after max and med": dict(ops="sum", width=WIDTHS, curriculum="10000:max,med 11000:sum"),
    "sum with more zeros": dict(ops="sum", width=WIDTHS, digit_weights=MORE_ZEROS),
    "max": dict(ops="max", width=[4, 6, 8, 12]),
    "med": dict(ops="med", width=[4, 6, 8, 12]),
}
FULL = [LONG | way for way in WAYS.values()]
STORED = [run for part in FULL for run in lab.grid(**part)]


def show(runs: lab.Runs, page: lab.Page) -> None:
    curves = {}
    for name, way in WAYS.items():
        settings = {key: way.get(key) for key in ("ops", "curriculum", "digit_weights")}
        curves[name] = runs.where(**settings).on("sum" if "sum" in name else name)
    figure, (ax,) = plots.panels(size=(7, 4.2))
    plots.accuracy(ax, curves, by_task=False)
    plots.legend(figure)
    page.figure(figure)
    page.table(
        {"": name, "width": width, "first step at 90%, by seed": group.first_steps()}
        for name, curve in curves.items()
        for width, group in sorted(curve.by("width").items())
    )


if __name__ == "__main__":
    lab.main(__doc__, FULL, STORED, show, collection="patience")
