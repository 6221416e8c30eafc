"""A run, or a point of its history, as a flat dict. Any score among its columns can be fitted."""

from dataclasses import asdict
from typing import NamedTuple

from experiments.lab.data.attempts import SCORES
from experiments.lab.keywords import TYPE_NAMES, list_as_text
from experiments.lab.records import LOSSES, Record
from experiments.lab.runs.run import Run
from experiments.lab.settings import TYPES, Settings
from listops.errors import BadInput

FROM_THE_RECORD = (
    *("parameters", "parameters_without_embeddings", "steps", "tokens", "seconds"),
    *("stopped", "switched", "compiled", "products"),
)
OPERATIONS = "max", "min", "med", "sum"  # each has a column for its own accuracy
FITTED = "fitted_accuracy"
IN_WORDS = {
    FITTED: "accuracy",
    "accuracy": "test accuracy",
    "exact": "share exactly right",
    "train_accuracy": "training accuracy",
    "accuracy_file": "accuracy on the test file",
    "exact_file": "share exactly right on the test file",
    "accuracy_unseen": "accuracy on unseen steps",
    "validation_loss_generated": "validation loss on what is written",
    **{f"accuracy_{name}": f"accuracy on {name}" for name in OPERATIONS},
    **{f"{FITTED}_{name}": f"accuracy on {name}" for name in OPERATIONS},
}


def of_run(run: Run) -> Record:
    """A run that is read at a budget has the scores that it had then, on its history's sets."""
    record = run.record
    if run.reading.budget or run.reading.stop_rule or not run.settings.constant_rate:
        tested = run.scored_point
    else:  # it may have ended in a spike
        tested = record["at_best_point"] or record["at_best"] or record
    as_printed = run.read_as(stop_rule=True, study_test=True)
    return {
        **of_settings(run.settings),
        **{name: record.get(name) for name in FROM_THE_RECORD},
        **_scores(tested),
        **_fitted(run),
        "last_accuracy": record["accuracy"],
        "printed_accuracy": as_printed.accuracy if run.settings.stop_rule else None,
        "outside_training": run.outside_count,
    }


def _fitted(run: Run) -> Record:
    """The scores that fits and figures take, and the step that they are from."""
    point = run.scored_point
    row = {
        FITTED: run.accuracy,
        "fitted_baseline": run.scores()["baseline"],
        "fitted_step": point.get("step", point.get("steps")),
        "budget": run.reading.budget,
    }
    for name in OPERATIONS:
        is_scored = name in point["by_task"]
        row[f"{FITTED}_{name}"] = run.read_as(operation=name).accuracy if is_scored else None
    return row


def of_history(so_far: Record) -> list[Record]:
    """A row for each point in a record or a checkpoint."""
    settings = Settings.of(so_far)
    shared = of_settings(settings) | {"parameters": settings.parameters()}
    del shared["steps"]
    rows = []
    for point in so_far["history"]:
        progress = {name: point[name] for name in ("step", "tokens", "train_loss")}
        rows.append(shared | progress | _scores(point) | (point["digits"] or {}))
    return rows


def _scores(point: Record) -> Record:
    names = [*SCORES, "count", "accuracy_unseen", *(f"study_{name}" for name in SCORES), *LOSSES]
    names += ["train_accuracy", *(f"{name}_file" for name in (*SCORES, "count"))]
    by_task = point["by_task"]
    return {
        **{name: point.get(name) for name in names},
        **{f"accuracy_{name}": by_task.get(name, {}).get("accuracy") for name in OPERATIONS},
    }


def of_settings(settings: Settings) -> Record:
    """Spells out each None that means a value, since pandas drops a group whose value is None."""
    row: Record = asdict(settings)
    for name, value_type in TYPES.items():
        if value_type is bool:
            row[name] = bool(row[name])
        elif value_type not in TYPE_NAMES:  # a tuple of patterns or of numbers
            row[name] = list_as_text(row[name] or ())
    del row["working_folder"]
    return {
        **row,
        "activation": settings.config.activation,
        "modulus": len(settings.digits) or None,
        "steps": None,  # this column is for the steps that a run took
        "identity": settings.identity,
        "most_steps": settings.steps,
    }


class Score(NamedTuple):
    """A column of the table, to be fitted or plotted."""

    column: str = FITTED

    @property
    def label(self) -> str:
        return IN_WORDS.get(self.column, self.column.replace("_", " "))

    @property
    def is_share(self) -> bool:
        """Whether it rises from guessing to 1, as a sigmoid does."""
        return not {*SCORES}.isdisjoint(self.column.split("_")) and "baseline" not in self.column

    def of(self, run: Run) -> float:
        if self.column == FITTED:
            return run.accuracy
        row = of_run(run)
        value = row.get(self.column)
        if self.column not in row:
            known = ", ".join(
                name for name, x in row.items() if x is not None and Score(name).is_share
            )
            raise BadInput(f"the table has no column {self.column!r}; its scores are {known}")
        if not isinstance(value, int | float):
            raise BadInput(f"{run.name} has no number for {self.column}")
        return value

    def baseline_of(self, run: Run) -> float:
        """The score of always guessing the commonest answer."""
        if self.column == FITTED:
            return float(run.scores()["baseline"])
        words = self.column.split("_")
        if "accuracy" not in words and run.settings.is_listops:
            return 0.0  # nobody guesses a whole equation
        if words[-1] in OPERATIONS:
            return float(run.read_as(operation=words[-1]).scores()["baseline"])
        if words[-1] == "file":
            return Score("baseline_file").of(run)
        on_studys_set = words[0] in ("study", "printed") and run.settings.study_validation
        return Score("study_baseline" if on_studys_set else "baseline").of(run)


USUAL = Score()
