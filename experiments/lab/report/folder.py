"""A report's folder. A new report takes the place of the last one, and leaves other files alone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.lab import records
from listops.errors import BadInput
from minigpt import atomic

INDEX, CLAIMS = "index.html", "claims.json"
LINKED_FILE = re.compile(r'<(?:img src|a href)="([\w-]+\.\w+)"')


@contextmanager
def replacing_report(out: Path) -> Iterator[Path]:
    """Yields a folder to draw in. Only once that is done do its files go into `out`."""
    earlier = _files_of_report(out)
    with TemporaryDirectory() as temporary:
        yield Path(temporary)
        drawn = sorted(Path(temporary).iterdir(), key=lambda path: path.name == INDEX)
        for name in earlier - {path.name for path in drawn}:
            atomic.remove(out / name)
        for path in drawn:
            records.write(out / path.name, path.read_bytes())


def _files_of_report(out: Path) -> set[str]:
    """The figures that the report in this folder links to."""
    if not (out / INDEX).exists():
        return set()
    if not (out / CLAIMS).exists():
        raise BadInput(f"{out / INDEX} is not a report's page; choose another folder")
    return set(LINKED_FILE.findall((out / INDEX).read_text("utf-8", errors="replace")))
