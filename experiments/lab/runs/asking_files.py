"""Putting a file to a stored model. Lines that it trained on, or unlike those, are scored apart."""

from collections.abc import Sequence

from experiments.lab.data.attempts import Attempt, scores
from experiments.lab.data.examples import Examples
from experiments.lab.records import Record
from experiments.lab.runs import asking
from experiments.lab.runs.folder import RunFolder
from experiments.lab.stats.curves import grouped
from listops.errors import BadInput, notice
from listops.generator import split_of_symbols
from listops.readers.lines import at_line

__all__ = ["SEEN", "examples", "parts"]

NEW, LONGER, OUTSIDE = UNSEEN = "not trained on", "longer than any trained on", "outside"
TRAINED, PERHAPS = SEEN = "trained on", "perhaps trained on"


def examples(run: RunFolder, path: str) -> tuple[dict[int, str], dict[int, str]]:
    """A file's whole examples, and its prompts that have no completion, each by line."""
    text, whole, prompts = run.text, {}, {}
    assert isinstance(text, Examples)
    for row in text.rows(path):
        with at_line(path, row.line):
            question, completion = text.parts_of(row)
            if completion.strip():
                whole[row.line] = text.example_of(row)
                text.encode(whole[row.line])
            else:
                prompts[row.line] = asking.prompt(run, question)
    return whole, prompts


def parts(run: RunFolder, attempts: Sequence[Attempt]) -> dict[str, list[Attempt]]:
    """The attempts, by how their equations stand to those that the run trained on."""
    text = run.text
    if run.saved.coverage is None:  # a model from outside a run
        return {NEW: list(attempts)}
    try:
        trained_on = run.text_with_file().trained_on()
    except BadInput as error:
        notice(f"which lines were trained on is not known, since {error}")
        trained_on = None
    keys = set(map(text.key_of, trained_on or ()))
    longest = max(map(text.length, trained_on)) if trained_on else run.model.config.context

    def part_of(attempt: Attempt) -> str:
        key = text.key_of(attempt.equation)
        if key in keys:
            return TRAINED
        if trained_on is None and split_of_symbols(key) == "train":
            return PERHAPS
        if run.settings.is_listops and asking.outside(run, attempt.equation, run.task):
            return OUTSIDE
        return LONGER if text.length(attempt.equation) > longest else NEW

    found = grouped(attempts, part_of)
    return {name: found[name] for name in (*UNSEEN, *SEEN) if name in found}


def file_scores(run: RunFolder, path: str) -> Record:
    """The scores on the lines that were not trained on, and under "parts" those of each part."""
    equations = run.text.parse_test_file(path)
    attempts = asking.attempts(run, equations)
    by_part = parts(run, attempts)
    unseen = [attempt for name in UNSEEN for attempt in by_part.get(name, ())]
    for name in by_part.keys() & set(SEEN):
        counts = f"{len(by_part[name]):,} of {len(equations):,} prompts were {name}"
        notice(f"{path}: {counts}" + (", and are scored only under 'parts'" if unseen else ""))
    of_parts = {name: scores(part) for name, part in by_part.items()}
    return scores(unseen or attempts) | {"parts": of_parts}
