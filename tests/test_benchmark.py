"""The benchmark's contenders compute the same thing. How fast they do is not tested."""

import os

import pytest

from tests.benchmark import gpu_contenders, race, whole_runs
from tests.benchmark.contenders import BUILDERS, Shape
from tests.gpu.conftest import imitation  # noqa: F401


def losses(name, shape):
    step, wait = BUILDERS[name](shape)
    return [wait(step()) for _ in range(race.CHECKED_STEPS)]


@pytest.mark.parametrize("name, module", [("PyTorch", "torch"), ("JAX", "jax")])
def test_a_peer_trains_as_we_do(name, module):
    pytest.importorskip(module, reason=f"needs {module}: install the extra peers")
    shape = Shape(8, 2, 4, 6, runs=2)
    assert losses(name, shape) == pytest.approx(losses("minigpt", shape), abs=1e-5)


def test_a_contender_with_other_losses_is_refused():
    with pytest.raises(ValueError, match="JAX computes"):
        race.require_same_losses({"minigpt": [3.0, 2.9], "JAX": [3.0, float("nan")]})


def test_a_peer_that_crashes_is_left_out_and_the_others_are_timed(tmp_path, monkeypatch):
    (tmp_path / "jax.py").write_text("import os; os._exit(1)")
    monkeypatch.syspath_prepend(tmp_path)
    found = race.race(Shape(4, 1, 2, 3), ["minigpt", "JAX"], "cpu", 2, 0.01)
    assert (list(found["contenders"]), list(found["absent"])) == (["minigpt"], ["JAX"])


@pytest.mark.parametrize("name", gpu_contenders.PEERS)
@pytest.mark.parametrize("runs", [1, 2])
def test_a_peer_for_the_gpu_trains_as_we_do_on_a_cpu(name, runs):
    pytest.importorskip("jax" if "JAX" in name else "torch", reason="install the extra peers")
    builders, shape = gpu_contenders.BUILDERS, Shape(8, 2, 4, 8, runs)
    both = (builders[each](shape, "cpu") for each in (name, "minigpt, formulas alone"))
    theirs, ours = (wait(steps()) for steps, wait in both)
    assert theirs == pytest.approx(ours, abs=5e-3 if "bfloat16" in name else 1e-5)


def test_the_race_on_a_gpu_holds_the_step_to_the_formulas(imitation):  # noqa: F811
    names = ["minigpt", "minigpt, formulas alone"]
    assert list(race.race(Shape(4, 1, 2, 3), names, "gpu", 2, 0.01)["contenders"]) == names


def test_a_sweep_on_a_gpu_is_timed_with_the_drivers_samples(imitation, tmp_path, monkeypatch):  # noqa: F811
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 50; echo 100; exec sleep 600")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert whole_runs.gpu_sweep("--tasks max --quick --widths 4 --seeds 1")["share_busy"] == 0.75
