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
FLAGS = ["-O2", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-fPIC"]


def library() -> ctypes.CDLL:
    """The loaded step.c. Raises OSError if the build fails, or ValueError if CC is malformed."""
    return _library(os.environ.get("CC") or "cc")


@cache
def _library(compiler: str) -> ctypes.CDLL:
    # The compiler's own macros name its version, and every instruction set that it may use here.
    macros = _run(compiler, "-dM", "-E", "-xc", os.devnull)
    texts = [macros, repr([compiler, FLAGS]).encode(), *(path.read_bytes() for path in SOURCES)]
    name = f"step-{hashlib.sha256(b''.join(texts)).hexdigest()[:16]}.so"
    with suppress(*NO_CACHE):
        return ctypes.CDLL(str(_cache() / name))
    with tempfile.TemporaryDirectory() as temporary:
        built = Path(temporary, name)
        _run(compiler, "-shared", str(SOURCES[0]), "-o", str(built), "-lm")
        with suppress(*NO_CACHE):
            _cache().mkdir(0o700, parents=True, exist_ok=True)
            with replacing(_cache() / name) as file:  # whole, however many start at once
                file.write(built.read_bytes())
            return ctypes.CDLL(str(_cache() / name))
        return ctypes.CDLL(str(built))


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "minigpt-listops"


def _run(compiler: str, *arguments: str) -> bytes:
    done = subprocess.run([*shlex.split(compiler), *FLAGS, *arguments], capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise OSError(next((line for line in lines if "error" in line), f"{compiler} failed"))
    return done.stdout
