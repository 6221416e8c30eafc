"""What does a model compute? Finds the frequencies of the digits that it uses, and ablates them.

Also tests for a number line, finds the heads that gather the operands, and breaks errors down by
the layout of the brackets. Of a run with --keep-every, it shows how all that formed.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments import lab
from experiments.lab import plots, probes

FLAGS = {
    "--ops": dict(metavar="TASK", help="of the test set (default: the run's sums, or its task)"),
    "--count": dict(type=lab.flags.positive, help="of equations (default: the run's)"),
    "--head": dict(type=int, help="draw only this head's heat maps, from 0"),
}
USED, UNUSED = "#0072B2", "0.75"


def draw(entry: dict[str, Any]) -> Figure:
    figure, (power, ablations, layouts) = plots.panels(3, size=(4.3, 3.6))
    every = range(1, len(entry["power"]) + 1)
    tints = [USED if k in entry["frequencies"] else UNUSED for k in every]
    power.bar(every, entry["power"], color=tints)
    power.set(xticks=every, xlabel="frequency (blue: needed)", ylabel="share of the variance")

    bars = {"whole model": entry["accuracy"], "only those frequencies": entry["kept"]}
    bars |= {"their control": entry["control"], "all but those": entry["dropped"]}
    bars |= {"only a straight line": entry["line"]["kept"]}
    bars |= {f"a curve of degree {entry['curve']['degree']}": entry["curve"]["kept"]}
    bars |= {"blind in layer {layer}, head {head}".format(**x): x["blind"] for x in entry["heads"]}
    ablations.bar_label(ablations.barh(list(bars), list(bars.values()), color=USED), fmt=" %.2f")
    ablations.axvline(entry["baseline"], c="black", ls=":")
    ablations.set(xlim=(0, 1.2), xlabel="results right (dotted: guessing)")

    faults = {name: (1 - x["exact"]) * x["count"] for name, x in entry["layouts"].items()}
    shown = sorted(faults, key=lambda name: -faults[name])[:12]
    layouts.barh(shown, [1 - entry["layouts"][name]["exact"] for name in shown], color=USED)
    layouts.set(xlim=(0, 1), xlabel="share with a fault, where there are most")
    layouts.tick_params(axis="y", labelfontfamily="monospace")
    for ax in ablations, layouts:
        ax.invert_yaxis()
    figure.suptitle(f"{entry['run']}, tested on {entry['ops']}", parse_math=False)
    return figure


def draw_forming(points: list[dict[str, Any]]) -> Figure:
    figure, axes = plots.panels(3, size=(4.3, 3.2))
    steps, frequencies = [p["step"] for p in points], range(1, len(points[0]["power"]) + 1)
    right = {"whole model": "accuracy", "its final frequencies": "kept", "all but those": "dropped"}
    axes[0].plot(steps, [[p[key] for key in right.values()] for p in points], label=list(right))
    attention = np.array([p["on_operands"] for p in points])
    for layer, shares in enumerate(attention.T):
        axes[1].plot(steps, shares, label=f"layer {layer}")
    for k in frequencies:
        axes[2].plot(steps, [p["power"][k - 1] for p in points], label=f"frequency {k}")
    labels = "results right", "attention on the operands", "share of the embeddings' variance"
    for ax, label in zip(axes, labels, strict=True):
        ax.set(xlabel="training step", ylabel=label)
        plots.legend(ax)
    return figure


def examine(runs: lab.Runs, page: lab.Page) -> None:
    rows = []
    for at, run in enumerate(runs):
        ops = page.flags.get("ops", probes.usual_ops(run))
        count = page.flags.get("count", run.settings.test_equations)
        shortest = min(probes.test_set(run, ops, count), key=len)
        page.figure(probes.heat_maps(run, shortest, page.flags.get("head")), f"heads_{at}")
        page.entries.append(entry := dict(run=run.name, **probes.mechanism(run, ops, count)))
        page.figure(draw(entry), f"mechanism_{at}")
        if entry["forming"]:
            page.figure(draw_forming(entry["forming"]), f"forming_{at}")
        columns = "run", "ops", "frequencies", "accuracy", "kept", "dropped", "control"
        rows.append({name: entry[name] for name in columns} | {"degree": entry["curve"]["degree"]})
    page.table(rows)


if __name__ == "__main__":
    lab.probe(__doc__, examine, FLAGS)
