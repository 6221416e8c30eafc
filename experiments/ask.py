"""Put expressions to a stored model.

python experiments/ask.py --run runs/all3 'max(3, sum(7, 4))'
python experiments/ask.py --run runs/all3 --file mine.tsv
python experiments/ask.py --run runs/all3 --ops sum --depth 3
python experiments/ask.py --run runs/add 12+34=
"""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import listops
from experiments import lab
from experiments.lab import asking
from listops import console
from listops.errors import BadInput

FLAGS = {
    "--run": dict(required=True, help="a run's folder, or a model file"),
    "expression": dict(nargs="?", help="in any notation; a prompt, if trained on --examples"),
    "--file": dict(help="score the expressions of this file; - is standard input"),
    "--ops": dict(metavar="TASK", help="score a fresh test set of this task"),
    **{f"--{name}": dict(type=int, help="of that set") for name in ("depth", "operands", "count")},
    **lab.flags.of_settings(["device"]),
}
SLIDING = "longer than the context, and decoded with a sliding window"


def by(tried: list[asking.Attempt], key: Callable[[str], Any]) -> dict[str, Any]:
    """Scores for each value of a function of the equation."""
    groups = groupby(sorted(tried, key=lambda x: key(x.equation)), lambda x: key(x.equation))
    return {str(value): asking.scores(list(group)) for value, group in groups}


def print_scores(tried: list[asking.Attempt], which: str) -> None:
    sizes = by(tried, lambda equation: listops.prompt_of(equation).count("("))
    depths = by(tried, lambda equation: asking.shape_of(listops.prompt_of(equation))[0])
    print(lab.score_table(f"{which}operations", {"any": asking.scores(tried)} | sizes))
    print(lab.score_table(f"{which}depth", depths))


def from_file(path: str, task: listops.Task) -> dict[int, listops.Expression]:
    rows = list(asking.rows(path, task.modulus))
    wrong = [x.line for x in rows if x.label not in (None, listops.evaluate(x.expression, task))]
    if wrong:
        print(f"{len(wrong):,} labels differ from the right answer, which is what is", end=" ")
        print(f"scored; the first is on line {wrong[0]}")
    return {row.line: row.expression for row in rows}


def print_failures(lines: Iterable[int], tried: list[asking.Attempt]) -> None:
    for line, (right, written) in zip(lines, tried, strict=True):
        if written != right:
            print(f"line {line}: wrote {written.strip()} for {right.strip()}")


def on_examples(run: lab.Run, given: dict[str, Any]) -> None:
    if "expression" in given:
        print(run.ask(given["expression"]))
    else:
        lines = asking.lines(run, given["file"])
        print_failures(lines, tried := asking.attempts(run, [*lines.values()]))
        print(lab.score_table("file", {given["file"]: asking.scores(tried)}))


def main() -> None:
    given = lab.flags.parse(__doc__, FLAGS)
    sizes = {name: given[name] for name in ("depth", "operands", "count") if name in given}
    if len(given.keys() & {"expression", "file", "ops"}) != 1:
        raise BadInput("give one of an expression, --file and --ops (see --help)")
    if sizes and "ops" not in given:
        raise BadInput("--depth, --operands and --count go with --ops")
    run = lab.load(given["run"], given.get("device", "cpu"))
    if run.settings.examples and "ops" not in given:
        on_examples(run, given)
        return
    context, task = run.model.config.context, run.task
    if "expression" in given:
        (attempt,) = asking.attempts(run, [asking.equation(run, given["expression"])])
        print(f"{attempt}" + f"\nit is {SLIDING}" * (len(attempt.equation) > context))
        return

    task = run.settings.task(given["ops"]) if "ops" in given else task
    lines = from_file(given["file"], task) if "file" in given else {}
    rows = [*lines.values()] or asking.fresh(run, task, **sizes)
    fit, unfit = asking.fitting(run, rows, task)
    equations = [*fit.values()]
    print(f"{len(rows):,} rows: {len(equations):,} scored, {unfit.total():,} do not fit")
    for cause, count in unfit.most_common():
        print(f"  {count:,}: {cause}")
    if not equations:
        raise BadInput("no row fits this model")
    if longer := sum(len(equation) > context for equation in equations):
        print(f"{longer:,} are {SLIDING}")
    tried = asking.attempts(run, equations)
    if lines:
        print_failures((line for at, line in enumerate(lines) if at in fit), tried)
    causes = {equation: asking.outside(run, equation, task) for equation in equations}
    if inside := [attempt for attempt in tried if not causes[attempt.equation]]:
        print_scores(inside, "")
    if outside := [attempt for attempt in tried if causes[attempt.equation]]:
        print(f"\nnote: {len(outside):,} rows are {asking.OUTSIDE}, and are counted apart")
        print(lab.score_table("outside in", by(outside, causes.get)))
        print_scores(outside, "outside, ")


if __name__ == "__main__":
    console.run(main)
