"""Do tasks whose models put neighbouring digits close together have earlier transitions?

The centred band is read at one shape for all tasks. The study's figure 4. It uses the runs of
mixtures.py.
"""

from statistics import fmean

from matplotlib.figure import SubFigure
from scipy import stats

from experiments.lab.analysis import Setup, Verdicts, claim, judge, mean, verdicts
from experiments.lab.analysis.curves import at_one_shape, fitted, present, shape_of
from experiments.lab.figures import emergence, plots, progress, sizes, spread, table
from experiments.lab.figures.redrawn import Notes, panel, without_transition
from experiments.lab.studies.question import Arms, Question, Shown, each_of
from experiments.lab.studies.script import Study
from kc.measure import TASKS
from listops.errors import BadInput

FEWEST_TASKS = 5


def _bands(curves: Setup) -> tuple[dict[str, dict[int, float]], str]:
    """At the widest shape that the tasks share, unless the script names a width."""
    width = curves.flags.at_width if curves.flags else None
    some = {t: c.where(lambda run: width in (None, shape_of(run)[0])) for t, c in curves.items()}
    some = at_one_shape(some, 1 if curves.flags else verdicts.FEWEST_SEEDS)
    at = "".join({f" at width {w}" for curve in some.values() for w, _ in curve.shapes})
    return {task: curve.digits("band_centred") for task, curve in some.items()}, f"centred band{at}"


@claim(
    "C6",
    "section 3.4, figure 4",
    "Tasks whose models keep neighbouring digits close need fewer parameters.",
)
def earlier(curves: Setup) -> Verdicts:
    """The higher the band, the earlier the transition; sum alone is the outlier"""
    bands, name = _bands(curves)
    rho = verdicts.across(curves, bands, FEWEST_TASKS, lambda x, y: stats.spearmanr(x, y).statistic)
    found = mean(rho, f"{FEWEST_TASKS} or more tasks across their transitions, at shared widths")
    yield judge(f"Spearman's rho of the {name} and the transition, below 0", found, below=0)
    gaps = {
        seed: own - min(bands[task][seed] for task in TASKS if task != "sum")
        for seed, own in bands["sum"].items()
        if all(seed in bands[task] for task in TASKS)
    }
    found = mean(gaps, "all 15 tasks at one width")
    yield judge(f"sum's {name} minus the least of the others, below 0", found, below=0)


def show(curves: Setup) -> Shown:
    if len(tasks := present(curves)) < FEWEST_TASKS:
        return
    bands, name = _bands(curves)
    rows = [[t, spread(bands[t].values()), str(c.transition), c.missing] for t, c in tasks.items()]
    yield table(["task", name, "transition", "missing"], rows)

    fits = {task: fit for task, fit in fitted(curves).items() if bands[task]}
    means = {task: fmean(bands[task].values()) for task in fits}
    if len(known := [(means[t], fit.midpoint) for t, fit in fits.items() if fit.midpoint]) > 2:
        rho = stats.spearmanr(known).statistic
        yield f"Spearman's rho over {len(known)} uncensored tasks: {rho:.2f}"
    figure, (ax,) = plots.panels(1, size=(7.5, 5))
    for task, fit in fits.items():
        x = list(bands[task].values())
        ax.plot(x, [fit.place] * len(x), "|-", c=plots.colour(task), linewidth=0.6)
    sizes.draw_against(ax, means, fits)
    sizes.key(figure, fits)
    ax.set_xlabel(f"{name} (a tick for each seed)")
    yield figure


@panel("4", "left", 4.4)
def bands(part: SubFigure, curves: Setup) -> Notes:
    """The band, the mean cosine between the embeddings of digits one and two apart, against the
    transition. Hollow dots give it after the digits' mean is subtracted, which is what C6 is judged
    on. Both are means over seeds, at the widest shape that all tasks share, or else at each task's
    largest."""
    (ax,), fits = plots.grid_on(part), fitted(curves)
    models = at_one_shape({task: curves[task] for task in fits}, verdicts.FEWEST_SEEDS)
    if shapes := [shape for curve in models.values() for shape in curve.shapes]:
        ax.set_title(f"at {progress.name_of(shapes[0])}", fontsize="medium")
    else:
        models = {task: curves[task].at([*curves[task].shapes][-1]) for task in fits}
        ax.set_title("at each task's largest shape", fontsize="medium")
    means = {task: fmean(curve.digits("band").values()) for task, curve in models.items()}
    for task, curve in models.items():
        centred = fmean(curve.digits("band_centred").values())
        ax.plot(fits[task].place, centred, "o", color=plots.colour(task), **emergence.HOLLOW)
    emergence.against_transition(ax, means, fits)
    ax.margins(y=0.1)
    emergence.label(ax, fits, means)
    ax.set_ylabel("band (hollow: centred band)")
    emergence.task_key(part, lines=False)
    return without_transition(curves)


def script_arms(this: Study) -> Arms:
    if this.given.at_width not in (None, *this.base["widths"]):
        raise BadInput(f"--at-width {this.given.at_width} is not among the widths")
    return each_of(TASKS)


FLAGS = {"--at-width": {"type": int, "metavar": "W", "help": "default: the widest"}}
QUESTION = Question(
    __doc__, each_of(TASKS), show, [earlier], flags=FLAGS, script_arms=script_arms, panels=[bands]
)
