"""The benchmark's contenders compute the same thing. How fast they do is not tested."""

import pytest

from tests.benchmark import race
from tests.benchmark.contenders import BUILDERS, Shape


def losses(name, shape):
    step, wait = BUILDERS[name](shape, "cpu")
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
