import sys

import pytest

from minigpt import attention, backend, kernels
from minigpt.kernels import fast, launch
from tests.gpu import double


@pytest.fixture
def on_double(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", double.module())
    caches = backend._filled, attention._mask, launch.kernel, fast._verdict
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.fixture
def without_kernels(monkeypatch):
    """Whole runs would compile for a minute. The formulas stand in, as they do for a tap."""
    for name in kernels.__all__:
        monkeypatch.setattr(kernels, name, lambda *arguments: NotImplemented)
