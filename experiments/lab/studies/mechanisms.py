"""Do models of sum alone and of all3 add in the same way, and do max and med use a number line?

Beyond the study. It ablates every model that has learned, and docs/probes.md says how. Its
intervals are over models, of which those of one seed share their data.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

from matplotlib.figure import Figure

from experiments.lab.analysis import ALL3, Curve, Setup, Verdicts, history, verdicts
from experiments.lab.analysis.curves import Shape, shape_of
from experiments.lab.analysis.verdicts import judge
from experiments.lab.figures import plots, progress, table
from experiments.lab.probes import mechanism_measures
from experiments.lab.probes.codes import TOLERANCE
from experiments.lab.probes.mechanism_measures import Mechanism
from experiments.lab.records import MECHANISM, MODEL
from experiments.lab.studies.question import Question, Shown, each_of

NAMES = {"sum": "sum alone", ALL3: "all3", "max": "max", "med": "med"}
ADDING, ORDERING = ("sum", ALL3), ("max", "med")
Models = dict[tuple[Shape, int], Mechanism]  # by shape and seed
Measure = Callable[[Mechanism], float]


def _gap(first: str, second: str) -> Measure:
    return lambda model: model.scores[first] - model.scores[second]


COMPARED: dict[str, Measure] = {
    "the number of frequencies needed": lambda model: len(model.frequencies),
    "kept minus control": _gap("kept", "control"),
    "the share of the logits that waves explain": lambda model: model.scores["explained"],
}
WAVES = {"accuracy": "whole model", "kept": "only its\nfrequencies", "control": "control"}
WAVES["dropped"] = "all but\nthose"
LINES = {"accuracy": "whole model", "curve kept": "a smooth\ncurve", "curve control": "its control"}
LINES |= {"line kept": "a straight\nline", "line control": "its control"}


def measured(curves: Setup, curve: Curve) -> Models:
    """Only a script with a grid of its own takes the time to measure."""
    return {
        (shape_of(run), run["settings"]["seed"]): model
        for run in curve.done
        if (model := mechanism_measures.of(run, measuring=bool(curves.flags)))
    }


def unmeasured(curves: Iterable[Curve]) -> Iterator[str]:
    """Of the runs that still have their weights."""
    folders = [run["folder"] for curve in curves for run in curve.done]
    if count := sum((f / MODEL).exists() and not (f / MECHANISM).exists() for f in folders):
        yield f"Models left out until measure.py --mechanisms has measured them: {count:,}."


def _learned(curves: Setup) -> dict[str, Curve]:
    return {task: curve.where(history.learned) for task, curve in curves.items()}


def _models(curves: Setup) -> dict[str, Models]:
    return {task: measured(curves, curve) for task, curve in _learned(curves).items()}


def tests(curves: Setup) -> Verdicts:
    models = _models(curves)
    # No two models share a key, so that a difference is never paired.
    keys = {each: at for at, each in enumerate((t, name) for t in models for name in models[t])}

    def values(task: str, measure: Measure) -> dict[int, float]:
        return {keys[task, name]: measure(model) for name, model in models[task].items()}

    def mean(task: str, first: str, second: str) -> verdicts.Estimate:
        runs = f"{curves[task].label} that have learned, measured with measure.py --mechanisms"
        return verdicts.mean(values(task, _gap(first, second)), runs)

    for task in ADDING:
        name = f"{NAMES[task]} uses waves: kept minus control, above 0"
        yield judge(name, mean(task, "kept", "control"), above=0)
    for name, measure in COMPARED.items():
        runs = f"{curves['sum'].label} and of all3 that have learned"
        found = verdicts.difference(values(ALL3, measure), values("sum", measure), runs)
        yield judge(f"all3 minus sum alone: {name}, above 0", found, above=0)
    for task in ORDERING:
        name = f"{task} uses a smooth curve: kept minus control, above 0"
        yield judge(name, mean(task, "curve kept", "curve control"), above=0)
        name = f"{task} needs only a straight line: the accuracy that it loses, below {TOLERANCE}"
        yield judge(name, mean(task, "accuracy", "line kept"), below=TOLERANCE)


def show(curves: Setup) -> Shown:
    models = _models(curves)
    if not curves.flags:
        yield from unmeasured(_learned(curves).values())
    if not any(models.values()):
        if curves.flags:
            yield f"No model has learned its task to {history.LEARNED:.0%}."
        return
    named = {
        f"{NAMES[task]}, {progress.name_of(shape)}, seed {seed}": model
        for task in models
        for (shape, seed), model in models[task].items()
    }
    columns = list(next(iter(named.values())).scores)
    cut = columns.index("degree") + 1  # one table would be too wide
    for part in columns[:cut], columns[cut:]:
        rows = [
            [name, " ".join(map(str, model.frequencies)), *map(model.scores.get, part)]
            for name, model in named.items()
        ]
        yield table(["learned model", "frequencies", *part], rows)
    yield _figure(models)


def _figure(models: Mapping[str, Models]) -> Figure:
    every = (ADDING, WAVES), (ORDERING, LINES)
    panels = [(tasks, ablations) for tasks, ablations in every if any(map(models.get, tasks))]
    figure, axes = plots.panels(len(panels), size=(5.5, 3.6), sharey=True)
    for ax, (tasks, ablations) in zip(axes, panels, strict=True):
        for task in tasks:
            for model in models[task].values():
                scores = [model.scores[name] for name in ablations]
                ax.plot(scores, "o-", c=plots.colour(task), lw=0.8, ms=4, label=NAMES[task])
        ax.set_xticks(range(len(ablations)), ablations.values())
        ax.set(ylim=(0, 1.03), ylabel="results right (a line for each model)")
    plots.legend_above(figure, axes)
    return figure


DEFAULTS = {"protocol": "repeats", "widths": [48], "layers": [2]}
QUESTION = Question(__doc__, each_of(NAMES), show, beyond=tests, uses="all", defaults=DEFAULTS)
