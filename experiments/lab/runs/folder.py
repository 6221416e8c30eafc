"""The files of one run, each read when it is first needed."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from experiments.lab import archives, records
from experiments.lab.data.sets import text_of
from experiments.lab.data.text import TaskText
from experiments.lab.records import BEST, CHECKPOINT, MODEL, RESULT, Record
from experiments.lab.runs.models import SavedModel, load_model
from experiments.lab.settings import Settings
from experiments.lab.training import fingerprint, versions
from listops import Task
from listops.errors import BadInput, notice
from listops.operations import completed
from minigpt import GPT

PathLike = str | os.PathLike[str]


class RunFolder:
    """A run's folder, finished or not, or a lone model file. It stands in wherever a path does."""

    _may_have_trained_on = False  # since its model was read

    def __init__(self, path: PathLike, record: Record | None = None, device: str = "cpu") -> None:
        """`record` saves reading it again, if the caller has it."""
        self.name, self.folder, self.device = os.fspath(path), Path(path).absolute(), device
        if record:
            self.record = record
        if self.finished:
            _ = self.settings  # so that a damaged record is refused here
        elif not (self.folder.is_file() or self._holds(CHECKPOINT) or self._holds(MODEL)):
            raise self._not_a_run()

    def _holds(self, name: str) -> bool:
        return (self.folder / name).exists()

    def _not_a_run(self) -> BadInput:
        inside = archives.packed_folders(self.folder)
        inside += [path.parent for path in self.folder.glob(f"*/{RESULT}")]
        if inside:
            hint = f"it holds runs, such as {inside[0].name}"
            return BadInput(f"{self.name} is not a run's folder; {hint}")
        self.folder.stat()  # raises a FileNotFoundError, if that is the cause
        return BadInput(f"{self.name} is not a run's folder")

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    @property
    def finished(self) -> bool:
        return "record" in vars(self) or records.has_record(self.folder)

    @cached_property
    def record(self) -> Record:
        """What result.json holds."""
        if not self.finished:
            raise BadInput(f"{self.name} has no {RESULT}: the run is unfinished, or diverged")
        return records.read_record(self.folder)

    def record_so_far(self) -> Record:
        """Its record or, while it trains, its latest checkpoint. A model file has neither."""
        with suppress(FileNotFoundError, NotADirectoryError):  # it may have just ended
            if not self.finished:
                return records.read_checkpoint(self.folder / CHECKPOINT)
        return self.record if self.finished else {}

    @cached_property
    def settings(self) -> Settings:
        if not self.finished:
            return self.saved.settings
        record = self.record
        with records.naming_damage(self.folder / RESULT):
            settings = Settings.of(record)
            if len(record["digit_embeddings"]) != len(settings.digits):
                raise ValueError("its digits are not those of its settings")
        return settings

    @property
    def text(self) -> TaskText:
        return text_of(self.settings)

    def text_with_file(self) -> TaskText:
        """Its text, for what needs the run's sets. They may be made from a file, which is found."""
        text = self.text
        if text.file:
            text.training_file.equations(self.folder)
        return text

    @cached_property
    def task(self) -> Task:
        """The run's task with every other operation added, so that any symbol can be read."""
        return completed(self.settings.task())

    @cached_property
    def edited(self) -> list[str]:
        """The parts of the code that have changed since the run was trained."""
        return fingerprint.edited(self.record["behaviour"], self.settings)

    @property
    def outdated(self) -> str:
        """Why today's code would not give this run. Empty if it would."""
        if not self.edited:
            return ""
        return versions.difference(self.edited[0], versions.numpy_of(self.record))

    @property
    def weights(self) -> Path:
        """The file of its best weights if it kept them, and else of its last."""
        if self.folder.is_file():
            return self.folder
        return self.folder / (BEST if self._holds(BEST) else MODEL)

    @cached_property
    def saved(self) -> SavedModel:
        """The model in `weights`, with its notes."""
        self._may_have_trained_on = not (self.finished or self.folder.is_file())
        saved = load_model(self.weights, self.device)
        if self.weights.name == MODEL and saved.step is not None and not saved.is_last:
            notice(f"{self.name} is unfinished, and its model stands at step {saved.step:,}")
        return saved

    @property
    def model(self) -> GPT:
        """The model in `weights`. If you change a finished run's, `ask` and `score` see that."""
        if self._may_have_trained_on:
            vars(self).pop("saved", None)
        return self.saved.model

    def kept_models(self) -> dict[int, Path]:
        """The files of `keep_every`, by step."""
        paths = [path for path in self.folder.glob("steps/*.npz") if path.stem.isdecimal()]
        return dict(sorted((int(path.stem), path) for path in paths))
