"""Put expressions to a stored model.

python experiments/ask.py --run runs/all3 'max(3, sum(7, 4))'
python experiments/ask.py --run runs/all3 --file mine.tsv
python experiments/ask.py --run runs/all3 --ops sum --depth 3
python experiments/ask.py --run runs/add 12+34=
"""

from collections.abc import Iterable
from typing import Any

import listops
from experiments import lab
from experiments.lab import asking, asking_files
from listops import console
from listops.errors import BadInput

FLAGS = {
    "--run": dict(required=True, help="a run's folder, or a model file"),
    "expression": dict(nargs="?", help="in any notation; a prompt, if trained on --examples"),
    "--file": dict(help="score this file's lines, or answer its prompts; - is standard input"),
    "--ops": dict(metavar="TASK", help="score a fresh test set of this task"),
    **{f"--{name}": dict(type=int, help="of that set") for name in ("depth", "operands", "count")},
    **lab.flags.of_settings(["device"]),
}
SLIDING = "longer than the context, and decoded with a sliding window"


def print_scores(attempts: list[asking.Attempt], heading: str = "") -> None:
    sizes = asking.scores_by(attempts, lambda equation: listops.prompt_of(equation).count("("))
    depths = asking.scores_by(attempts, asking.depth_of)
    print(lab.score_table(f"{heading}operations", {"any": asking.scores(attempts)} | sizes))
    print(lab.score_table(f"{heading}depth", depths))


def print_failures(lines: Iterable[int], attempts: list[asking.Attempt]) -> None:
    for line, (right, written) in zip(lines, attempts, strict=True):
        if written != right:
            print(f"line {line}: wrote {written.strip()} for {right.strip()}")


def read_expressions(path: str, task: listops.Task) -> dict[int, listops.Expression]:
    """A file's expressions, by line number."""
    rows = list(asking.rows(path, task.modulus))
    wrong = [row for row in rows if row.label not in (None, listops.evaluate(row.expression, task))]
    if wrong:
        print(
            f"{len(wrong):,} labels differ from the right answer, which is what is scored; "
            f"the first is on line {wrong[0].line}"
        )
    return {row.line: row.expression for row in rows}


def ask_one(run: lab.Run, expression: str) -> None:
    (attempt,) = asking.attempts(run, [asking.equation(run, expression)])
    print(attempt)
    if len(attempt.equation) > run.model.config.context:
        print(f"it is {SLIDING}")


def without_those_trained_on(run: lab.Run, attempts: list[asking.Attempt]) -> list[asking.Attempt]:
    """Prints the scores of the rows that the run trained on, and gives the others."""
    parts = asking_files.parts(run, attempts)
    seen = {name: asking.scores(parts.pop(name)) for name in asking_files.SEEN if name in parts}
    if seen:
        print(lab.score_table("counted apart", seen))
    return [attempt for part in parts.values() for attempt in part]


def ask_many(run: lab.Run, task: listops.Task, rows: list[Any], lines: list[int]) -> None:
    """Scores expressions. Those of a file come with their line numbers."""
    by_index, unfit = asking.fitting(run, rows, task)
    equations = list(by_index.values())
    print(f"{len(rows):,} rows: {len(equations):,} scored, {unfit.total():,} do not fit")
    for cause, count in unfit.most_common():
        print(f"  {count:,}: {cause}")
    if not equations:
        raise BadInput("no row fits this model")
    longer = sum(len(equation) > run.model.config.context for equation in equations)
    if longer:
        print(f"{longer:,} are {SLIDING}")

    attempts = asking.attempts(run, equations)
    if lines:
        print_failures((lines[index] for index in by_index), attempts)
        attempts = without_those_trained_on(run, attempts)
    causes = {equation: asking.outside(run, equation, task) for equation in equations}
    inside = [attempt for attempt in attempts if not causes[attempt.equation]]
    outside = [attempt for attempt in attempts if causes[attempt.equation]]
    if inside:
        print_scores(inside)
    if outside:
        print(f"\nnote: {len(outside):,} rows are {asking.OUTSIDE}, and are counted apart")
        print(lab.score_table("outside in", asking.scores_by(outside, causes.get)))
        print_scores(outside, "outside, ")


def ask_examples(run: lab.Run, given: dict[str, Any]) -> None:
    """For a model of a user's own task."""
    if "expression" in given:
        print(run.ask(given["expression"]))
        return
    whole, prompts = asking_files.examples(run, given["file"])
    for answer in run.ask(list(prompts.values())):
        print(answer)
    if not whole:
        return
    attempts = asking.attempts(run, list(whole.values()))
    print_failures(whole, attempts)
    distinct = list(dict.fromkeys(attempts))  # as in a test set, a repeated line is scored once
    parts = asking_files.parts(run, distinct)
    print(lab.score_table("examples", {name: asking.scores(part) for name, part in parts.items()}))


def main() -> None:
    given = lab.flags.parse(__doc__, FLAGS)
    sizes = {name: given[name] for name in ("depth", "operands", "count") if name in given}
    if len(given.keys() & {"expression", "file", "ops"}) != 1:
        raise BadInput("give one of an expression, --file and --ops (see --help)")
    if sizes and "ops" not in given:
        raise BadInput("--depth, --operands and --count go with --ops")
    run = lab.load(given["run"], given.get("device", "cpu"))
    _ = run.saved  # so that a damaged model is refused before a file is read
    if "ops" in given:
        task = run.settings.task(given["ops"])
        ask_many(run, task, asking.fresh(run, task, **sizes), lines=[])
    elif run.settings.examples:
        ask_examples(run, given)
    elif "file" in given:
        by_line = read_expressions(given["file"], run.task)
        ask_many(run, run.task, list(by_line.values()), list(by_line))
    else:
        ask_one(run, given["expression"])


if __name__ == "__main__":
    console.run(main)
