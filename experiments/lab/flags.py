"""From flags or keywords to resolved settings."""

import argparse
import hashlib
from collections.abc import Collection
from dataclasses import asdict, fields, replace
from typing import Any, get_args

from experiments.lab import data, records
from experiments.lab.settings import PATTERNS, PROTOCOLS, Settings, flag_of, under
from minigpt import backend


def add_settings(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    """A flag for each setting. One that is not given stays out of the namespace."""
    group = parser.add_argument_group("settings", "Defaults are those of the laptop protocol.")
    for setting in fields(Settings):
        if setting.name in without or not setting.metadata.get("flag", True):
            continue
        kind: Any = (get_args(setting.type) or [setting.type])[0]  # int, of int | None
        choices = PROTOCOLS if setting.name == "protocol" else setting.metadata.get("choices")
        options: dict[str, Any] = {"type": kind, "choices": choices}
        if setting.name == "no_steps":
            options = {"action": "store_true"}
        elif kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif setting.name in PATTERNS:
            options = {"action": "extend", "nargs": "+", "metavar": "PATTERN"}
        elif not choices:
            options["metavar"] = {int: "N", float: "X"}.get(kind)
        about = setting.metadata["about"]
        if setting.default is not None and kind is not bool and setting.name != "ops":
            about += f" (default {setting.default})"
        group.add_argument(flag_of(setting.name), default=argparse.SUPPRESS, help=about, **options)


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def numbers(text: str) -> list[int]:
    return sorted({positive(word) for word in text.split(",")})


def given_settings(flags: argparse.Namespace) -> dict[str, Any]:
    names = {setting.name for setting in fields(Settings)}
    return {name: value for name, value in vars(flags).items() if name in names}


def resolve(protocol: str = "laptop", **given: Any) -> Settings:
    """Settings with what only the outside knows: a parent's shape, a file's content, the device."""
    inherited: dict[str, Any] = {}
    if given.get("init_from") is not None:
        parent = records.load_model(given["init_from"])
        # A finished run stands for its weights, so that its children can be planned before it ends.
        digest = parent.identity or _digest(parent.model.stack.buffer.tobytes())
        inherited = asdict(parent.model.config) | {
            "dtype": parent.model.dtype,
            "init_digest": digest,
        }
    settings = under(protocol, **inherited | given)
    for name, value in inherited.items():
        if getattr(settings, name) != value:
            raise ValueError(
                f"{settings.init_from} has {name} {value}, "
                f"but this run needs {getattr(settings, name)}"
            )
    if settings.data is not None:
        lines = "\n".join(data.file_equations(settings))
        settings = replace(settings, data_digest=_digest(lines.encode()))
    return replace(settings, device=backend.choose(settings.device))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
