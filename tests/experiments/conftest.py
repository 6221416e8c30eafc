import pytest
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from experiments import lab
from experiments.lab.sweeps import executors
from tests import browser
from tests.commands import output_of, script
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


@pytest.fixture(scope="module")
def tab():
    if not browser.CHROMIUM:
        pytest.skip("the explorer's page is not tested: there is no chromium on the PATH")
    with browser.tab() as tab:
        tab.faults = []
        tab.on("pageerror", lambda error: tab.faults.append(error.stack))
        tab.on("console", lambda message: tab.faults.append(message.text))
        tab.on("dialog", lambda dialog: tab.faults.append(dialog.dismiss()))
        tab.on("request", lambda x: x.is_navigation_request() or tab.faults.append(x.url))
        yield tab


@pytest.fixture
def visit(tab):
    """Opens a page afresh. No script may fail there, and nothing may be fetched."""

    def visit(path, state="", width=1280):
        tab.set_viewport_size({"width": width, "height": 720})
        tab.goto("about:blank")
        tab.goto(f"{path.as_uri()}#{state}")
        return tab

    tab.faults.clear()
    yield visit
    assert not tab.faults


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    output_of("explore", "--out", out := tmp_path_factory.mktemp("x") / "new/a.html", run=script)
    return out
