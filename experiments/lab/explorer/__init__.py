"""Runs as one page to explore: page.html, with its styles, scripts and data put into it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.explorer import content
from experiments.lab.records import Record
from experiments.lab.runs.folder import PathLike
from experiments.lab.runs.run import Run
from listops.errors import BadInput, notice

HERE = Path(__file__).parent
MOST_BYTES = 2_900_000  # of data, so that the page stays under 3 MB


def write_explorer(
    runs: Sequence[Run], out: PathLike, views: Mapping[str, str] | None = None
) -> None:
    """The page opens on the first run. If the kept models do not all fit, it gets every nth.
    Each of `views` gets a button: they map a title to an address, such as "#step=1600"."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"the page's name must end in .html, unlike {out}")
    entries = [content.of_run(run) for run in runs]
    for entry, name in zip(entries, _names(runs), strict=True):
        entry["name"] = name
    _add_kept_models(runs, entries)
    data = f"const RUNS = {_json(entries)};\nconst VIEWS = {_json(views or {})};\n"

    def inlined(link: re.Match[str]) -> str:
        file, suffix = link.groups()
        text = data if file == "runs.js" else (HERE / file).read_text("utf-8")
        return f"<style>\n{text}</style>" if suffix == "css" else f"<script>\n{text}</script>"

    page = (HERE / "page.html").read_text("utf-8")
    records.write(Path(out), re.sub(r'<.*"(\w+\.(css|js))".*>', inlined, page))


def _names(runs: Sequence[Run]) -> Iterator[str]:
    """Each run goes by its folder's name, and not by its path, since the page is handed on."""
    counts = Counter[str]()
    for run in runs:
        name = run.folder.resolve().name.removesuffix(f"-{run.settings.identity}")
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name} ({counts[name]})"


def _add_kept_models(runs: Sequence[Run], entries: Sequence[Record]) -> None:
    spare_bytes = MOST_BYTES - len(_json(entries))
    if spare_bytes < 0:
        raise BadInput("too large for a page of 3 MB: give fewer runs, or a smaller model")
    kept = []
    for run in runs:
        kept.append([path for step, path in run.kept_models().items() if step != run.saved.step])
    stage_bytes = [len(_json(entry["stages"])) for entry in entries]

    def bytes_needed(n: int) -> int:
        return sum(size * (len(paths) // n) for size, paths in zip(stage_bytes, kept, strict=True))

    n = 1
    while bytes_needed(n) > spare_bytes:
        n += 1
    if n > 1:
        notice(f"to stay under 3 MB, the page has one in {n} of the kept models")
    for entry, paths in zip(entries, kept, strict=True):
        content.add_stages(entry, map(Run, paths[n - 1 :: n]))


def _json(value: Any) -> str:
    """With no < in it, no name or example can end the script."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")
