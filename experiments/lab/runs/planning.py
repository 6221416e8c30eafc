"""From keywords to one run's settings, with what only its files and its parent can tell."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from experiments.lab.data.sets import text_of
from experiments.lab.keywords import BadKeyword, require_known
from experiments.lab.runs.folder import PathLike, RunFolder
from experiments.lab.runs.models import SavedModel, load_model
from experiments.lab.settings import EXAMPLES, WITH_FLAGS, Settings, checked, digest
from listops import read_table
from listops.digits import CHARACTERS
from listops.errors import BadInput
from listops.task_flags import UNUSED_TABLE
from minigpt.backend import Array

# A child has its parent's shape. It also has these of its settings, unless it is given others.
INHERITED = "table_seed", "median", "no_steps", "depth", "operands"
INHERITED_TOKENS = "alphabet", "separator", "words"
INHERITED_DIGITS = "modulus", "table_rows"


class Parent(NamedTuple):
    saved: SavedModel
    digest: str  # which becomes part of its children's identities


def require_keywords(given: Collection[str], others: Collection[str]) -> None:
    """Refuses any keyword that is neither a setting nor one of the others."""
    require_known(given, [*WITH_FLAGS, "table_rows", *others])


def resolve(**given: Any) -> Settings:
    """One run's settings, from the keywords of `train`."""
    settings = settings_from(with_table(given))
    if given.get("table") and not settings.table:
        raise BadInput(f"{UNUSED_TABLE} {settings.ops}")
    return settings


def with_table(given: dict[str, Any]) -> dict[str, Any]:
    """Adds the rows of `table`. A run holds those itself, so it needs the file only here."""
    if given.get("table") is None:
        return given
    rows = read_table(checked("table", given["table"]), checked("modulus", given.get("modulus")))
    words = ["".join(CHARACTERS[entry] for entry in row) for row in rows]
    return given | {"table_rows": " ".join(words)}


def settings_from(given: dict[str, Any]) -> Settings:
    """Reads a run's parent and its file to train on, if it has them."""
    if given.get("examples") is not None:
        given = {"ops": EXAMPLES} | given
    if "ops" not in given:
        raise BadKeyword("ops is required: the task, such as max,med,sum; or give examples")
    # In a grid, a parent may be planned too. Its digest is then given, and it cannot be read yet.
    if given.get("init_from") is not None and "init_digest" not in given:
        settings = _of_child(given)
    else:
        settings = Settings.under(**given)
    text = text_of(settings)
    if text.file and not given.get("repeats", True):
        raise BadInput(f"--no-repeats cannot be used with a file; remove the copies in {text.file}")
    return text.settings_from_files(keep_count="train_equations" in given)


def _of_child(given: dict[str, Any]) -> Settings:
    parent = read_parent(given["init_from"])
    model, theirs = parent.saved.model, parent.saved.settings
    if bool(theirs.examples) != bool(given.get("examples")):
        raise BadInput("--init-from cannot go between ListOps and --examples: tokens differ")
    has_own_digits = given.get("modulus") or given.get("table")
    names = (*INHERITED, *INHERITED_TOKENS, *(() if has_own_digits else INHERITED_DIGITS))
    if bool(given.get("words", theirs.words)) != bool(theirs.words):
        raise BadInput("--init-from cannot go between characters and --words: tokens differ")
    inherited = {name: getattr(theirs, name) for name in names}
    shape = asdict(model.config) | {"dtype": model.dtype}
    child = Settings.under(**shape | inherited | given, init_digest=parent.digest)

    needed = asdict(child.config) | {"dtype": child.dtype}
    for name, value in shape.items():
        if needed[name] != value:
            cause = f"{child.init_from} has {name} {value}"
            raise BadInput(f"{cause}, but this run needs {needed[name]}")
    if "context" not in given and text_of(child).needed_context > child.context:
        raise BadInput(
            f"these equations need a context of {child.needed_context}, but {child.init_from} has "
            f"{child.context}; to train on those that fit, give --context {child.context}"
        )
    return child


def read_parent(source: PathLike) -> Parent:
    """The weights that `init_from` names, as `Run.model` has them.

    The digest of a run's last weights is that run's identity, so that its children can be planned
    before it is trained. Any other weights have a digest of their bytes.
    """
    run = RunFolder(checked("init_from", source))
    saved = load_model(run.weights)
    is_last = saved.is_last or (run.finished and saved.step == run.record["steps"])
    is_run = run.folder.is_dir() and saved.coverage is not None
    if is_run and not (is_last or run.finished):
        cause = f"is unfinished or diverged, at step {saved.step or 0:,}"
        raise BadInput(f"--init-from {run.name} {cause}; finish it, or name a model file in it")
    if is_last:
        return Parent(saved, saved.settings.identity)
    return Parent(saved, digest(saved.model.stack.buffer.tobytes()))


def parent_weights(settings: Settings, within: Path = Path()) -> Array | None:
    """The weights that a run starts from, (P,), if it has a parent."""
    if not settings.init_from:
        return None
    weights: Array = read_parent(within / settings.init_from).saved.model.stack.buffer[0]
    return weights
