"""Generate and solve ListOps expressions."""

import argparse
import sys
from collections.abc import Iterable

from listops import console, export, task_flags
from listops.equations import equation
from listops.expressions import evaluate, with_plain_medians
from listops.generator import SPLITS, draw_held_out, generate, weights_from_text
from listops.operations import OPERATIONS, Task
from listops.parser import parse_with_answer
from listops.readers.expressions import Row, read
from listops.readers.lines import at_line

MISMATCHES_SHOWN = 10


def print_equations(flags: argparse.Namespace, task: Task) -> int:
    has_steps = (flags.format, flags.notation) == ("lines", "symbols") and not flags.no_steps
    texts = drawn(flags, task, has_steps)
    for line in export.lines(texts, task, flags.format, flags.notation, has_steps):
        print(line)
    return 0


def drawn(flags: argparse.Namespace, task: Task, has_steps: bool) -> Iterable[str]:
    """The held-out splits are the sets that runs are scored on, and no training line shows them."""
    weights = None if flags.digit_weights is None else weights_from_text(flags.digit_weights)
    options = dict(seed=flags.seed, depth=flags.depth, operands=flags.operands, split=flags.split)
    if flags.split in ("validation", "test"):
        return draw_held_out(task, flags.count, **options, digit_weights=weights)

    def keep(text: str) -> bool:
        return not (flags.split and has_steps and export.shows_held_out(text, task))

    return generate(
        task, flags.count, **options, unique=flags.unique, keep=keep, digit_weights=weights
    )


def print_answers(flags: argparse.Namespace, task: Task) -> int:
    def solve(row: Row) -> int:
        tree = row.expression if "~" in task.symbols else with_plain_medians(row.expression, task)
        answer = evaluate(tree, task)
        print(equation(tree, task) if flags.steps else answer)
        return answer

    if flags.file is None:
        row = Row(1, *parse_with_answer(flags.expression, task.modulus))
        answer = solve(row)
        if row.label not in (None, answer):
            print(f"the equation states {row.label}, but the answer is {answer}", file=sys.stderr)
            return 1
        return 0

    labels = wrong = 0
    for row in read(flags.file, task.modulus):
        with at_line(flags.file, row.line):
            answer = solve(row)
        labels += row.label is not None
        if row.label not in (None, answer):
            wrong += 1
            if wrong <= MISMATCHES_SHOWN:
                print(f"line {row.line}: label {row.label}, answer {answer}", file=sys.stderr)
    if labels:
        more = f" (the first {MISMATCHES_SHOWN} are listed)" if wrong > MISMATCHES_SHOWN else ""
        print(f"{labels - wrong} of {labels} labels agree, {wrong} differ{more}", file=sys.stderr)
    return 1 if wrong else 0


def main() -> int:
    parser = console.Parser(prog="python -m listops", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    make = commands.add_parser("generate", help="print random equations, one a line")
    make.add_argument("--ops", required=True, help=f"all3, or some of {', '.join(OPERATIONS)}")
    make.add_argument("--count", type=int, required=True, help="how many equations")
    make.add_argument("--seed", type=int, default=0, help="default 0")
    make.add_argument("--depth", type=int, default=2, help="most levels of operations (default 2)")
    make.add_argument("--operands", type=int, default=3, help="most operands (default 3)")
    make.add_argument(
        "--split", choices=SPLITS, help="test gives a run's test set; default: all three"
    )
    make.add_argument("--unique", action="store_true", help="no expression twice")
    make.add_argument("--no-steps", action="store_true", help="only expression and answer")
    make.add_argument("--digit-weights", metavar="W0,W1,...", help="default: all equal")
    make.add_argument("--format", choices=export.FORMATS, default="lines", help="each has labels")
    make.add_argument(
        "--notation",
        choices=export.NOTATIONS,
        default="symbols",
        help="(+37), max(3, 7) or [MAX 3 7 ]",
    )
    make.set_defaults(action=print_equations)

    solve = commands.add_parser("solve", help="print answers, one a line, and check any labels")
    source = solve.add_mutually_exclusive_group(required=True)
    source.add_argument("expression", nargs="?", help="in any notation, such as 'max(3, 7)'")
    source.add_argument(
        "--file", help="expressions, one a line, with or without labels; - is stdin"
    )
    solve.add_argument("--steps", action="store_true", help="print the whole equation")
    solve.add_argument("--ops", help="the task that the symbols belong to")
    solve.set_defaults(action=print_answers)

    for command in make, solve:
        task_flags.add(command)
        command.add_argument(
            "--median", choices=("upper", "lower"), default="upper", help="of an even count"
        )

    flags = parser.parse_args()
    status: int = flags.action(flags, task_flags.task_of(flags.ops, flags))
    return status


if __name__ == "__main__":
    console.run(main)
