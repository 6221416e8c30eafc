"""The figures and tables behind each claim, under one setup. Without runs there are none."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

from experiments.lab import attention_probe, embedding_probe, plots, size_plots, sublayer_probe
from experiments.lab.claims import laws as law_rules
from experiments.lab.claims import learning, models
from experiments.lab.claims.sizes import ALL3, LOSSES, RANDOM, THREE
from experiments.lab.curves import Curve, shared_shapes, transition_table
from experiments.lab.questions import Asker
from experiments.lab.report import Exhibit
from experiments.lab.results import Setup
from experiments.lab.tables import table
from experiments.lab.verdicts import FEWEST_SEEDS
from experiments.lab.views import courses, laws, sizes
from kc.measure import TASKS

Key = TypeVar("Key")
Exhibits = Iterator[Exhibit]
OTHER_RANDOM = {"max,med,sum-uniform": ALL3, "sum-symmetric": "sum", "prod": "sum"}


def present(curves: Mapping[Key, Curve]) -> dict[Key, Curve]:
    return {name: curve for name, curve in curves.items() if curve.done}


def _tasks(setup: Setup, tasks: Iterable[str]) -> dict[str, Curve]:
    return present({task: setup.curve(task) for task in tasks})


def headline(setups: Iterable[Setup]) -> Figure | None:
    """Max, med and sum alone, and sum as part of all3, side by side for each kind of data."""
    groups = {}
    for setup in setups:
        curves = {f"{task} alone": setup.curve(task) for task in THREE}
        if curves := present(
            curves | {"sum, taught with max and med": setup.curve(ALL3).on("sum")}
        ):
            groups[f"{setup.kind}, {setup.base.steps:,} steps of {setup.base.batch}"] = curves
    if not groups:
        return None
    figure, axes = plots.panels(len(groups), size=(5.5, 4), sharey=True)
    for ax, (title, curves) in zip(axes, groups.items(), strict=True):
        for name, curve in curves.items():
            size_plots.draw_accuracy(ax, curve, plots.colour(curve.task), name)
        size_plots.span_all(ax, [curve for each in groups.values() for curve in each.values()])
        ax.set_title(title.capitalize())
    labels = {
        n: line for ax in axes for line, n in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(labels.values(), labels, loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel(
        "A dot for each run. Diamond: the transition, with its 95% interval. "
        "Arrowhead: beyond the sizes tried.",
        fontsize="small",
    )
    return figure


def _operations(setup: Setup) -> Exhibits:
    if curves := _tasks(setup, ("max", "min", "med", "sum")):
        figure = size_plots.accuracy_and_loss(curves, LOSSES)
        yield Exhibit("operations", transition_table(curves), figure)


def _three_tasks(setup: Setup) -> Exhibits:
    if len(curves := _tasks(setup, THREE)) == len(THREE):
        yield Exhibit("three_tasks", *laws.power_laws(laws.by_way("symbolic", curves), curves, 4))


def _mixtures(setup: Setup) -> Exhibits:
    if curves := _tasks(setup, TASKS):
        yield Exhibit("mixtures", *sizes.mixtures(curves))


def _embeddings(setup: Setup) -> Exhibits:
    named = {
        f"{task}, seed {run['settings']['seed']}": np.array(run["digit_embeddings"])
        for task, curve in models.learned(setup).items()
        for run in curve.done
    }
    if named:
        columns = ["order", "parity", "band", "band_centred", "band_p"]
        rows = [[name, *map(embedding_probe.measures(x).get, columns)] for name, x in named.items()]
        figure = embedding_probe.side_by_side(named)
        yield Exhibit("embeddings", table(["learned model", *columns], rows), figure)


def _band(setup: Setup) -> Exhibits:
    curves = _tasks(setup, TASKS)
    shapes = shared_shapes(curves.values(), FEWEST_SEEDS)
    if shapes and len(curves) >= law_rules.FEWEST_TASKS:
        yield Exhibit("band", *laws.band(curves, max(shapes)[0]))


def _all_tasks(setup: Setup) -> Exhibits:
    if len(curves := _tasks(setup, TASKS)) >= law_rules.FEWEST_TASKS:
        yield Exhibit("styles", *laws.power_laws(laws.by_style(curves), curves))
        yield Exhibit("revised", *laws.power_laws(laws.by_way("revised", curves), curves, 4))
        for style in "symbolic", "numeric":
            yield Exhibit(style, laws.law_table(laws.by_way(style, curves), curves), None)


def _dynamics(setup: Setup) -> Exhibits:
    shape = learning.dynamics_shape(setup)
    curves = {f"{t}, width {shape[0]}": setup.curve(t).at(shape) for t in (ALL3, *THREE)}
    if curves := present(curves):
        yield Exhibit("dynamics", *courses.dynamics(curves, 4))


def _ramps(setup: Setup) -> dict[str, Curve]:
    """Every curriculum that ends in sum, by shape, after sum alone at that shape."""
    free = ["curriculum", "switch_on_stop", "train_equations", "validation_equations"]
    found = {key: curve for key, curve in setup.varied(free, "sum").items() if key[0]}
    named = {}
    for shape in sorted({shape for curve in found.values() for shape in shared_shapes([curve])}):
        at = f"width {shape[0]}" + f", {shape[1]} layers" * (shape[1] != learning.LAYERS)
        named[f"sum alone, {at}"] = setup.curve("sum").at(shape)
        for (steps, waits, equations, _), curve in found.items():
            less = f", {equations:,} a task" * (equations != setup.base.train_equations)
            named[f"{steps}{' on the stop rule' * bool(waits)}{less}, {at}"] = curve.at(shape)
    return present(named)


def _transfer(setup: Setup) -> Exhibits:
    if curves := _ramps(setup):
        yield Exhibit("transfer", *courses.transfer(curves, 3))


def _forgetting(setup: Setup) -> Exhibits:
    if curves := _ramps(setup):
        yield Exhibit("digits", "", courses.digits_over_time(curves, 3))


def _sublayers(setup: Setup) -> Exhibits:
    curves, tasks = models.learned(setup, stored=True), (ALL3, "sum")
    folders = [[setup.results.folders[run["identity"]] for run in curves[t].done] for t in tasks]
    if not all(folders):
        return
    first, second = (
        sublayer_probe.pooled([models.probe(folder).log_ratios for folder in side])
        for side in folders
    )
    found = [{"sublayer": n} | sublayer_probe.compare(first[n], second[n]) for n in first]
    text = table(list(found[0]), [list(entry.values()) for entry in found])
    text += "\n\nThese intervals resample equations, so they are about these very models."
    yield Exhibit("sublayers", text, sublayer_probe.figure(first, second, *tasks))
    for task, (folder, *_) in zip(tasks, folders, strict=True):
        asker = Asker.of(folder)
        equation = min(asker.probe_set("sum", 20), key=len)
        (seen,) = sublayer_probe.activations(asker.model, [equation])
        token = attention_probe.results(equation)[0].writer
        title = f"{task}, seed {asker.settings.seed}"
        figure = attention_probe.figure(equation, seen, asker.config.layers - 1, token, title)
        yield Exhibit(f"attention_{'sum' if task == 'sum' else 'all3'}", "", figure)


def _steps(setup: Setup) -> Exhibits:
    without = present({task: setup.curve(task, no_steps=True) for task in (*THREE, ALL3)})
    groups = {t: present({"with steps": setup.curve(t), "without": c}) for t, c in without.items()}
    if groups:
        yield Exhibit("steps", *sizes.panels(groups))


def _random(setup: Setup) -> Exhibits:
    real = RANDOM | OTHER_RANDOM
    groups = {
        task: present({"this task": curve, real[task]: setup.curve(real[task])})
        for task, curve in _tasks(setup, real).items()
    }
    if groups:
        yield Exhibit("random_tasks", *sizes.panels(groups))


def _nesting(setup: Setup) -> Exhibits:
    if len(curves := law_rules.cells(setup)) > 1:
        yield Exhibit("nesting", *sizes.by_nesting(curves))


EVIDENCE: dict[str, Callable[[Setup], Exhibits]] = {
    "C1": _operations,
    "C2": _operations,
    "C3": _three_tasks,
    "C4": _mixtures,
    "C5": _embeddings,
    "C6": _band,
    "C7": _all_tasks,
    "C8": _dynamics,
    "C9": _transfer,
    "C10": _forgetting,
    "C11": _sublayers,
    "C12": _steps,
    "C13": _random,
    "C14": _nesting,
}
