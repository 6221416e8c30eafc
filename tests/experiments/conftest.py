import pytest
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from experiments.lab.sweeps import workers


@pytest.fixture
def no_workers(monkeypatch):
    """Workers have their own tests, and starting them would take most of the time."""

    def in_this_process(work, jobs, count, hear=None):
        yield from enumerate(map(work, jobs))

    monkeypatch.setattr(workers, "on_this_machine", in_this_process)


@pytest.fixture
def empty_figures():
    """For figures that are rendered in another test: that is the slow part. It can be undone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda *_, **__: None)
        patch.setattr(ConstrainedLayoutEngine, "execute", lambda *_: None)
        yield patch
