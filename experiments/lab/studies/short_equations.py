"""Does sum gain from the other operations, or only from the short equations that come with them?

Crosses the task with the share of flat equations. Sum and all3 get the same number of operations
in each equation, one optimiser and one budget. The full grid has 24 runs at width 32 under repeats.
"""

from experiments.lab.analysis import ALL3, Setup, Verdicts, difference, history, judge
from experiments.lab.figures import plots, spread, table
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, Shown

TASKS, SHARES = ("sum", ALL3), (0.0, 0.05, 0.2, 0.5)
ARMS = {(share, task): {"ops": task, "flat_share": share} for share in SHARES for task in TASKS}


def gains(curves: Setup) -> Verdicts:
    for share in (share for share in SHARES if curves[share, "sum"].runs):
        alone, joint = (curves[share, task].final("sum") for task in TASKS)
        name = f"{share:.0%} flat: accuracy on sums, all3 minus sum alone, above 0"
        yield judge(name, difference(joint, alone, "both tasks"), above=0)


def show(curves: Setup) -> Shown:
    shares = [share for share in SHARES if any(curves[share, task].runs for task in TASKS)]
    figure, axes = plots.panels(2 * len(shares), len(shares), sharey=True)
    rows = []
    for share, by_step, by_sums in zip(shares, axes, axes[len(shares) :], strict=False):
        for task in TASKS:
            curve, tint = curves[share, task], plots.colour(task)
            plots.over_time(by_step, curve.done, lambda p: history.score(p, "sum"), tint, task)
            for run in curve.done:
                each = run["settings"]["batch"] * run["training_data"][task]["per_equation"]["sum"]
                points = [(each * p["step"], history.score(p, "sum")) for p in run["history"]]
                by_sums.plot(*zip(*points, strict=True), color=tint, linewidth=1.3)
            scores = [spread(curve.final("sum", m).values()) for m in ("accuracy", "exact")]
            first = history.first_steps(curve.done, "sum")
            rows.append([f"{task}, {share:.0%} flat", *scores, first, curve.missing])
        for ax in by_step, by_sums:
            ax.axhline(curves[share, "sum"].baseline, color="0.4", linestyle=":")
            ax.set(ylim=(0, 1.02), ylabel="accuracy on sums (dotted: guessing)")
        by_step.set_title(f"{share:.0%} flat")
        by_sums.set_xlabel("sums seen in training")
        plots.legend(by_step)
    yield table(["on sums", "accuracy", "exact", "first step at 90%, by seed", "missing"], rows)
    yield figure


RUNS = [run for share in (0, 0.5) for run in plain.repeats(TASKS, [24], flat_share=share)]
DEFAULTS = {"protocol": "repeats", "widths": [32], "layers": [2]}
QUESTION = Question(
    __doc__, ARMS, show, [], gains, {"short-equations": RUNS}, "one shape", defaults=DEFAULTS
)
