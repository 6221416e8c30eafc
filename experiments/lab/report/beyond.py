"""The experiments that have no claim: each gets a sentence and a figure, if it has runs."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import NamedTuple

from experiments.lab import history, interventions, transplants
from experiments.lab.claims import models
from experiments.lab.claims.sizes import ALL3, THREE
from experiments.lab.curves import Curve, shared_shapes
from experiments.lab.questions import Asker
from experiments.lab.report import Exhibit
from experiments.lab.report.evidence import present
from experiments.lab.results import Setup
from experiments.lab.tables import score_table, spread
from experiments.lab.verdicts import BySeed, Estimate, before, difference
from experiments.lab.views import courses, sizes
from listops import Task

INSIDE_EQUATIONS = 300


class Answer(NamedTuple):
    sentence: str
    exhibit: Exhibit


def _on_sums(curve: Curve) -> BySeed:
    return curve.by_seed(lambda run: run["by_task"]["sum"]["accuracy"])


def _effect(found: Estimate, up: str = "helps", down: str = "hurts") -> str:
    if not found.measured:
        return "has too few seeds"
    verb = up if found.low > 0 else down if found.high < 0 else "makes no clear difference"
    return f"{verb}, {found}"


def _one_shape(curves: Mapping[str, Curve]) -> dict[str, Curve]:
    """Those that have runs, at the widest shape that they share."""
    shape = max(shared_shapes(present(curves).values()), default=None)
    return present({name: curve.at(shape) for name, curve in curves.items()})


def _width(curve: Curve) -> str:
    return f"At width {curve.planned[0].width}"


def short_equations(setup: Setup) -> Answer | None:
    shares = sorted(x for (x,) in setup.varied(["flat_share"], "sum") if x is not None)
    tasks = "sum", ALL3
    curves = _one_shape({f"{t} {x}": setup.curve(t, flat_share=x) for x in shares for t in tasks})
    by_share = {
        x: [curves[f"{task} {x}"] for task in tasks]
        for x in shares
        if all(f"{task} {x}" in curves for task in tasks)
    }
    if not by_share:
        return None
    effects = [
        f"with {share:.0%} flat equations it {_effect(difference(_on_sums(b), _on_sums(a), ''))}"
        for share, (a, b) in by_share.items()
    ]
    start = f"{_width(next(iter(curves.values())))}, the gain on sums from joint training"
    view = courses.short_equations(by_share)
    return Answer(f"{start}: {'; '.join(effects)}.", Exhibit("short_equations", *view))


def transplant(setup: Setup) -> Answer | None:
    children = setup.varied(["parent", "init_only"], "sum")
    curves = {transplants.NOTHING: setup.curve("sum")}
    curves[transplants.NUMBER_LINE] = setup.curve("sum", number_line=True)
    curves |= {arm: children[key] for arm, key in transplants.ARMS.items() if key in children}
    arms = _one_shape(curves)
    if len(arms) < 2 or transplants.NOTHING not in arms:
        return None
    plain = arms[transplants.NOTHING]
    effects = [
        f"{arm} {_effect(difference(_on_sums(curve), _on_sums(plain), ''))}"
        for arm, curve in arms.items()
        if curve is not plain
    ]
    shape = shared_shapes([plain])[0]
    parents = {t: setup.curve(t).at(shape) for t in (transplants.REAL, transplants.WRONG_ORDER)}
    sentence = f"{_width(plain)}, the gain in accuracy over a fresh start: {'; '.join(effects)}."
    return Answer(sentence, Exhibit("transplant", *courses.transplant(arms, present(parents))))


def memorised(setup: Setup) -> Answer | None:
    found = {task: setup.varied(["held_triples"], task) for task in (*THREE, ALL3)}
    share = max((x for each in found.values() for (x,) in each if x), default=None)
    curves = _one_shape({task: each[share,] for task, each in found.items() if (share,) in each})
    if not share or not curves:
        return None

    def scores(curve: Curve, operation: str, kind: str) -> BySeed:
        return curve.by_seed(
            lambda run: run["held_triples"][operation][kind]["exact"],
            lambda run: kind in run["held_triples"][operation],
        )

    effects = []
    for task, curve in curves.items():
        for operation in Task(task).operations:
            other, held = (scores(curve, operation, kind) for kind in ("flat other", "flat held"))
            if other and held:
                effects.append(
                    f"{operation}{' in all3' * (task == ALL3)} {fmean(held.values()):.2f} against "
                    f"{fmean(other.values()):.2f}, a loss of {difference(other, held, '')}"
                )
    start = f"{_width(curve)}, exact on the {share:.0%} of triples never seen, against the others"
    view = courses.memorised(list(curves.values()))
    return Answer(f"{start}: {'; '.join(effects)}.", Exhibit("memorised", *view))


def plateau(setup: Setup) -> Answer | None:
    curve, level = setup.curve("sum"), max(courses.PLATEAUS.values())
    curves = {f"width {w}, {n} layers": curve.at((w, n)) for w, n in shared_shapes([curve])}
    if not curves:
        return None
    counts = []
    for name, each in curves.items():
        steps = sorted(filter(None, (history.first_step(run, "sum", level) for run in each.done)))
        when = f", from step {steps[0]:,} to {steps[-1]:,}" if steps else ""
        counts.append(
            f"{len(steps)} of {len(each.done)} at {name.removesuffix(', 2 layers')}{when}"
        )
    sentence = f"Seeds in which sum alone passes {level:.0%}: {'; '.join(counts)}."
    return Answer(sentence, Exhibit("plateau", *courses.plateau(curves)))


def inside(setup: Setup) -> Answer | None:
    runs = models.learned(setup, stored=True)[ALL3].done
    if not runs:
        return None
    asker = Asker.of(setup.results.folders[runs[0]["identity"]])
    found = interventions.examine(
        asker, "sum", min(INSIDE_EQUATIONS, asker.settings.test_equations)
    )
    whole, *others = (f"{scores['accuracy']:.2f}" for scores in found.mean_replaced.values())
    parts = zip(others, interventions.sublayers(asker.model), strict=True)
    sentence = (
        f"In one all3 model (width {asker.config.width}, seed {asker.settings.seed}), accuracy on "
        f"sums is {whole}, and with one sublayer replaced by its mean: "
        f"{', '.join(f'{accuracy} for {name}' for accuracy, name in parts)}."
    )
    text = score_table("replaced by its mean", found.mean_replaced)
    return Answer(sentence, Exhibit("inside", text, interventions.figure(found)))


def data_size(setup: Setup) -> Answer | None:
    columns, said = {}, []
    for setting in "train_equations", "context":
        found = {str(x): curve for (x,), curve in sorted(setup.varied([setting], ALL3).items())}
        if len(column := _one_shape(found)) > 1:
            title = f"all3, width {next(iter(column.values())).planned[0].width}"
            columns[title, setting] = {int(x): curve for x, curve in column.items()}
            means = [
                f"{fmean(history.final(curve.done, ALL3)):.2f} at {int(x):,}"
                for x, curve in column.items()
            ]
            said.append(f"by {setting.replace('_', ' ')} ({title}), {', '.join(means)}")
    if not columns:
        return None
    view = sizes.against_settings(columns)
    return Answer(f"Mean accuracy {'; '.join(said)}.", Exhibit("data_size", *view))


def checks(setup: Setup) -> Answer | None:
    """The order of C2 again, with one assumption changed."""
    groups: dict[str, dict[str, Curve]] = {}
    for names in ["depth", "context"], ["median"], ["learning_rate"]:
        for key in setup.varied(names, "med"):
            if key[0] != getattr(setup.base, names[0]):
                changes = dict(zip(names, key, strict=True))
                curves = {task: setup.curve(task, **changes) for task in THREE}
                if names == ["median"]:  # which max and sum do not use
                    curves |= {task: setup.curve(task) for task in ("max", "sum")}
                value = f"{key[0]:.3g}" if isinstance(key[0], float) else key[0]
                groups[f"{names[0].replace('_', ' ')} {value}"] = curves
    if not groups:
        return None
    said = []
    for title, c in groups.items():
        pairs = {f"{a} before {b}": before("", c[a], c[b]) for a, b in (THREE[:2], THREE[1:])}
        both = (f"{name} is {part.verdict}, {part.estimate}" for name, part in pairs.items())
        said.append(f"With {title}, {', and '.join(both)}.")
    view = sizes.panels({title: present(curves) for title, curves in groups.items()})
    return Answer(" ".join(said), Exhibit("checks", *view))


def learning_rate(setup: Setup) -> Answer | None:
    """A model that fails only because its rate is too high says nothing about its size."""
    rates = sorted(setup.varied(["learning_rate"], ALL3), reverse=True)
    curves = _one_shape(
        {
            f"{task} at rate {rate:.3g}": setup.curve(task, learning_rate=rate)
            for (rate,) in rates
            for task in (ALL3, "sum")
        }
    )
    if len(rates) < 2 or not curves:
        return None
    said = [f"{name}, {spread(history.final(c.done, 'sum'))}" for name, c in curves.items()]
    start = f"{_width(next(iter(curves.values())))}, accuracy on sums, with its range over seeds"
    view = courses.dynamics(curves, 2)
    return Answer(f"{start}: {'; '.join(said)}.", Exhibit("learning_rate", *view))


# Each question, how it is answered, and the script that trains its runs.
QUESTIONS: dict[str, tuple[Callable[[Setup], Answer | None], str]] = {
    "Other operations, or short equations?": (short_equations, "short_equations.py"),
    "Which part of a max,med model helps to learn sum?": (transplant, "transplant.py"),
    "Memorised or computed?": (memorised, "memorised.py"),
    "Budget or capacity?": (plateau, "plateau.py"),
    "Which sublayers does a model need?": (inside, "the models of C11"),
    "How much data and context does all3 need?": (data_size, "data_size.py"),
    "Does the order of transitions survive other assumptions?": (
        checks,
        "operations.py with --depth, --median or --learning-rate",
    ),
    "Does one learning rate suit the widest models too?": (
        learning_rate,
        "dynamics.py with and without --learning-rate",
    ),
}
