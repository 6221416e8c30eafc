"""Making a longer run from a finished one. The two are one run until the shorter one's cooldown."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.lab.data.sets import text_of
from experiments.lab.keywords import flag_of
from experiments.lab.records import FORK
from experiments.lab.runs import planning
from experiments.lab.runs.run import Run
from experiments.lab.settings import BOOKKEEPING, Settings
from experiments.lab.training import checkpoints
from experiments.lab.training.state import State
from listops.errors import BadInput, notice
from minigpt import storage

MAY_CHANGE = (BOOKKEEPING - {"protocol", "init_from"}) | {"steps", "past_stop"}
INSTEAD = "--init-from starts a new run from its weights"


def longer_settings(shorter: Run, given: dict[str, Any]) -> Settings:
    """The longer run's settings. Others than its steps may be given, if they agree."""
    run, steps_taken, before = shorter.name, shorter.record["steps"], shorter.settings
    if "steps" not in given:
        raise BadInput(f"--extend needs --steps, above the {steps_taken:,} of {run}")
    if given.get("init_from"):
        parent = planning.read_parent(given["init_from"])
        if parent.digest == before.init_digest:  # the same parent, wherever it lies now
            given = given | {"init_from": before.init_from}
    longer = replace(before, **planning.with_table(given))

    for name in sorted({*given, "table_rows"} - MAY_CHANGE):
        value = getattr(before, name)
        if getattr(longer, name) != value:
            flag = flag_of("table" if name == "table_rows" else name)
            raise BadInput(f"--extend cannot change {flag}, which is {value} in {run}")
    if before.past_stop and not longer.past_stop:
        raise BadInput(f"--extend cannot turn off --past-stop, which is on in {run}")
    if longer.steps <= steps_taken:
        raise BadInput(f"--steps must be above the {steps_taken:,} that {run} took")
    if before.decay != 1:
        cause = "with --decay, its learning rate at every step depends on --steps"
        raise BadInput(f"{run} cannot be extended: {cause}; {INSTEAD}")
    if before.constant_rate and longer.evaluate_every != before.evaluate_every:
        cause = f"under a constant rate, it decides which of the points of {run} is the best"
        raise BadInput(f"--extend cannot change --evaluate-every: {cause}")
    return _with_its_files(shorter, longer, given)


def _with_its_files(shorter: Run, longer: Settings, given: dict[str, Any]) -> Settings:
    """A file that is given must hold what the shorter run's held. The others are looked for."""
    text = text_of(longer)
    for file in text.training_file, text.test_file:
        path = getattr(longer, file.setting)
        if file.setting in given or path == "-":
            if (file.digest_now(path) if path else None) != file.planned_digest:
                raise BadInput(f"{path} does not hold the lines that {shorter.name} had")
        elif path:
            found: dict[str, Any] = {file.setting: file.find(shorter.folder)}
            longer = replace(longer, **found)
    return longer


def forked_state(shorter: Run, longer: Settings, folder: Path) -> State:
    """The longer run at the last step that the two share."""
    run, before, record = shorter.name, shorter.settings, shorter.record
    if not (shorter.folder / FORK).exists():
        raise BadInput(f"{run} cannot be extended: it did not keep its {FORK}; {INSTEAD}")
    at_fork = checkpoints.read_state(shorter.folder / FORK, before)
    state = replace(at_fork, settings=longer, folder=folder)
    if state.step > longer.fork_step:  # the stop rule ended it, and the new limit is the lower one
        raise BadInput(
            f"{run} is past the cooldown's start for {longer.steps:,} steps; raise --steps"
        )
    stopped_before_fork = record["stopped"] != "steps" and record["steps"] <= before.fork_step
    if stopped_before_fork and not longer.past_stop:
        notice(f"the stop rule ended {run}, and will end this run there too; --past-stop goes on")
    for name in "evaluate_every", "keep_every":
        if getattr(longer, name) != getattr(before, name):
            notice(f"the new {flag_of(name)} applies only after step {state.step:,}")
    _copy_kept_models(shorter, state)
    return state


def _copy_kept_models(shorter: Run, state: State) -> None:
    """Up to the fork, the shorter run's kept models are the longer run's too."""
    every = state.settings.keep_every
    for step, path in shorter.kept_models().items():
        if every and step <= state.step and step % every == 0:
            model, notes = storage.load_with_notes(path)
            copy = state.folder / checkpoints.kept_model_name(step)
            copy.parent.mkdir(parents=True, exist_ok=True)
            storage.save(model, copy, notes | checkpoints.provenance(state.settings))
