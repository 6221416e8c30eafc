"""Put expressions to a stored model.

python experiments/ask.py --run runs/all3 'max(3, sum(7, 4))'
python experiments/ask.py --run runs/all3 --file mine.tsv
python experiments/ask.py --run runs/all3 --ops sum --depth 3
"""

import sys
from pathlib import Path

if not __package__:  # run as a file, perhaps from a checkout that is not installed
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import listops
from experiments.lab import questions, score
from experiments.lab.tables import comparison, score_table
from listops import console
from minigpt.backend import DEVICES

SLIDING = "decoded with a sliding window"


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
    asker = questions.Asker.of(flags.run, flags.device)
    model = asker.model

    if flags.expression is not None:
        equation = asker.equation(listops.parse(flags.expression))
        print(comparison(score.attempts(model, [equation])[0]))
        if len(equation) > model.config.context:
            print(f"longer than the context of {model.config.context}: {SLIDING}")
        return 0

    if flags.file is not None:
        asked = asker.from_file(flags.file)
    else:
        asked = asker.fresh(flags.ops, flags.count, flags.depth, flags.operands)
    fit, unfit = len(asked.equations), asked.unfit.total()
    print(f"{fit + unfit:,} rows: {fit:,} scored, {unfit:,} do not fit")
    for reason, count in asked.unfit.most_common():
        print(f"  {count:,}: {reason}")
    if asked.other_labels:
        print(
            f"{len(asked.other_labels):,} labels differ from the right answer, which is what is "
            f"scored; the first is on line {asked.other_labels[0]}"
        )
    if not asked.equations:
        raise ValueError("no row fits this model")
    scores = score.full_scores(score.attempts(model, asked.equations), model.config.context)
    if scores["beyond_context"]:
        print(f"{scores['beyond_context']:,} are longer than the context: {SLIDING}")
    print(score_table("operations", {"any": scores, **scores["by_operation_count"]}))
    return 0


if __name__ == "__main__":
    console.run(main)
