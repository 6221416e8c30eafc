import pytest
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from experiments import lab
from experiments.lab.sweeps import executors
from tests.experiments.tiny import interrupted_at, train


@pytest.fixture
def no_workers(monkeypatch):
    """Workers have their own tests, and starting them would take most of the time."""

    def in_this_process(work, jobs, *_, **__):
        for job in jobs:
            try:
                result = work(job)
            except Exception as error:
                result = error
            yield job, result

    monkeypatch.setattr(executors, "in_parallel", in_this_process)
    monkeypatch.setattr(lab, "in_parallel", in_this_process)


@pytest.fixture
def empty_figures():
    """For figures that are rendered in another test: that is the slow part. It can be undone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda *_, **__: None)
        patch.setattr(ConstrainedLayoutEngine, "execute", lambda *_: None)
        yield patch


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A finished run and an unfinished one."""
    train((out := tmp_path_factory.mktemp("runs")) / "finished", ops="max,sum")
    with interrupted_at(25):
        train(out / "begun", ops="max,sum", checkpoint_every=10)
    return out
