"""A run from start to record: find what its folder holds, train the rest, and save on the way."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from experiments.lab import records
from experiments.lab.records import Record
from experiments.lab.sweeps import storing
from experiments.lab.training import behaviour, data, reach
from experiments.lab.training.loop import pauses
from experiments.lab.training.memory import require_room
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import State, first_state
from experiments.lab.training.summary import summarise
from listops.errors import notice
from minigpt.backend import Array


def run(settings: Settings, folder: Path, position: int = 0) -> Record:
    """One run, with a progress bar on the given line. A finished run is only read."""
    found = start(settings, folder)
    if not isinstance(found, State):
        storing.require_model(folder, settings)
        notice(f"{folder} holds this run, finished, so it is reused and nothing is trained")
        note_coarser([(settings, found)])
        return found
    options: dict[str, Any] = {"unit": "step", "position": position, "leave": False}
    # The delay keeps the bar away until the first step, so that an error in the data stands alone.
    with tqdm(None, folder.name, settings.steps, initial=found.step, delay=0.1, **options) as bar:
        ((_, state, record),) = finish([found], [folder], bar.update)
    if record is None:
        raise FloatingPointError(divergence(state))
    return records.read_record(folder)


def note_coarser(runs: Iterable[tuple[Settings, Record]]) -> None:
    """A finished run is not trained again just to be scored or kept more often, so say that."""
    coarser = sum(
        any(
            (record["settings"].get(name) or math.inf) > (getattr(settings, name) or math.inf)
            for name in ("evaluate_every", "keep_every")
        )
        for settings, record in runs
    )
    if coarser:
        notice(
            f"{coarser:,} finished run(s) were scored or kept less often than is now asked; "
            "to get more, use a new folder"
        )


def start(settings: Settings, folder: Path) -> Record | State:
    """The run's record if it is done, else the state to go on from. Writes nothing."""
    return storing.find(folder, settings) or first_state(settings, parent_weights(settings))


def parent_weights(settings: Settings, within: Path = Path()) -> Array | None:
    if settings.init_from is None:
        return None
    weights: Array = storing.load_model(within / settings.init_from)[0].stack.buffer[0]
    return weights


def finish(
    starts: Sequence[State],
    folders: Sequence[Path] | None,
    tick: Callable[[int], Any] = lambda steps: None,
) -> Iterator[tuple[int, State, Record | None]]:
    """Trains a stack to its end, and yields each run as it stops; no record means it diverged.

    Without folders nothing is saved, as on a cluster's worker, which may share no disk.
    """
    began = time.perf_counter()
    sets = [data.load(state.settings) for state in starts]
    each = (time.perf_counter() - began) / len(starts)
    starts = [
        replace(state, seconds=state.seconds + each, reach=reach.of(state.settings, own))
        for state, own in zip(starts, sets, strict=True)
    ]
    for state, own in zip(starts, sets, strict=True):
        require_room(state.settings, own)
    if parts := behaviour.changed_on_device(starts[0].settings):
        notice(f"the GPU's kernels differ from the formulas, in the {parts[0]}: see docs/code.md")
    for folder, state in zip(folders or (), starts, strict=False):
        storing.claim(folder, state)

    def keep(which: int, state: State) -> None:
        if folders:
            storing.save_progress(folders[which], state)

    for paused in pauses(starts, sets, tick, keep):
        ended = {}
        for which, state in paused.items():
            if state.stopped == "diverged":
                yield which, state, None
                continue
            if folders and (every := state.settings.keep_every) and state.step % every == 0:
                storing.save_model(folders[which] / "steps" / f"{state.step:06}.npz", state)
            if state.stopped:
                ended[which] = state, sets[which]
            elif folders and state.step % state.settings.checkpoint_every == 0:
                storing.save_checkpoint(folders[which], state)
        for which, record in zip(ended, summarise([*ended.values()]) if ended else (), strict=True):
            if folders:
                storing.save_result(folders[which], paused[which], record)
            yield which, paused[which], record


def divergence(state: State) -> str:
    return (
        f"the run diverged: its loss was {state.losses[-1]:.3g} at step {state.step:,}; "
        "try a lower --learning-rate in a new folder"
    )
