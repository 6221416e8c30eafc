"""The flags that commands share. One that is not given stays out of the parsed result."""

import argparse
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.lab.display.style import FORMATS
from experiments.lab.keywords import TYPE_NAMES, flag_of, require_known
from experiments.lab.settings import FIELDS, PATHS, SECTIONS, TYPES, WITH_FLAGS, Patterns
from listops import console
from listops.errors import BadInput

__all__ = ["FORMAT", "OUT", "WHERE", "WORKERS"]
__all__ += ["axis", "of_settings", "parse", "positive", "switch", "where"]

Flags = Mapping[str, Any]  # each flag's options for argparse
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def numbers(text: str) -> list[int]:
    return sorted({positive(word) for word in text.split(",")})


def switch(about: str) -> dict[str, Any]:
    return dict(action="store_true", help=about)


def of_settings(names: Collection[str] = WITH_FLAGS) -> Flags:
    """A flag for each setting. The defaults in its help are those of the protocol laptop."""
    flags = {}
    for name in names:
        default, about = FIELDS[name].default, FIELDS[name].metadata["about"]
        if default is not None and TYPES[name] is not bool and name != "ops":
            about += f" (default {default})"
        flags[flag_of(name)] = _how_it_is_given(name) | {"help": about}
    if "no_steps" in names:
        about = "undo a parent run's --no-steps"
        flags["--with-steps"] = dict(dest="no_steps", action="store_false", help=about)
    return flags


def _how_it_is_given(name: str) -> dict[str, Any]:
    value_type, traits = TYPES[name], FIELDS[name].metadata
    if value_type is bool:  # BooleanOptionalAction would take --no-steps for its own negation
        return dict(
            action="store_true" if name.startswith("no_") else argparse.BooleanOptionalAction
        )
    if value_type == Patterns:
        return dict(action="extend", nargs="+", metavar="PATTERN")
    if "choices" in traits:
        return dict(choices=traits["choices"])
    if name in PATHS:
        return dict(metavar="PATH")
    if value_type in (int, float):
        return dict(type=value_type, metavar="N" if value_type is int else "X")
    return {}


OUT: Flags = {"--out": dict(required=True, type=Path, metavar="DIR", help="the folder to write to")}
FORMAT: Flags = {"--format": dict(choices=FORMATS, default="png", help="of figures (default png)")}
WORKERS: Flags = {
    "--workers": dict(type=positive, metavar="N", help="default: as cores and memory allow"),
    "--scheduler": dict(metavar="ADDRESS", help="of a Dask cluster"),
}
WHERE = of_settings(["device", "compiled"])


def where(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the flags in WHERE, for runs whose other settings are fixed."""
    return {name: given.get(name, FIELDS[name].default) for name in ("device", "compiled")}


def parse(about: str | None, *groups: Flags, first: Sequence[str] = ()) -> dict[str, Any]:
    """The command's arguments, by their names as keywords.

    A command with many flags names those that most uses need in `first`. Its --help then opens
    with these, and has the others under the headings of their settings.
    """
    flags = {flag: options for group in groups for flag, options in group.items()}
    usage = "%(prog)s --out DIR [flags]" if first else None
    parser = console.Parser(description=about, usage=usage, argument_default=argparse.SUPPRESS)
    if not first:
        for flag, options in flags.items():
            parser.add_argument(flag, **options)
        return vars(parser.parse_args())

    for heading, names in _by_heading(flags, first).items():
        section = parser.add_argument_group(heading)
        for flag in names:
            section.add_argument(flag, **flags[flag])
    return vars(parser.parse_args())


def _by_heading(flags: Flags, first: Sequence[str]) -> dict[str, list[str]]:
    headings = {"what most runs need": [flag for flag in first if flag in flags]}
    headings.update({heading: [] for heading in SECTIONS.values()})
    for flag, options in flags.items():
        if flag not in first:
            name = options.get("dest", flag.removeprefix("--").replace("-", "_"))
            headings.setdefault(SECTIONS.get(name, "other flags"), []).append(flag)
    return headings


def axis(text: str) -> tuple[str, list[Any]]:
    """Reads the NAME=V1,V2 of --vary. Values that hold commas are separated by semicolons."""
    name, equals, values = text.partition("=")
    name = name.strip().lstrip("-").replace("-", "_")
    if not equals:
        raise BadInput(f"--vary takes NAME=V1,V2, not {text!r}")
    require_known([name], WITH_FLAGS)
    holds_commas = TYPES[name] not in TYPE_NAMES or name in ("ops", "curriculum")
    separator = ";" if holds_commas or ";" in values else ","
    return name, [_value(name, word.strip()) for word in values.split(separator)]


def _value(name: str, text: str) -> Any:
    value_type = TYPES[name]
    if FIELDS[name].default is None and text.lower() in ("none", "null"):
        return None
    if not text:
        raise BadInput(f"--vary {name} has an empty value")
    if value_type == Patterns:
        return text.replace(",", " ").split()
    if value_type not in TYPE_NAMES:  # `Settings` reads it
        return text
    try:
        return TRUTH[text.lower()] if value_type is bool else value_type(text)
    except (KeyError, ValueError):
        raise BadInput(f"--vary {name}: {text!r} is not {TYPE_NAMES[value_type]}") from None
