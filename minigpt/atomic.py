"""Atomic writes: a reader sees the old file or the whole new one."""

import errno
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, exclusive: bool = False) -> Iterator[BinaryIO]:
    """Yields a file that takes the place of `path` once it is whole.

    If `exclusive`, a file that is there stays, and this raises FileExistsError.
    """
    path = Path(path)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if exclusive:
            _create_exclusively(temporary, path)
        else:
            _patiently(lambda: temporary.replace(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def remove(path: Path) -> None:
    _patiently(lambda: path.unlink(missing_ok=True))


def _patiently(action: Callable[[], object]) -> object:
    """Windows refuses to replace or remove a file while a reader has it open."""
    for wait in 0.01, 0.03, 0.1, 0.3, 1, 1:
        try:
            return action()
        except PermissionError:
            time.sleep(wait)
    return action()


def _create_exclusively(temporary: Path, path: Path) -> None:
    try:
        path.hardlink_to(temporary)  # unlike a rename, it fails if the name is taken
    except OSError as error:
        if isinstance(error, FileExistsError) or path.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
        temporary.replace(path)  # on a disk without links
