"""Do tasks whose models put neighbouring digits close together have earlier transitions?

The centred band is read at one shape for all tasks. The study's figure 4. It uses the runs of
mixtures.py.
"""

from statistics import fmean

from scipy import stats

from experiments.lab.analysis import Setup, Verdicts, claim, judge, mean, verdicts
from experiments.lab.analysis.curves import at_one_shape, fitted, present, shape_of
from experiments.lab.figures import plots, sizes, spread, table
from experiments.lab.studies.question import Arms, Question, Shown, each_of
from experiments.lab.studies.script import Study
from kc.measure import TASKS

FEWEST_TASKS = 5


def _bands(curves: Setup) -> tuple[dict[str, dict[int, float]], str]:
    """At the widest shape that the tasks share, unless the script names a width."""
    width = curves.flags.at_width if curves.flags else None
    some = {t: c.where(lambda run: width in (None, shape_of(run)[0])) for t, c in curves.items()}
    some = at_one_shape(some, 1 if curves.flags else verdicts.FEWEST_SEEDS)
    at = "".join({f" at width {w}" for curve in some.values() for w, _ in curve.shapes})
    return {task: curve.digits("band_centred") for task, curve in some.items()}, f"centred band{at}"


@claim("C6", "section 3.4, figure 4")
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


def script_arms(this: Study) -> Arms:
    if this.given.at_width not in (None, *this.base["widths"]):
        raise ValueError(f"--at-width {this.given.at_width} is not among the widths")
    return each_of(TASKS)


FLAGS = {"--at-width": {"type": int, "metavar": "W", "help": "default: the widest"}}
QUESTION = Question(__doc__, each_of(TASKS), show, [earlier], flags=FLAGS, script_arms=script_arms)
