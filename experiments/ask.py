"""Put expressions to a stored model.

python experiments/ask.py --run runs/all3 'max(3, sum(7, 4))'
python experiments/ask.py --run runs/all3 --file mine.tsv
python experiments/ask.py --run runs/all3 --ops sum --depth 3
"""

import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import listops
from experiments.lab.figures.tables import comparison, score_table
from experiments.lab.probes.stored import StoredModel, Unfit
from experiments.lab.training import score
from listops import Expression, Task, console
from listops.generator import RanOut
from listops.operations import completed
from minigpt.backend import DEVICES

SLIDING = "decoded with a sliding window"
FRESH_COUNTS = (1_000, 300, 100, 30, 10)  # the first that the task has enough expressions for


def fresh(task: Task, count: int | None, depth: int, operands: int) -> list[str]:
    *larger, least = FRESH_COUNTS if count is None else (count,)
    for size in larger:
        with suppress(RanOut):
            return listops.held_out(task, size, depth=depth, operands=operands)
    return listops.held_out(task, least, depth=depth, operands=operands)


def main() -> int:
    parser = console.Parser(description=__doc__)
    parser.add_argument("--run", required=True, help="a run's folder, or a model file")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("expression", nargs="?", help="in any notation")
    source.add_argument("--file", help="score the expressions of this file")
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
    model, settings = stored.model, stored.settings

    if flags.expression is not None:
        equation = stored.equation(listops.parse(flags.expression))
        print(comparison(score.attempts(model, [equation])[0]))
        if len(equation) > model.config.context:
            print(f"longer than the context of {model.config.context}: {SLIDING}")
        return 0

    expressions: list[Expression | str] = []
    other_labels = []  # lines whose label is not the answer
    if flags.file is not None:
        task = completed(settings.task())
        for row in listops.read(flags.file):
            expressions.append(row.expression)
            if row.label not in (None, listops.evaluate(row.expression, task)):
                other_labels.append(row.line)
    else:
        task = settings.task(Task(flags.ops).name)
        depth = settings.depth if flags.depth is None else flags.depth
        operands = settings.operands if flags.operands is None else flags.operands
        expressions += fresh(task, flags.count, depth, operands)

    equations, unfit = [], Counter[str]()
    for expression in expressions:
        try:
            equations.append(stored.equation(expression, task))
        except Unfit as reason:
            unfit[str(reason)] += 1
    print(f"{len(expressions):,} rows: {len(equations):,} scored, {unfit.total():,} do not fit")
    for cause, count in unfit.most_common():
        print(f"  {count:,}: {cause}")
    if other_labels:
        print(
            f"{len(other_labels):,} labels differ from the right answer, which is what is "
            f"scored; the first is on line {other_labels[0]}"
        )
    if not equations:
        raise ValueError("no row fits this model")
    scores = score.full_scores(score.attempts(model, equations), model.config.context)
    if scores["beyond_context"]:
        print(f"{scores['beyond_context']:,} are longer than the context: {SLIDING}")
    print(score_table("operations", {"any": scores, **scores["by_operation_count"]}))
    return 0


if __name__ == "__main__":
    console.run(main)
