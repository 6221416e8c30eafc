"""The commands that read stored models, and the measures that stand in for their weights."""

import json
import re
import shutil

import numpy as np
import pytest
import scipy

import listops
import minigpt
from experiments import lab
from experiments.lab import probes
from experiments.lab.probes import measures, trace
from listops.tokens import TOKENS
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import interrupted_at, train

pytestmark = pytest.mark.usefixtures("empty_figures")
# Each probe's flags, and a key of its entries.
PROBES = {
    "embeddings": ("", "band_p"),
    "sublayers": ("--count 4 --against {}", "cohens_d"),
    "attention": ("--count 4", "share"),
    "inside": ("--count 4", "patched"),
    "mechanism": ("--count 4", "frequencies"),
}
VARIANTS = {
    "a variant's model file": dict(activation="gelu", tied=True, recurrent=True, layers=2),
    "modulus 13": dict(modulus=13),
    "modulus 2": dict(modulus=2, repeats=True, test_equations=8, validation_equations=8),
    "no steps": dict(no_steps=True),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("runs") / "sum", ops="sum", heads=2, keep_every=10)


def entries(name, out, *flags):
    output_of(name, "--out", out, *flags, run=script)
    return json.loads((out / f"{name}.json").read_bytes())


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_probe_reads_every_kind_of_model(tmp_path, variant):
    path = train(tmp_path / "run", ops="all3", **VARIANTS[variant]).folder
    path = shutil.copy(path / "model.npz", tmp_path) if "file" in variant else path
    for name, (flags, key) in PROBES.items():
        found = entries(name, tmp_path, "--run", path, *flags.format(path).split())
        assert all(key in entry and entry["format"] == 1 for entry in found)
        assert found or (name, variant) == ("attention", "no steps")
        assert any(tmp_path.glob(f"{name}*.png"))
    assert "They agree" in output_of("walkthrough", "--run", path, run=script)


def test_the_mechanism_follows_a_run_through_its_training(run, tmp_path, empty_figures):
    empty_figures.undo()
    (found,) = entries("mechanism", tmp_path, "--run", run.folder, "--head", 1, "--format", "svg")
    assert [point["step"] for point in found["forming"]] == [10, 20, 30]
    for name in "accuracy", "kept", "dropped", "amplitudes":
        assert found["forming"][-1][name] == found[name]
    assert sum(each["count"] for each in found["layouts"].values()) == run.record["count"]
    assert {x.stem for x in tmp_path.glob("*.svg")} == {"mechanism_0", "heads_0", "forming_0"}


@pytest.mark.parametrize(
    "command, cause",
    [
        ("embeddings --run {} nowhere", "nowhere"),
        ("embeddings", "--run"),
        ("attention --run {} --layer 1", "--layer"),
        ("attention --run {} --token 99", "--token"),
        ("mechanism --run {} --head 2", "from 0 to 1"),
        ("inside --run {} --ops prod", "no token for prod"),
        ("inside --run {} --expression 5", "digit alone"),
        ("inside --run {} --count 100000000000", "GiB"),
        ("sublayers --run {}", "--against"),
        ("sublayers --recorded --layer 0", "--layer"),
    ],
)
def test_a_probe_refuses_with_one_line_and_writes_nothing(run, tmp_path, command, cause):
    assert_refused(script(*command.format(run.folder).split(), "--out", tmp_path), cause)
    assert not any(tmp_path.iterdir())


def test_a_probe_names_a_damaged_run_and_goes_on(run, tmp_path):
    (shutil.copytree(run, tmp_path / "cut") / "model.npz").write_bytes(b"not a model")
    done = script("embeddings", "--run", tmp_path / "cut", run.folder, "--out", tmp_path)
    assert done.returncode == 1 and "cut" in done.stderr and run.name in done.stdout


def test_a_probe_says_at_which_step_an_unfinished_run_stands(tmp_path):
    with interrupted_at(15):
        train(tmp_path, checkpoint_every=10)
    done = script("embeddings", "--run", tmp_path, "--out", tmp_path)
    assert done.returncode == 0 and "step 10" in done.stderr


