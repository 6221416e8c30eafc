import os
import shutil
import sys
from pathlib import Path

import pytest

from minigpt import backend
from minigpt.kernels import cuda_step, fast
from tests.gpu.imitation import cupy


@pytest.fixture
def imitation(monkeypatch):
    """CuPy's imitation, in this process and in those that it starts."""
    if not shutil.which("g++"):
        pytest.skip("there is no g++")
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.syspath_prepend(folder := str(Path(cupy.__file__).parent))
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    caches = cuda_step.program_for, fast._verdict, fast._adam_verdict
    for cache in caches:
        cache.cache_clear()
    yield cupy
    for cache in caches:
        cache.cache_clear()


@pytest.fixture(params=["imitation", "card"])
def gpu(request):
    if request.param == "imitation":
        request.getfixturevalue("imitation")
    elif obstacle := backend._no_gpu():
        pytest.skip(obstacle)
