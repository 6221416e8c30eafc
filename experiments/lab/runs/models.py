"""A model's file, with what its notes say of the run that saved it."""

from pathlib import Path
from typing import NamedTuple

from experiments.lab import archives, records
from experiments.lab.data.coverage import Coverage
from experiments.lab.data.sets import text_of
from experiments.lab.settings import Settings
from experiments.lab.training import fingerprint, versions
from listops.errors import BadInput, notice
from listops.tokens import USUAL
from minigpt import GPT, storage

USED_IN_ASKING = "operations", "forward pass"  # parts of the fingerprint


class SavedModel(NamedTuple):
    """One that was saved outside a run has the default settings."""

    model: GPT
    settings: Settings = Settings()
    coverage: Coverage | None = None
    step: int | None = None
    is_last: bool = False  # whether its run ended with these weights
    edited: bool = False  # whether today's code would give other answers with them

    @property
    def positions(self) -> int:
        """How many of the context's positions it was trained on."""
        if self.coverage and self.coverage.positions:
            return self.coverage.positions
        return self.model.config.context


def load_model(path: Path, device: str = "cpu") -> SavedModel:
    if not path.exists() and archives.packed_folders(path.parent):
        raise BadInput(f"the project has stored the record of {path.parent}, but no {path.name}")
    if not path.exists() and records.has_record(path.parent):
        raise BadInput(f"{path} is gone; to get it back, remove the run's folder and train again")
    model, notes = storage.load_with_notes(path, device)
    is_from_a_run = isinstance(notes, dict) and "identity" in notes and "settings" in notes
    if not is_from_a_run:
        if model.config.vocab not in (len(USUAL), len(USUAL) + 1):
            raise BadInput(f"not a ListOps model: it has {model.config.vocab} tokens, not 20 or 21")
        return SavedModel(model)

    with records.naming_damage(path):
        settings = Settings.of(notes)
        # An older file does not say what its training covered, or says only a part.
        coverage = text_of(settings).coverage()._replace(**notes.get("reach") or {})
        behaviour = dict(notes.get("behaviour") or {})
    all_edited = fingerprint.edited(behaviour, settings, only_formulas=True)
    edited = [part for part in all_edited if part in USED_IN_ASKING]
    for part in edited:
        notice(f"{path}: {versions.difference(part, versions.numpy_of(notes))}")
    is_last = bool(notes.get("stopped"))
    return SavedModel(model, settings, coverage, notes.get("steps"), is_last, bool(edited))
