"""From flags or keywords to resolved settings."""

import argparse
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.sweeps import storing
from experiments.lab.training import data, keywords
from experiments.lab.training.settings import PATTERNS, PROTOCOLS, Settings, flag_of, under
from listops import read_table
from listops.digits import CHARACTERS
from listops.errors import BadInput, notice
from listops.generator import weights_from_text
from listops.task_flags import UNUSED_TABLE
from minigpt import backend

FORMATS = ("png", "pdf", "svg")
EARLIER_PAPER = (
    "{} holds runs of an earlier `paper`, whose stop rule used our validation set, so this "
    "command carries on under that rule. Verdicts ignore such runs; a new folder avoids them"
)


def add_settings(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    """A flag for each setting. One that is not given stays out of the namespace."""
    group = parser.add_argument_group("settings", "Defaults are those of the laptop protocol.")
    for setting in keywords.FIELDS.values():
        if setting.name in without:
            continue
        kind = keywords.kind_of(setting.name)
        choices = PROTOCOLS if setting.name == "protocol" else setting.metadata.get("choices")
        options: dict[str, Any] = {"type": kind, "choices": choices}
        if setting.name == "no_steps":
            options = {"action": "store_true"}
        elif kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif setting.name in PATTERNS:
            options = {"action": "extend", "nargs": "+", "metavar": "PATTERN"}
        elif setting.name == keywords.WEIGHTS:
            options = {"type": _weights, "metavar": "W0,W1,..."}
        elif setting.name == "table":
            options["metavar"] = "FILE"
        elif not choices:
            options["metavar"] = {int: "N", float: "X"}.get(kind)
        about = setting.metadata["about"]
        if setting.default is not None and kind is not bool and setting.name != "ops":
            about += f" (default {setting.default})"
        group.add_argument(flag_of(setting.name), default=argparse.SUPPRESS, help=about, **options)


def _weights(text: str) -> tuple[float, ...]:
    try:
        return weights_from_text(text)
    except BadInput as error:  # argparse would put its own words in place of a ValueError's
        raise argparse.ArgumentTypeError(error) from None


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def numbers(text: str) -> list[int]:
    return sorted({positive(word) for word in text.split(",")})


def add_format(parser: argparse.ArgumentParser, of: str = "the figures") -> None:
    about = f"of {of} (default png)"
    parser.add_argument("--format", dest="figure_format", choices=FORMATS, help=about)
    parser.set_defaults(figure_format="png")


def add_recorded(group: argparse._MutuallyExclusiveGroup) -> None:
    about = "the models behind the findings; trains any that --out lacks"
    group.add_argument("--recorded", action="store_true", help=about)


def add_workers(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=positive, metavar="N", help="default: all cores, or a GPU")
    where.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")


def given_settings(flags: argparse.Namespace) -> dict[str, Any]:
    names = {setting.name for setting in fields(Settings)}
    return {name: value for name, value in vars(flags).items() if name in names}


def as_begun(given: dict[str, Any], out: Path) -> dict[str, Any]:
    """Runs that were begun under an earlier `paper` carry on as they began."""
    open_choice = given.get("protocol") == "paper" and "study_validation" not in given
    if open_choice and any(map(_validates_on_our_set, [out, *out.glob("*/")])):
        notice(EARLIER_PAPER.format(out))
        return given | {"study_validation": None}
    return given


def _validates_on_our_set(folder: Path) -> bool:
    for read in records.read_record, records.read_checkpoint:
        with suppress(*records.UNREADABLE):  # a damaged run is reported where it is used
            settings = read(folder)["settings"]
            return settings.get("protocol") == "paper" and not settings.get("study_validation")
    return False


def resolve(protocol: str = "laptop", **given: Any) -> Settings:
    settings = with_sources(protocol, **given)
    require_table_used(given, [settings])
    return on_device(settings)


def require_table_used(given: Mapping[str, Any], runs: Sequence[Settings]) -> None:
    if given.get("table") and not any(run.table for run in runs):
        raise BadInput(f"{UNUSED_TABLE} {runs[0].ops}")


def with_table(given: dict[str, Any]) -> dict[str, Any]:
    """A run holds the table itself, so it needs the file only here."""
    if given.get("table") is None or given.get("table_rows"):
        return given
    rows = read_table(given["table"], given.get("modulus"))
    return given | {"table_rows": " ".join("".join(CHARACTERS[x] for x in row) for row in rows)}


def on_device(settings: Settings) -> Settings:
    return replace(settings, device=backend.choose(settings.device))


def with_sources(protocol: str = "laptop", **given: Any) -> Settings:
    """Settings with what only the outside knows: a parent's shape, and a file's content."""
    inherited: dict[str, Any] = {}
    given = with_table(given)
    if given.get("init_from") is not None:
        parent, its, digest = storing.load_parent(given["init_from"])
        if given.get("modulus") is None and given.get("table") is None:
            given |= {"modulus": its.modulus, "table_rows": its.table_rows}
        inherited = asdict(parent.config) | {"dtype": parent.dtype, "init_digest": digest}
    settings = under(protocol, **inherited | given)
    for name, value in inherited.items():
        if (needed := getattr(settings.config, name, getattr(settings, name))) != value:
            raise BadInput(f"{settings.init_from} has {name} {value}, but this run needs {needed}")
    if settings.data is not None:
        settings = replace(settings, data_digest=data.file_digest(settings))
    return settings
