"""Taking a finished run further, to the very weights that a longer run would have had.

Two runs that differ only in their steps are the same run until the shorter one's cooldown begins.
So a run keeps its state from that step, the fork, and the longer one starts there.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.sweeps import flags, storing
from experiments.lab.training import data
from experiments.lab.training.settings import Settings, flag_of
from experiments.lab.training.state import State, require_version
from listops.errors import BadInput, notice

MAY_CHANGE = records.BOOKKEEPING - {"protocol", "init_from"} | {"steps", "past_stop"}
INSTEAD = "--init-from starts a new run from its weights"


def forks_at(before: State, after: State) -> bool:
    """Of a run at two pauses in a row. If the stop rule ends it early, it forks at the last one."""
    fork = before.settings.fork
    passed = before.step <= fork and (after.step > fork or after.stopped is not None)
    return passed and before.settings.decay == 1


def longer(run: Path, **given: Any) -> Settings:
    """The settings of the longer run. Others than its steps may be given if they agree."""
    if not (run / records.RESULT).exists():
        unfinished = (run / records.CHECKPOINT).exists()
        raise BadInput(
            f"{run} is unfinished: its own command resumes it"
            if unfinished
            else f"{run} is not a finished run's folder: it has no {records.RESULT}"
        )
    record, shorter = _read(run)
    if "steps" not in given:
        raise BadInput(f"--extend needs --steps, above the {record['steps']:,} of {run}")
    if parent := given.get("init_from"):
        same = storing.load_parent(parent)[2] == shorter.init_digest  # wherever it lies
        given["init_from"] = shorter.init_from if same else parent
    if flags.with_table(given).get("table_rows") not in (None, shorter.table_rows):
        raise BadInput(f"{given['table']} does not hold the table that {run} trained on")
    settings = replace(shorter, **given)
    for name in sorted(given.keys() - MAY_CHANGE):
        if getattr(settings, name) != getattr(shorter, name):
            was = "not set" if getattr(shorter, name) is None else getattr(shorter, name)
            instead = f"; {INSTEAD}" * (name not in (*vars(shorter.config), "dtype", "init_from"))
            raise BadInput(
                f"--extend cannot change {flag_of(name)}, which is {was} in {run}{instead}"
            )
    if shorter.past_stop and not settings.past_stop:
        raise BadInput(f"--extend cannot turn off --past-stop, which is on in {run}")
    if settings.steps <= record["steps"]:
        raise BadInput(f"--steps must be above the {record['steps']:,} that {run} took")
    if shorter.decay != 1:
        raise BadInput(
            f"{run} cannot be extended: with --decay, its learning rate at every step depends on "
            f"--steps; {INSTEAD}"
        )
    if settings.data not in (None, "-") and not Path(settings.data or "").exists():
        raise BadInput(f"{run} trained on {settings.data}, which is not here: give it with --data")
    if settings.data is not None and data.file_digest(settings) != shorter.data_digest:
        raise BadInput(f"{settings.data} does not hold the expressions that {run} trained on")
    return settings


def first_state(run: Path, settings: Settings) -> State:
    """Of the longer run."""
    record, shorter = _read(run)
    if not (run / records.FORK).exists():
        raise BadInput(f"{run} cannot be extended: it did not keep its {records.FORK}; {INSTEAD}")
    require_version(settings)
    state = storing.read_state(run, shorter, records.FORK)
    if state.step > settings.fork:  # the stop rule ended it, and the new limit is the lower one
        raise BadInput(
            f"{run} cannot be extended to {settings.steps:,} steps: it is past the start of their "
            f"cooldown; raise --steps, or {INSTEAD}"
        )
    if record["stopped"] != "steps" and not settings.past_stop and record["steps"] <= shorter.fork:
        notice(f"the stop rule ended {run}, and will end this run there too; --past-stop goes on")
    for name in "evaluate_every", "keep_every":
        if getattr(settings, name) != getattr(shorter, name):
            notice(f"the new {flag_of(name)} applies only after step {state.step:,}")
    return replace(state, settings=settings)


def _read(run: Path) -> tuple[records.Record, Settings]:
    record = records.read_record(run)
    with records.damage(run / records.RESULT):
        return record, Settings(**record["settings"])
