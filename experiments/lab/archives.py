"""The project's own runs, which are stored in collections.

A collection is one file, results/NAME.tar.xz, with a folder of records and measures for each run.
It is read as if it had been unpacked into results/NAME/, where the models that were kept do lie.
"""

import io
import lzma
import tarfile
from functools import cache
from pathlib import Path

from listops.errors import BadInput

RESULTS = Path(__file__).resolve().parents[1] / "results"
SUFFIX = ".tar.xz"
MAIN_COLLECTION = "study"
COMMITTED = RESULTS / MAIN_COLLECTION

Files = dict[str, dict[str, bytes]]  # of a collection: by their run's folder, and then by name


def exists(path: Path) -> bool:
    """Whether a file is on the disk or in a collection."""
    return path.exists() or _packed(path) is not None


def read_bytes(path: Path) -> bytes:
    """A file on the disk comes before one in a collection."""
    packed = None if path.exists() else _packed(path)
    return path.read_bytes() if packed is None else packed


def packed_folders(folder: Path) -> list[Path]:
    """The folders of the collections' runs that lie under this folder, or are this folder."""
    place = _place(folder)
    if place is None:
        return []
    if not place:
        names = [path.name.removesuffix(SUFFIX) for path in sorted(RESULTS.glob(f"*{SUFFIX}"))]
        return [run for name in names for run in packed_folders(folder / name)]
    runs = _runs_of(place[0])
    if len(place) == 1:
        return [folder / name for name in runs]
    return [folder] if len(place) == 2 and place[1] in runs else []


def _packed(path: Path) -> bytes | None:
    match _place(path):
        case (collection, run, file):
            return _runs_of(collection).get(run, {}).get(file)
    return None


def _place(path: Path) -> tuple[str, ...] | None:
    """The parts of a path below RESULTS, or None if it lies elsewhere."""
    parts, depth = path.resolve().parts, len(RESULTS.parts)
    return parts[depth:] if parts[:depth] == RESULTS.parts else None


def _runs_of(collection: str) -> Files:
    path = RESULTS / f"{collection}{SUFFIX}"
    return _unpacked_once(path) if path.exists() else {}


def unpacked(path: Path) -> Files:
    runs: Files = {}
    try:
        whole = lzma.decompress(path.read_bytes())  # tarfile would stop short of the checksum
        with tarfile.open(fileobj=io.BytesIO(whole), mode="r:") as archive:
            for member in archive:
                content = archive.extractfile(member)
                if content is not None:
                    _, run, name = member.name.split("/")
                    runs.setdefault(run, {})[name] = content.read()
    except (tarfile.TarError, lzma.LZMAError, ValueError) as error:
        raise BadInput(f"{path} is damaged ({error})") from None
    return runs


_unpacked_once = cache(unpacked)
