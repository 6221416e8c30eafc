"""An account of a sweep's runs: what they had, a row for each, and which are missing."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from experiments.lab.settings import Settings
from experiments.lab.sweep import Outcome, name_of

CSV_SETTINGS = ["ops", "width", "layers", "seed", "protocol"]
CSV_RESULTS = ["parameters", "parameters_without_embeddings", "steps", "tokens", "stopped"]
CSV_RESULTS += ["accuracy", "exact", "baseline", "accuracy_unseen", "validation_loss", "seconds"]
NAMES_SHOWN = 5  # for each reason; the CSV has them all


def caption(runs: Sequence[Settings], outcome: Outcome) -> str:
    """A finding holds for its data and its budget, so every table and figure states them."""

    def either(values: Iterable[str]) -> str:
        return " or ".join(dict.fromkeys(values))

    counts = either(f"{s.train_equations:,}" for s in runs)
    steps = either(f"{s.steps:,}" for s in runs)
    missing = f" {len(outcome.failures):,} RUNS ARE MISSING." if outcome.failures else ""
    return (
        f"Protocol {runs[0].protocol}: {counts} training equations, {either(map(_kind, runs))}; "
        f"up to {steps} steps of {runs[0].batch}; {len({s.seed for s in runs})} seed(s).{missing}"
    )


def _kind(settings: Settings) -> str:
    if settings.flat_share is not None:
        return "with a set share of flat ones"
    return "with repeats" if settings.repeats else "distinct"


def as_csv(runs: Sequence[Settings], outcome: Outcome) -> str:
    """Its text is all from the project's own names, so no cell can be a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["folder", "status", *CSV_SETTINGS, *CSV_RESULTS])
    for s in runs:
        record = outcome.records.get(s.identity, {})
        row = [name_of(s), "done" if record else "missing", *(getattr(s, n) for n in CSV_SETTINGS)]
        writer.writerow([*row, *map(record.get, CSV_RESULTS)])
    return text.getvalue()


def failures(runs: Sequence[Settings], outcome: Outcome) -> Iterator[str]:
    """A line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for s in runs:
        if reason := outcome.failures.get(s.identity):
            by_reason.setdefault(" ".join(reason.split()), []).append(name_of(s))
    for reason, names in by_reason.items():
        more = f", and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
        yield f"missing: {', '.join(names[:NAMES_SHOWN])}{more}: {reason}"
