"""A run from start to record: find what its folder holds, train the rest, and save on the way."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.records import Record
from experiments.lab.sweeps import extending, storing
from experiments.lab.sweeps.watching import News, Watch
from experiments.lab.training import cores, data, reach
from experiments.lab.training.loop import pauses
from experiments.lab.training.memory import require_room
from experiments.lab.training.settings import Settings
from experiments.lab.training.state import State, first_state
from experiments.lab.training.summary import summarise
from listops.errors import notice
from minigpt.backend import Array
from minigpt.kernels.fast import compare_afresh


def run(
    settings: Settings, folder: Path, watch: Watch | None = None, shorter: Path | None = None
) -> Record:
    """One run, in this process. A finished run is only read. `shorter` is a run that it extends."""
    found, watch = start(settings, folder, shorter), watch or Watch()
    if not isinstance(found, State):
        return reused(settings, folder, found)
    with watch.bar(folder, settings.steps, found.step) as bar:
        ((_, state, record),) = finish([found], [folder], bar.update, watch.hear)
    if record is None:
        raise divergence(state)
    return records.read_record(folder)


def reused(settings: Settings, folder: Path, record: Record) -> Record:
    storing.require_model(folder, settings)
    notice(f"{folder} holds this run, finished, so it is reused and nothing is trained")
    note_coarser([(settings, record)])
    return record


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


def start(settings: Settings, folder: Path, shorter: Path | None = None) -> Record | State:
    """The run's record if it is done, else the state to go on from."""
    if found := storing.find(folder, settings):
        return found
    if shorter is None:
        return first_state(settings, parent_weights(settings))
    state = extending.first_state(shorter, settings)
    storing.copy_kept_models(shorter, folder, state)
    return state


def parent_weights(settings: Settings, within: Path = Path()) -> Array | None:
    if settings.init_from is None:
        return None
    weights: Array = storing.load_model(within / settings.init_from)[0].stack.buffer[0]
    return weights


def finish(
    starts: Sequence[State],
    folders: Sequence[Path] | None,
    tick: Callable[[int], Any] = lambda steps: None,
    hear: Callable[[News], None] = lambda news: None,
    share: cores.Share = cores.available,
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
    compare_afresh()
    for folder, state in zip(folders or (), starts, strict=False):
        storing.claim(folder, state)

    def keep(which: int, state: State) -> None:
        if folders:
            storing.save_progress(folders[which], state)

    latest, at_fork = dict(enumerate(starts)), {}
    for paused in pauses(starts, sets, tick, keep, share):
        ended = {}
        for which, state in paused.items():
            if state.stopped == "diverged":
                yield which, state, None
                continue
            before, latest[which] = latest[which], state
            if extending.forks_at(before, state):
                at_fork[which] = before
                if folders:
                    storing.save_fork(folders[which], at_fork.pop(which))
            if folders and (every := state.settings.keep_every) and state.step % every == 0:
                storing.save_model(storing.kept_model(folders[which], state.step), state)
            if state.stopped:
                ended[which] = state, sets[which]
            elif folders:
                if state.step % state.settings.checkpoint_every == 0:
                    storing.save_checkpoint(folders[which], state)
                hear(News.of(folders[which], state))
        for which, record in zip(ended, summarise([*ended.values()]) if ended else (), strict=True):
            state = replace(paused[which], at_fork=at_fork.pop(which, None))
            if folders:
                storing.save_result(folders[which], state, record)
                hear(News.of(folders[which], state))
            yield which, state, record


def divergence(state: State) -> FloatingPointError:
    return FloatingPointError(
        f"the run diverged: its loss was {state.losses[-1]:.3g} at step {state.step:,}; "
        "try a lower --learning-rate in a new folder"
    )
