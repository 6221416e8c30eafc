"""Training one run: from the start, from its checkpoint, or on from a shorter run."""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import loky

from experiments.lab.display import style
from experiments.lab.keywords import flag_of
from experiments.lab.records import MODEL
from experiments.lab.runs import extending, planning
from experiments.lab.runs.folder import PathLike
from experiments.lab.runs.models import load_model
from experiments.lab.runs.run import Run
from experiments.lab.settings import Settings
from experiments.lab.training import checkpoints
from experiments.lab.training.loop import divergence_error, loop
from experiments.lab.training.monitor import Monitor
from experiments.lab.training.state import first_state
from listops.errors import BadInput, notice
from minigpt import backend


def train(
    *,
    out: PathLike,
    extend: PathLike | None = None,
    format: str | None = "png",
    progress: bool = True,
    **given: Any,
) -> Run:
    """Trains one model in the folder `out`, in this process. The other keywords are train.py's
    flags, as `learning_rate=1e-3`. The same call resumes a run, and only reads a finished one."""
    planning.require_keywords(given, ["extend", "format", "progress"])
    folder, monitor = Path(out), Monitor(format)
    shorter = None if extend is None else Run(extend)
    settings = extending.longer_settings(shorter, given) if shorter else planning.resolve(**given)
    settings = replace(settings, device=backend.choose(settings.device))

    found = checkpoints.find(folder, settings)
    if isinstance(found, dict):
        return _reused(Run(folder, found), settings, format)
    if found:
        state = found
    elif shorter:
        state = extending.forked_state(shorter, settings, folder)
    else:
        state = first_state(settings, folder, planning.parent_weights(settings))
    if progress and state.sets.text.file:
        print(state.sets.text.summary(), file=sys.stderr)
    with monitor.watching(state, progress):
        loop([state], monitor, loky.cpu_count())
    if state.stopped == "diverged":
        raise divergence_error(state)
    return Run(folder)


def _reused(run: Run, asked: Settings, format: str | None) -> Run:
    if not load_model(run.folder / MODEL).is_last:
        raise BadInput(f"{run.name} has a record, but not the model that it describes")
    notice(f"{run.name} holds this run, finished, so it is reused and nothing is trained")
    note_what_reuse_lacks(run, asked)
    picture = run.folder / f"learning.{format}"
    if format and not picture.exists():
        style.save(run.plot(), picture)
    return run


def note_what_reuse_lacks(run: Run, asked: Settings) -> None:
    """A finished run has the identity that was asked for, but may be coarser than was asked."""
    if run.record["products"] == "float16" and not asked.compiled:
        notice("a finished run's products took float16; to train it anew, use a new folder")
    for name in "evaluate_every", "keep_every":
        if (getattr(run.settings, name) or math.inf) > (getattr(asked, name) or math.inf):
            notice(f"a finished run keeps its {flag_of(name)}; for a finer one, use a new folder")
