"""step.c as a library: built on first use, and kept for this user and this kind of processor."""

import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from minigpt.atomic import replacing

FILES = "step.c", "adam.h", "layers.h", "products.h", "vectors.h"
SOURCES = [Path(__file__).with_name(name) for name in FILES]
NO_CACHE = OSError, RuntimeError  # without a home that it can write to, each process builds its own
FLAGS = ["-O2", "-ffp-contract=fast", "-fno-math-errno", "-fPIC"]
NATIVE = "-march=native"  # for the widest vectors that this processor has


def library() -> ctypes.CDLL:
    """The loaded step.c. Raises OSError if the build fails, or ValueError if CC is malformed."""
    return _library(os.environ.get("CC") or "cc")


@cache
def _library(compiler: str) -> ctypes.CDLL:
    command = [*shlex.split(compiler), *FLAGS]
    try:
        macros = _macros([*command, NATIVE])
        command.append(NATIVE)
    except OSError:  # clang 14 lacks that flag on ARM, where the vectors are the same without it
        macros = _macros(command)
    key = _digest(b"".join([macros, repr(command).encode(), *map(Path.read_bytes, SOURCES)]))
    with suppress(*NO_CACHE):
        for path in _cache().glob(f"step-{key}-*.so"):
            if path.name == _name(key, path.read_bytes()):
                return ctypes.CDLL(str(path))

    with tempfile.TemporaryDirectory() as temporary:
        built = Path(temporary, "step.so")
        _run([*command, "-shared", str(SOURCES[0]), "-o", str(built), "-lm"])
        with suppress(*NO_CACHE):
            kept = _cache() / _name(key, built.read_bytes())
            kept.parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(kept) as file:  # whole, however many start at once
                file.write(built.read_bytes())
            return ctypes.CDLL(str(kept))
        return ctypes.CDLL(str(built))


def _macros(command: list[str]) -> bytes:
    """A compiler's own macros name its version, and every instruction set that it may use here."""
    return _run([*command, "-dM", "-E", "-xc", os.devnull])


def _name(key: str, content: bytes) -> str:
    """A library's name vouches for its content, since loading a damaged one kills the process."""
    return f"step-{key}-{_digest(content)}.so"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "minigpt-listops"


def _run(command: list[str]) -> bytes:
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise OSError(next((line for line in lines if "error" in line), f"{command[0]} failed"))
    return done.stdout
