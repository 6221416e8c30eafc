"""How far are our transitions from the study's, and can our reading of its method explain that?

The study prints no transition, so we solve its two laws for n at the KC of its own programs. Ours
are fitted again from the same runs, once for each way to read its method. No verdict rests on this.
The full grid has 1,440 runs under paper.
"""

from collections.abc import Mapping
from dataclasses import replace

from matplotlib.figure import Figure

from experiments.lab.analysis import ALL3, Curve, Setup, fitted, history, present
from experiments.lab.analysis.transitions import Transition
from experiments.lab.figures import plots, sizes, table
from experiments.lab.studies.complexity import COEFFICIENTS, EXPONENT
from experiments.lab.studies.question import Question, Shown, each_of

# The study's listings 1 and 2, cut to what the task needs, in gzip bytes to the nearest ten.
# Max and med are the same in both, and either law gives sum alone the lookup table.
STUDY_KC = {"max": 300, "med": 340, ALL3: 570, "sum": 680}


def implied(task: str) -> dict[str, float]:
    """By law, the n at which KC = coefficient * n^exponent. The symbolic one is not for all3."""
    laws = ["revised"] if task == ALL3 else ["revised", "symbolic"]
    return {law: (STUDY_KC[task] / COEFFICIENTS[law]) ** (1 / EXPONENT) for law in laws}


def readings(curve: Curve) -> dict[str, Curve]:
    """Each changes one thing. Those that cannot apply to these runs are left out."""
    found = {"as we read it": curve, "without embeddings": curve.without_embeddings()}
    if curve.has_study_test:
        found["on unseen equations"] = replace(curve, strict=True)
    if any(history.at_stop(run).get("at_best") for run in curve.done):
        found["at the best check"] = replace(curve, best=True)
    if ends := [run | {"at_stop": None} for run in curve.done if run.get("at_stop")]:
        found["past the stop rule"] = replace(curve, runs=ends)
    for layers in curve.layer_counts if len(curve.layer_counts) > 1 else ():
        found[f"{layers}-layer models alone"] = curve.with_layers(layers)
    return found


def _share(fit: Transition | str, theirs: float) -> str:
    if isinstance(fit, str):
        return ""
    return f"{fit.censored or ''} {fit.place / theirs:.2f}×".strip()


def _against_the_study(by_task: Mapping[str, Mapping[str, Curve]]) -> Figure:
    names = list(dict.fromkeys(name for each in by_task.values() for name in fitted(each)))
    figure, axes = plots.panels(len(by_task), 2, (5, 2.6), sharex=True, sharey=True)
    for ax, (task, curves) in zip(axes, by_task.items(), strict=True):
        for law, n in implied(task).items():
            dashes = "--" if law == "symbolic" else ":"
            ax.axvline(n, color="0.3", linestyle=dashes, label=f"the study's {law} law")
        for name, fit in fitted(curves).items():
            sizes.draw_transition(ax, fit, names.index(name), plots.colour(task))
        ax.set(title=task, xscale="log", xlabel="transition (parameters)")
        ax.set_yticks(range(len(names)), names)
        ax.set_ylim(len(names), -1)
        ax.label_outer()
    sizes.plain_ticks(axes[0].xaxis)
    plots.legend_above(figure, axes)
    return figure


def show(curves: Setup) -> Shown:
    by_task = {task: readings(curve) for task, curve in present(curves).items()}
    rows = []
    for task, each in by_task.items():
        laws = implied(task)
        for law, n in laws.items():
            rows.append([f"{task}, by the study's {law} law", f"about {round(n, -2):,.0f}", "", ""])
        for name, curve in each.items():
            shares = (_share(curve.transition, laws[n]) if n in laws else "" for n in COEFFICIENTS)
            rows.append([f"{task}, {name}", str(curve.transition), *shares])
    yield table(["", "transition", *(f"of the {law} law's" for law in COEFFICIENTS)], rows)
    yield _against_the_study(by_task)


PAPER = {"protocol": "paper"}
QUESTION = Question(__doc__, each_of(STUDY_KC), show, baselines={"paper": PAPER}, defaults=PAPER)
