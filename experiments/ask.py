"""Put expressions to a stored model.

python experiments/ask.py --run runs/all3 'max(3, sum(7, 4))'
python experiments/ask.py --run runs/all3 --file mine.tsv
python experiments/ask.py --run runs/all3 --ops sum --depth 3
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])
if __name__ == "__main__":
    from listops.console import starting

    starting()

import listops
from experiments.lab.figures.tables import comparison, guessing, score_table
from experiments.lab.probes.stored import OUTSIDE, StoredModel, fresh
from experiments.lab.training import score
from experiments.lab.training.data import expression_of, rows_to_keep
from experiments.lab.training.reach import shape_of
from experiments.lab.training.score import Attempt
from listops import Expression, Task, console
from listops.errors import BadInput, notice
from listops.operations import full_name
from minigpt.backend import DEVICES

SLIDING = "decoded with a sliding window"


def show_one(stored: StoredModel, text: str) -> None:
    equation = stored.equation(stored.parse(text))
    print(comparison(stored.attempts([equation])[0]))
    if len(equation) > stored.config.context:
        print(f"longer than the context of {stored.config.context}: {SLIDING}")
    if cause := stored.beyond(equation):
        notice(f"this is {OUTSIDE}: {cause}")


def show_scores(stored: StoredModel, equations: list[str], task: Task) -> None:
    if longer := sum(len(equation) > stored.config.context for equation in equations):
        print(f"{longer:,} are longer than the context: {SLIDING}")
    by_cause = grouped(stored.attempts(equations), lambda each: stored.beyond(each, task))
    if inside := by_cause.pop("", []):
        print_tables(inside)
    if outside := [attempt for group in by_cause.values() for attempt in group]:
        print(f"\nnote: {len(outside):,} rows are {OUTSIDE}, and are counted apart")
        print(score_table("outside in", {n: score.scores(each) for n, each in by_cause.items()}))
        print_tables(outside, "outside, ")


def print_tables(tried: list[Attempt], which: str = "") -> None:
    def by(key: Callable[[str], int]) -> dict[str, Any]:
        groups = grouped(tried, lambda equation: key(expression_of(equation)))
        return {str(n): score.scores(each) for n, each in groups.items()}

    every = score.scores(tried)
    print(score_table(which + "operations", {"any": every} | by(lambda text: text.count("("))))
    print(score_table(which + "depth", by(lambda text: shape_of(text).depth)))
    for line in guessing({f"these {len(tried):,} rows": every}):
        print(line)


def grouped(tried: list[Attempt], key: Callable[[str], Any]) -> dict[Any, list[Attempt]]:
    groups = defaultdict(list)
    for attempt in tried:
        groups[key(attempt.equation)].append(attempt)
    return dict(sorted(groups.items()))


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--run", required=True, help="a run's folder, or a model file")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("expression", nargs="?", help="in any notation")
    source.add_argument("--file", help="score the expressions of this file; - is standard input")
    source.add_argument("--ops", metavar="TASK", help="score a fresh test set of this task")
    parser.add_argument("--depth", type=int, help="with --ops (default: the run's)")
    parser.add_argument("--operands", type=int, help="with --ops (default: the run's)")
    parser.add_argument(
        "--count", type=int, help="with --ops (default: 1,000, if there are so many)"
    )
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    flags = parser.parse_args()
    if flags.ops is None and (flags.depth, flags.operands, flags.count) != (None, None, None):
        parser.error("--depth, --operands and --count go with --ops")
    stored = StoredModel.of(flags.run, flags.device)
    if flags.expression is not None:
        show_one(stored, flags.expression)
        return 0

    expressions: list[Expression | str] = []
    other_labels = []  # lines whose label is not the answer
    if flags.file is not None:
        task = stored.task
        for row in rows_to_keep(flags.file, task.modulus):
            expressions.append(row.expression)
            if row.label not in (None, listops.evaluate(row.expression, task)):
                other_labels.append(row.line)
    else:
        task = stored.settings.task(full_name(flags.ops))
        shape = {n: x for n in ("depth", "operands") if (x := getattr(flags, n)) is not None}
        expressions += fresh(task, flags.count, replace(stored.settings, **shape))

    equations, unfit = stored.fitting(expressions, task)
    print(f"{len(expressions):,} rows: {len(equations):,} scored, {unfit.total():,} do not fit")
    for cause, count in unfit.most_common():
        print(f"  {count:,}: {cause}")
    if other_labels:
        print(
            f"{len(other_labels):,} labels differ from the right answer, which is what is "
            f"scored; the first is on line {other_labels[0]}"
        )
    if not equations:
        raise BadInput("no row fits this model")
    show_scores(stored, equations, task)
    return 0


if __name__ == "__main__":
    console.run(main)
