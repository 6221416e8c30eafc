import json
import sys

import numpy as np
import pytest

import minigpt
from experiments import lab
from experiments.lab import records
from experiments.lab.runs import planning
from experiments.lab.training import checkpoints, loop
from experiments.lab.training.monitor import Monitor
from experiments.lab.training.state import first_state
from listops.errors import Notice
from minigpt import storage
from tests.commands import python
from tests.experiments.tiny import QUIET, interrupted_at
from tests.gpu import check, parity
from tests.gpu.imitation import cupy


@pytest.mark.parametrize("case", parity.CHECKS)
def test_check(gpu, case):
    case()


def test_the_check_saves_after_each_part_and_goes_on_past_a_failure(tmp_path):
    def saved():
        return json.loads((tmp_path / "record.json").read_text())["parts"]

    parts = {"first": lambda: 1 / 0, "second": lambda: {"saw": list(saved())}}
    assert check.run(parts, {}, tmp_path / "record.json") == ["first"]
    assert "ZeroDivision" in saved()["first"]["outcome"] and saved()["second"]["saw"] == ["first"]


def test_stacked_runs_match_on_the_cpu_too():
    parity.stacked_runs_match_each_run_alone_on_the_cpu("cpu")


@pytest.mark.parametrize("compiled", [True, False])
def test_no_training_step_waits_for_the_device(imitation, tmp_path, compiled):
    given = parity.COMPILED | {"compiled": compiled}
    settings, display, waits = [planning.resolve(seed=n, **given) for n in (0, 1)], Monitor(), []
    display.step = lambda: waits.append(len(imitation.waits))
    loop.loop([first_state(s, tmp_path / s.name) for s in settings], display)
    fork = settings[0].fork_step  # where training pauses, and the state goes to the host
    assert waits == waits[:1] * fork + waits[-1:] * (10 - fork) and 2 < fork < 8
    assert len(imitation.waits) > waits[-1] > waits[0]  # that pause does, and so do the last scores


def test_without_compiled_a_run_launches_no_kernel_and_its_record_says_so(
    imitation, tmp_path, capsys
):
    imitation.launches.clear()
    given = parity.COMPILED | QUIET | {"device": "auto", "compiled": False}
    record = lab.train(out=tmp_path, **given).record
    assert [record[name] for name in ("device", "compiled", "products")] == [
        "gpu",
        False,
        "float32",
    ]
    assert "device: gpu" in capsys.readouterr().err and not imitation.launches


@pytest.mark.parametrize("compiled_first", [False, True])
def test_a_checkpoint_resumes_on_the_other_path_and_halves_are_never_forgotten(
    imitation, tmp_path, compiled_first
):
    given = parity.COMPILED | QUIET | {"checkpoint_every": 3}
    with interrupted_at(7):
        lab.train(out=tmp_path, **given | {"compiled": compiled_first})
    if not compiled_first:  # as the released kernels left it
        path = tmp_path / records.CHECKPOINT
        arrays, meta = storage.read_archive(path, records.CHECKPOINT_KIND, 2)
        del meta["halves"], meta["settings"]["compiled"]
        storage.write_archive(path, arrays, meta)
    assert checkpoints.find(tmp_path, planning.resolve(**parity.COMPILED)).step == 6
    run = lab.train(out=tmp_path, **given | {"compiled": not compiled_first})
    assert lab.table(run)[0]["products"] == "float16"
    with pytest.warns(Notice) as said:
        lab.train(out=tmp_path, **given | {"compiled": False})
    assert "float16" in str(said[-1].message)


def test_a_sweep_takes_the_step_and_a_fit_tells_of_mixed_precisions(imitation, tmp_path):
    sweep = "-m", "experiments.sweep", "--tasks", "max", "--quick", "--out", tmp_path
    first = python(*sweep, "--device", "gpu", "--seeds", 1)
    assert first.returncode == 0 and "note" not in first.stderr
    assert {(row["compiled"], row["products"]) for row in lab.table(tmp_path)} == {
        (True, "float16")
    }
    second = python(*sweep, "--device", "gpu", "--no-compiled")
    assert second.returncode == 0 and second.stderr.count("mixes runs whose products") == 1
    assert [row["products"] for row in lab.table(tmp_path)] == ["float16", "float32"] * 3


@pytest.mark.parametrize(
    "slip",
    [
        np.asarray,
        lambda x: x + np.ones(3),
        lambda x: np.concatenate([x, np.ones(3)]),
        lambda x: x.__setitem__(..., np.ones(3)),
        lambda x: x.sum(where=True),
        lambda x: np.vecdot(x, x),
    ],
)
def test_the_imitation_rejects_what_cupy_rejects(slip):
    with pytest.raises(TypeError):
        slip(cupy.asarray([1.0, 2.0, 3.0]))


def test_without_a_gpu_auto_takes_the_cpu_and_gpu_is_an_error(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert minigpt.GPT(parity.CONFIG, device="auto").device == "cpu"
    assert "device: cpu" in capsys.readouterr().err
    with pytest.raises(ValueError, match="CuPy is not installed"):
        minigpt.GPT(parity.CONFIG, device="gpu")
