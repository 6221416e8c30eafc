"""No work without a bound, and none lost."""

import shutil
import sys
import tracemalloc

import pytest

import minigpt
from experiments.lab import records
from experiments.lab.sweeps import runs
from experiments.lab.training import memory, progress, score
from experiments.lab.training.state import first_state
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import TINY_FLAGS, tiny


@pytest.mark.parametrize(
    "own",
    [
        {"width": 128, "layers": 3},
        {"batch": 3_000},
        {"data": "(+" + "1" * 900 + ")", "context": 100_000, "heads": 2},
        {"depth": 4, "operands": 5, "context": 1_024, "validation_equations": 100},
        {"batching": "windows", "context": 2_048, "batch": 2},
        {
            "batching": "windows",
            "context": 128,
            "batch": 64,
            "width": 32,
            "layers": 2,
            "tied": True,
        },
    ],
    ids=lambda own: "-".join(own),
)
def test_the_estimate_is_within_a_factor_of_two_of_the_peak(tmp_path, own):
    if "data" in own:
        rows = (own["data"].replace("1", digit) for digit in "0123")
        (path := tmp_path / "rows.txt").write_text("\n".join(rows))
        own = own | {"data": str(path)}
    settings = tiny(ops="max", steps=1, test_equations=4, **own)
    tracemalloc.start()
    try:
        list(runs.finish([first_state(settings)], None))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.5 < memory.peak_bytes(settings, memory.lengths_of(settings)) / peak < 2


GROWTH = r"""
import re, numpy as np
from experiments.lab.training import memory, settings, state

def peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])

run = settings.under("paper", width=64, layers=6, context=256, batch=16)
stack = state.stacked([state.first_state(run)])
before = peak()
assert stack.compiles(16)
stack.loss_and_gradient(*np.ones((2, 1, 16, 256), int))
print(memory.training_bytes(run) / (peak() - before))
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_the_estimate_covers_what_the_compiled_step_takes():
    """Python does not see that memory. The estimate is for the widest vectors."""
    assert 0.5 < float(output_of("-c", GROWTH)) < 6


@pytest.mark.parametrize("flags", ["--data {}", "--batching windows"])
def test_a_row_whose_attention_outgrows_memory_is_refused(tmp_path, flags):
    (path := tmp_path / "rows.txt").write_text("(+" + "7" * 900_000 + ")")
    command = "train", "--ops", "max", *TINY_FLAGS, "--context", 950_000, "--heads", 8
    done = script(*command, *flags.format(path).split(), "--out", tmp_path / "run")
    assert_refused(done, "GiB", "rows of up to")
    assert not (tmp_path / "run").exists()


def test_a_set_that_outgrows_memory_is_refused(tmp_path):
    runs.run(tiny(steps=1), tmp_path)
    for command in ("ask", "--ops", "sum"), ("inside", "--out", tmp_path):
        assert_refused(script(*command, "--run", tmp_path, "--count", 10**11), "GiB")


def test_work_that_lasts_shows_its_progress_up_to_the_end(tmp_path, monkeypatch):
    bars, usual = [], progress.bar
    monkeypatch.setattr(progress, "bar", lambda *given: bars.append(usual(*given)) or bars[-1])
    runs.run(tiny(steps=1, test_equations=7), tmp_path)
    assert {each.desc.split()[0] for each in bars} == {"drawing", "solving", "scoring,", "losses"}
    assert all(each.n == each.total for each in bars)


def test_the_last_weights_are_saved_before_they_are_scored(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(score, "attempts_in_stack", interrupt)
        runs.run(tiny(), tmp_path)
    saved = minigpt.load(tmp_path / records.MODEL).stack.buffer
    runs.run(tiny(), tmp_path)
    assert (saved == minigpt.load(tmp_path / records.MODEL).stack.buffer).all()