def test_the_walkthrough_shows_a_models_own_numbers_and_checks_them(run, monkeypatch):
    assert "Every gradient is within" in output_of("walkthrough", "(%12)", run=script)
    said = output_of("walkthrough", "--run", run.folder, "sum(3, 7)", run=script)
    logits = run.model.logits([listops.encode("s(%37)>")])[0, -1]
    assert re.search(rf"^{re.escape(TOKENS[logits.argmax()])} +{logits.max():.3f} ", said, re.M)
    monkeypatch.setattr(trace, "slope", lambda *_: 7.0)
    assert script("walkthrough", "--run", run.folder).returncode == 1


def test_the_walkthrough_checks_the_model_that_was_asked_for(tmp_path, monkeypatch):
    minigpt.save(minigpt.GPT(minigpt.Config(20, 64, 8, 1, activation="gelu")), tmp_path / "m.npz")
    monkeypatch.setattr("minigpt.variants.gelu_backward", lambda dy, _: dy)
    assert script("walkthrough", "--tied").returncode == 0
    for flags in ["--activation", "gelu"], ["--run", tmp_path / "m.npz"]:
        assert (done := script("walkthrough", *flags)).returncode == 1
        assert "ffn.up.bias is wrong" in done.stdout


@pytest.fixture(scope="module")
def measured(run, tmp_path_factory):
    """The run with its measures in place of all its weights."""
    folder = shutil.copytree(run, tmp_path_factory.mktemp("measured") / "sum")
    output_of("measure", "--results", folder, "--mechanisms", run=script)
    for path in folder.rglob("*.npz"):
        path.unlink()
    return folder


def test_measures_give_what_the_probes_find_in_the_weights(run, measured, tmp_path):
    found = measures.read(light := lab.load(measured))
    distances = scipy.spatial.distance.pdist(run.model.parameters["token_embedding"], "cosine")
    np.testing.assert_allclose(found["token_cosines"], 1 - distances, atol=6e-4)
    ratios = probes.log_ratios(run.model, probes.test_set(run, "sum", 20))[0]
    for name, values in zip(probes.SUBLAYERS, ratios, strict=True):
        assert (stored := found["layers"][0][name])["mean"] == pytest.approx(values.mean())
        edges, heights = measures.densities([stored])
        np.testing.assert_allclose(heights, np.histogram(values, edges, density=True)[0])
    fresh, kept = (measures.read(each, measures.MECHANISM) for each in (run, light))
    assert fresh.items() < kept.items()
    first, second = entries("embeddings", tmp_path, "--run", run.folder, measured)
    assert first["order"] == second["order"] == run.record["history"][-1]["digits"]["order"]
    assert_refused(script("measure", "--results", measured), "no model.npz")


@pytest.mark.parametrize("name", [measures.GENERAL, measures.MECHANISM])
@pytest.mark.parametrize(
    "change, cause",
    [
        ({"format": 99}, "newer"),
        ({"identity": "0"}, "another run"),
        ({"layers": [{}], "forming": [{}]}, "damaged"),
    ],
)
def test_measures_that_do_not_fit_are_named_and_left_out(measured, tmp_path, name, change, cause):
    path = shutil.copytree(measured, tmp_path / "run") / name
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.warns(UserWarning, match=f"{name}.*{cause}"):
        assert measures.read(lab.load(path.parent), name) is None


def test_every_run_is_measured_or_named(tmp_path):
    runs = [train(tmp_path / f"table-{n}", ops="sum-random", table_seed=n) for n in range(4)]
    (runs[0].folder / "result.json").write_text("{")
    (runs[1].folder / "model.npz").write_text("not a model")
    done = script("measure", "--results", tmp_path)
    assert done.returncode == 1 and "2 of 4" in done.stdout
    for each in runs:
        assert (each.folder / measures.GENERAL).exists() != (each.folder.name in done.stderr)
