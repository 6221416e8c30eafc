"""One run on several cores."""

import platform
import threading
import warnings

import numpy as np
import pytest

from experiments import lab
from experiments.lab.sweeps import process, runs, workers
from experiments.lab.training import cores
from minigpt.kernels import step
from minigpt.stack import Stack
from tests.commands import assert_refused, output_of, script
from tests.experiments.test_sweep import wait_until
from tests.experiments.tiny import TINY, tiny

LARGE = {"ops": "max", "width": 32, "batch": 256, "steps": 3}  # several micro-batches in a step


@pytest.fixture
def takers(monkeypatch):
    """The threads that have taken a micro-batch of more than a few rows."""
    found = set()

    def noting(usual, tokens_at):
        def noted(*arguments):
            if arguments[tokens_at].shape[-2] > 4:
                found.add(threading.current_thread())
            return usual(*arguments)

        return noted

    monkeypatch.setattr(Stack, "_micro_batch", noting(Stack._micro_batch, 1))
    monkeypatch.setattr(step, "_step", noting(step._step, 2))
    return found


@pytest.mark.parametrize("activation", ["relu", "gelu"], ids=["compiled", "numpy"])
@pytest.mark.parametrize("batching", ["rows", "windows"])
def test_any_count_of_threads_gives_the_same_run_bit_for_bit(
    tmp_path, takers, batching, activation
):
    given = TINY | LARGE | {"batching": batching, "activation": activation, "progress": False}
    one = lab.train(**given, threads=1, out=tmp_path / "1")
    assert takers == {threading.current_thread()}
    for count in 2, 5:
        takers.clear()
        other = lab.train(**given, threads=count, out=tmp_path / str(count))
        assert len(takers - {threading.current_thread()}) > 1
        assert other.model.stack.buffer.tobytes() == one.model.stack.buffer.tobytes()
        assert other.record["identity"] == one.record["identity"]
        assert other.record["history"] == one.record["history"]


@pytest.mark.parametrize(
    "changes, share, spreads",
    [(LARGE, 4, True), (LARGE, 1, False), ({}, 4, False), ({**LARGE, "threads": 1}, 4, False)],
)
def test_unasked_a_run_takes_the_free_cores_only_if_its_batches_are_large(
    takers, changes, share, spreads
):
    list(runs.finish([runs.first_state(tiny(**changes))], None, share=lambda: share))
    assert bool(takers - {threading.current_thread()}) == spreads


def test_threads_keep_their_callers_silence_about_overflow():
    with warnings.catch_warnings(), np.errstate(all="ignore"), cores.pool(2) as pool:
        warnings.simplefilter("error")
        assert list(pool.map(np.exp, [1e9])) == [np.inf]


def share_now_and_later(wanted):
    process.tell(process.share())
    wait_until(lambda: process.share() == wanted)


def test_the_last_job_of_a_sweep_gets_the_cores_of_those_that_ended(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 8)
    heard = []
    found = dict(workers.on_this_machine(share_now_and_later, [3, 1], 3, heard.append))
    assert found == {0: None, 1: None} and min(heard) == 1  # three workers have three cores
    assert workers.count_for(None, "cpu", threads=3) == 2


FAULTS = """
import resource, numpy as np
from experiments.lab.training import cores

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        np.ones(2**17)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print(faults())
cores.keep_freed_memory()
print(faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_a_worker_reuses_freed_memory_although_dask_says_not_to(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")  # as its nanny does
    before, after = map(int, output_of("-c", FAULTS).split())
    assert after < before / 10


def test_no_threads_at_all_are_refused(tmp_path):
    done = script("train", "--ops", "max", "--threads", "0", "--out", tmp_path)
    assert_refused(done, "--threads must be at least 1")
