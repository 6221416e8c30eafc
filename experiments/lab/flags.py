"""The flags that scripts share. One that is not given stays out of the parsed result."""

import argparse
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from experiments.lab import plots
from experiments.lab.settings import EXPECTED, FIELDS, FLAGGED, TYPES, Names, flag_of, require_known
from listops import console
from listops.errors import BadInput

__all__ = ["FORMAT", "OUT", "WORKERS", "axis", "of_settings", "parse", "positive", "switch"]
__all__ += ["WHERE", "where"]

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
Flags = Mapping[str, Any]  # a flag -> its options for argparse


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def numbers(text: str) -> list[int]:
    return sorted({positive(word) for word in text.split(",")})


OUT: Flags = {"--out": dict(required=True, type=Path, metavar="DIR")}
FORMAT: Flags = {"--format": dict(choices=plots.FORMATS, default="png", help="default png")}
WORKERS: Flags = {
    "--workers": dict(type=positive, metavar="N", help="default: all cores; at most 4 on a GPU"),
    "--scheduler": dict(metavar="ADDRESS", help="of a Dask cluster"),
}


def switch(about: str) -> dict[str, Any]:
    return dict(action="store_true", help=about)


def of_settings(names: Collection[str] = FLAGGED) -> Flags:
    """A flag for each setting. The defaults in its help are those of the protocol laptop."""
    found = {}
    for name in names:
        kind, default, traits = TYPES[name], FIELDS[name].default, FIELDS[name].metadata
        options: dict[str, Any] = dict(type=kind if kind in EXPECTED else str)
        if kind is bool:
            options = dict(action=argparse.BooleanOptionalAction)
            options = dict(action="store_true") if name.startswith("no_") else options
        elif kind == Names:
            options = dict(action="extend", nargs="+", metavar="PATTERN")
        elif "choices" in traits:
            options["choices"] = traits["choices"]
        else:
            options["metavar"] = {int: "N", float: "X"}.get(kind)
        shown = default is not None and kind is not bool and name != "ops"
        found[flag_of(name)] = options | {"help": traits["about"] + f" (default {default})" * shown}
    if "no_steps" in names:
        about = "undo a parent run's --no-steps"
        found["--with-steps"] = dict(dest="no_steps", action="store_false", help=about)
    return found


WHERE = of_settings(["device", "compiled"])


def where(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of the flags in WHERE, for runs whose other settings are fixed."""
    return {name: given.get(name, FIELDS[name].default) for name in ("device", "compiled")}


def parse(about: str | None, *groups: Flags) -> dict[str, Any]:
    """The command's arguments, by their names as keywords."""
    parser = console.Parser(description=about, argument_default=argparse.SUPPRESS)
    for flag, options in {k: v for group in groups for k, v in group.items()}.items():
        parser.add_argument(flag, **options)
    return vars(parser.parse_args())


def axis(text: str) -> tuple[str, list[Any]]:
    """Reads NAME=V1,V2. Values that hold commas are separated by semicolons."""
    name, equals, values = text.partition("=")
    name = name.strip().lstrip("-").replace("-", "_")
    if not equals:
        raise BadInput(f"--vary takes NAME=V1,V2, not {text!r}")
    require_known([name], FLAGGED)
    commas = TYPES[name] not in EXPECTED or name in ("ops", "curriculum") or ";" in values
    return name, [_value(name, each.strip()) for each in values.split(";" if commas else ",")]


def _value(name: str, text: str) -> Any:
    kind = TYPES[name]
    if FIELDS[name].default is None and text.lower() in ("none", "null"):
        return None
    if not text:
        raise BadInput(f"--vary {name} has an empty value")
    if kind not in EXPECTED:
        return text.replace(",", " ").split() if kind == Names else text
    try:
        return TRUTH[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise BadInput(f"--vary {name}: {text!r} is not {EXPECTED[kind]}") from None
