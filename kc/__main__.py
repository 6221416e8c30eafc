"""The Kolmogorov complexity of ListOps tasks. Without flags, prints the table."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

import listops
from kc import tables, trial
from kc.measure import combined_complexity
from kc.normal import normalise
from kc.programs import STYLES, gzip_size, source
from kc.rules import violations
from listops import Task, console, task_flags
from listops.readers.lines import at_line


def check(path: Path, task: Task, style: str, seconds: float) -> int:
    ours = gzip_size(source(task, style))
    tree = trial.read_program(path)
    if found := violations(tree, style):
        print("\n".join(f"{path}: {violation}" for violation in found))
        with suppress(RecursionError):  # which is one of the violations
            size = gzip_size(normalise(tree))
            print(f"{size} bytes, normalised and compressed, but it was not run; ours has {ours}")
        return 1
    program = normalise(tree)
    if failure := trial.smallest_failure(program, task, seconds):
        place = f"on {failure.expression}" if failure.expression else "while loading"
        print(f"{path}: fails {place}: it {failure.what}")
        return 1
    print(f"{path}: keeps the {style} rules and solves every test expression of {task.name}")
    print(f"{gzip_size(program)} bytes, normalised and compressed; ours has {ours}")
    return 0


def print_combined(path: str, task: Task) -> None:
    total = count = 0.0
    for row in tqdm(listops.read(path, task.modulus), unit=" rows", leave=False, delay=3):
        with at_line(path, row.line):
            total, count = total + combined_complexity(row.expression, task), count + 1
    print(f"{total / count:.2f} is the mean combined complexity of {count:,.0f} expressions")


def main() -> int:
    parser = console.Parser(prog="python -m kc", description=__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--json", action="store_true", help="the table as JSON")
    what.add_argument("--sensitivity", action="store_true", help="other compressors and spellings")
    what.add_argument("--source", metavar="TASK", help="exactly the text that is measured")
    what.add_argument("--combined", metavar="FILE", help="a dataset's mean combined complexity")
    what.add_argument(
        "--check",
        metavar="FILE",
        type=Path,
        help="test and measure your own solver. If it keeps the rules, this runs the file, in "
        "a separate process that is not a sandbox: check only files that you trust",
    )
    parser.add_argument("--task", help="with --check or --combined")
    parser.add_argument("--style", choices=STYLES, help="with --source or --check")
    task_flags.add(parser)
    parser.add_argument(
        "--time-limit", type=float, default=10, metavar="SECONDS", help="default 10"
    )
    flags = parser.parse_args()
    if (flags.style is None) != (flags.source is None and flags.check is None):
        parser.error("--style goes with --source and --check, and they need it")
    if flags.combined is None and (flags.task is None) != (flags.check is None):
        parser.error("--task goes with --combined and --check, and --check needs it")
    if not 0 < flags.time_limit <= 86_400:
        parser.error("--time-limit must be above 0, and at most a day")

    task = task_flags.task_of(flags.task if flags.source is None else flags.source, flags)
    if flags.check is not None:
        return check(flags.check, task, flags.style, flags.time_limit)
    if flags.source is not None:
        sys.stdout.write(source(task, flags.style))
    elif flags.combined is not None:
        print_combined(flags.combined, task)
    elif flags.json:
        print(json.dumps(tables.entries(task), indent=1))
    else:
        print(tables.sensitivity(task) if flags.sensitivity else tables.main_table(task))
    return 0


if __name__ == "__main__":
    console.run(main)
