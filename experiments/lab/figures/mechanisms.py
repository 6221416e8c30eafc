"""The table and the pictures of what probes/mechanism.py measures."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.lab.figures import plots
from experiments.lab.figures.tables import table
from experiments.lab.records import Record

LAYOUTS_DRAWN = 16
USED, UNUSED = "#0072B2", "0.75"


def summary(entries: Sequence[Record]) -> str:
    rows = []
    for each in entries:
        needed = min(each["heads"], key=lambda head: head["blind"])
        rows.append(
            [each["run"], each["ops"], " ".join(map(str, each["frequencies"])) or "none"]
            + [each[name] for name in ("accuracy", "kept", "dropped", "control")]
            + [each["line"]["kept"], each["curve"]["degree"]]
            + ["layer {layer}, head {head}: {blind:.3f}".format(**needed)]
        )
    header = ["run", "tested on", "frequencies", "accuracy", "kept", "dropped", "control"]
    return table([*header, "line kept", "degree", "lowest if blind to the operands"], rows)


def figure(entry: Record, title: str) -> Figure:
    drawn, (power, waves, line, logits, heads, layouts) = plots.panels(6, 3, size=(4.3, 3.4))
    draw_spectrum(power, entry, "power", "share of the embeddings' variance")
    draw_spectrum(logits, entry, "amplitudes", "amplitude in the logits")
    logits.set_title(f"waves explain {entry['explained']:.0%} of the logits", size="medium")
    draw_frequencies(waves, entry)
    draw_line(line, entry)
    blind = {"layer {layer}, head {head}".format(**x): x["blind"] for x in entry["heads"]}
    _bars(heads, entry, blind, "blind to the operands")

    wrong = {name: round((1 - x["exact"]) * x["count"]) for name, x in entry["layouts"].items()}
    shown = sorted(wrong, key=lambda name: -wrong[name])[:LAYOUTS_DRAWN]
    bars = layouts.barh(shown, [1 - entry["layouts"][name]["exact"] for name in shown], color=USED)
    counts = [f"{wrong[name]} of {entry['layouts'][name]['count']}" for name in shown]
    layouts.bar_label(bars, counts, padding=2, fontsize="x-small")
    layouts.set(xlim=(0, 1.25), xlabel="share of equations with a fault")
    layouts.set_title(f"{len(shown)} of {len(wrong)} layouts, by faults", size="medium")
    layouts.tick_params(axis="y", labelfontfamily="monospace", labelsize="small")
    layouts.invert_yaxis()
    drawn.suptitle(f"{title}, tested on {entry['ops']}", parse_math=False)
    return drawn


def draw_spectrum(ax: Axes, entry: Record, measure: str, label: str) -> None:
    every = range(1, len(entry[measure]) + 1)
    tints = [USED if k in entry["frequencies"] else UNUSED for k in every]
    ax.bar(every, entry[measure], color=tints)
    ax.set(xticks=every, xlabel="frequency (blue: needed)", ylabel=label)


def draw_frequencies(ax: Axes, entry: Record) -> None:
    names = {"kept": "only those", "dropped": "all but those", "control": "control"}
    about = ", ".join(map(str, entry["frequencies"])) or "none"
    _bars(ax, entry, {name: entry[key] for key, name in names.items()}, f"frequencies: {about}")


def draw_line(ax: Axes, entry: Record) -> None:
    line, curve = entry["line"], entry["curve"]
    bars = {"only a straight line": line["kept"], "all but that line": line["dropped"]}
    bars |= {f"a curve of degree {curve['degree']}": curve["kept"], "its control": curve["control"]}
    _bars(ax, entry, bars, "is it a number line?")


def _bars(ax: Axes, entry: Record, accuracies: Mapping[str, float], title: str) -> None:
    bars = {"whole model": entry["accuracy"], **accuracies}
    drawn = ax.barh(list(bars), list(bars.values()), color=[UNUSED] + [USED] * len(accuracies))
    ax.bar_label(drawn, fmt="%.2f", padding=2, fontsize="small")
    ax.axvline(entry["baseline"], color="black", linestyle=":")
    ax.set(xlim=(0, 1.12), xlabel="results right (dotted: guessing)")
    ax.set_title(title, fontsize="medium")
    ax.invert_yaxis()


def forming(points: Sequence[Record], title: str) -> Figure:
    drawn, axes = plots.panels(4, 2, size=(5.5, 3), sharex=True)
    draw_forming(axes, points)
    drawn.suptitle(title, parse_math=False)
    return drawn


def draw_forming(axes: Sequence[Axes], points: Sequence[Record]) -> None:
    """On four axes."""

    def series(name: str, label: str) -> dict[str, list[float]]:
        values = np.transpose([point[name] for point in points]).tolist()
        return {label.format(at, at + 1): each for at, each in enumerate(values)}

    names = {"accuracy": "whole model", "kept": "only its final frequencies"}
    names["dropped"] = "all but those"
    right = {name: [point[key] for point in points] for key, name in names.items()}
    right |= {f"mod {d}": [p["remainders"][d] for p in points] for d in points[0]["remainders"]}
    panels = {
        "results right": right,
        "attention on the operands": series("on_operands", "layer {0}"),
        "amplitude in the logits": series("amplitudes", "frequency {1}"),
        "share of the embeddings' variance": series("power", "frequency {1}"),
    }
    for ax, (label, lines) in zip(axes, panels.items(), strict=True):
        ax.set_prop_cycle(color=plots.SERIES * 3, linestyle=np.repeat(["-", "--", ":"], 8))
        for name, values in lines.items():
            ax.plot([point["step"] for point in points], values, marker=".", ms=3, label=name)
        plots.steps_across(ax)
        ax.set_ylabel(label)
        plots.legend(ax)
