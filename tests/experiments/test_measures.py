"""A file of measures stands in for a model's weights."""

import json
import shutil

import numpy as np
import pytest

from experiments.lab import records
from experiments.lab.probes import measures, sublayers
from experiments.lab.probes.stored import StoredModel
from experiments.lab.sweeps import runs
from experiments.lab.training.digits import cosines
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import tiny


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for ops in "sum", "max":
        runs.run(tiny(ops=ops, layers=2, steps=6), folder / ops)
    return folder


@pytest.fixture
def measured(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "runs")
    assert "2 of 2 runs" in output_of("measure", "--results", folder, run=script)
    return folder


def run_in(folder):
    return records.read_record(folder) | {"folder": folder}


def test_the_file_gives_what_the_probes_find_in_the_weights(measured):
    stored = StoredModel.of(measured / "sum")
    (measured / "sum" / records.MODEL).unlink()
    assert (measured / "sum" / records.MEASURES).stat().st_size < 5_000
    found = measures.of(run_in(measured / "sum"))
    matrix = cosines(stored.model.parameters["token_embedding"])
    np.testing.assert_allclose(found.token_cosines, matrix, atol=5e-4)
    seen = list(sublayers.activations(stored.model, stored.probe_set("sum", 20)))
    for layer in range(2):
        for name, (values, _) in sublayers.log_ratios(
            [sublayers.norms(each, layer) for each in seen]
        ).items():
            ratios = found.log_ratios[layer][name]
            assert (ratios.mean, ratios.tokens) == (pytest.approx(values.mean()), len(values))


def test_summaries_pool_and_compare_as_their_tokens_would():
    random = np.random.default_rng(0)
    a, b, c = (random.normal(mean, 0.5, n) for mean, n in [(-1, 900), (0.4, 300), (-0.2, 1200)])
    pooled = measures.pooled([measures.summarised(a), measures.summarised(b)])
    whole = measures.summarised(np.concatenate([a, b]))
    assert pooled[:2] == pytest.approx(whole[:2]) and pooled[2:] == whole[2:]
    samples = (sublayers.Sample(x, np.arange(1200) // 100) for x in (np.concatenate([a, b]), c))
    exact = sublayers.compare(*samples, resamples=9)
    found = measures.compare(pooled, measures.summarised(c))
    assert found["cohens_d"] == pytest.approx(exact["cohens_d"])
    assert found == pytest.approx({name: exact[name] for name in found}, abs=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 99}, "newer"), ({"identity": "0"}, "another run"), ({"layers": [{}]}, "damaged")],
)
def test_a_file_that_does_not_fit_is_named_and_left_out(measured, change, cause):
    path = measured / "sum" / records.MEASURES
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    (measured / "sum" / records.MODEL).unlink(missing_ok=True)
    with pytest.warns(UserWarning, match=f"{records.MEASURES}.*{cause}"):
        assert not measures.available(run_in(measured / "sum"))


def test_a_damaged_model_is_named_and_the_others_are_measured(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "runs")
    (folder / "max" / records.MODEL).write_bytes(b"not a model")
    done = script("measure", "--results", folder)
    assert done.returncode == 1 and str(folder / "max") in done.stderr
    assert [path.parent.name for path in folder.rglob(records.MEASURES)] == ["sum"]
    for path in folder.rglob(records.MODEL):
        path.unlink()
    assert_refused(script("measure", "--results", folder), "no model.npz")
