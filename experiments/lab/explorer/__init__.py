"""Runs as one page to explore: page.html, with its styles, scripts and data put into it."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from experiments.lab import records
from experiments.lab.explorer import content
from experiments.lab.run import PathLike, Run
from listops.errors import BadInput, notice

HERE = Path(__file__).parent
MOST_BYTES = 2_900_000  # of data, so that the page stays under 3 MB


def write_explorer(runs: Sequence[Run], out: PathLike) -> None:
    """The page opens on the first run. If the kept models do not all fit, it gets every nth."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"the page's name must end in .html, unlike {out}")
    entries, names = [content.of_run(run) for run in runs], list[str]()
    for run, entry in zip(runs, entries, strict=True):
        # Not its path, since the page is handed to others.
        names.append(name := run.folder.resolve().name.removesuffix(f"-{run.settings.identity}"))
        entry["name"] = name if names.count(name) == 1 else f"{name} ({names.count(name)})"
    if (spare := MOST_BYTES - len(_script(entries))) < 0:
        raise BadInput("too large for a page of 3 MB: give fewer runs, or a smaller model")

    kept = [[x for step, x in run.kept_models().items() if step != run.stored.step] for run in runs]
    sizes, n = [len(_script(entry["stages"])) for entry in entries], 1
    while sum(size * (len(paths) // n) for size, paths in zip(sizes, kept, strict=True)) > spare:
        n += 1
    if n > 1:
        notice(f"to stay under 3 MB, the page has one in {n} of the kept models")
    for entry, paths in zip(entries, kept, strict=True):
        content.add_stages(entry, map(Run, paths[n - 1 :: n]))

    def inlined(link: re.Match[str]) -> str:
        text = _script(entries) if link[1] == "runs.js" else (HERE / link[1]).read_text("utf-8")
        return f"<style>\n{text}</style>" if link[2] == "css" else f"<script>\n{text}</script>"

    page = (HERE / "page.html").read_text("utf-8")
    records.write(Path(out), re.sub(r'<.*"(\w+\.(css|js))".*>', inlined, page))


def _script(entries: Any) -> str:
    """With no < in it, no name or example can end the script."""
    text = json.dumps(entries, separators=(",", ":")).replace("<", r"\u003c")
    return f"const RUNS = {text};\n"
