import json
import os
import pickle
import signal

import numpy as np
import pytest

import minigpt
from minigpt import Config, storage
from tests.commands import python
from tests.minigpt.models import each_variant_of, rough_model

CONFIG = Config(vocab=7, context=8, width=6, layers=2, heads=2)


@pytest.fixture
def path(tmp_path):
    minigpt.save(rough_model(CONFIG), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, meta=None, **tensors):
    with np.load(path) as archive:
        contents = dict(archive) | tensors
    contents["meta"] = json.dumps(json.loads(contents["meta"].item()) | (meta or {}))
    np.savez(path, **{name: value for name, value in contents.items() if value is not None})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_model_comes_back_whole_under_the_name_given(tmp_path, dtype):
    model = rough_model(CONFIG, dtype=dtype)
    minigpt.save(model, str(tmp_path / "weights"))
    loaded = minigpt.load(tmp_path / "weights")
    assert (loaded.config, loaded.dtype) == (CONFIG, dtype)
    np.testing.assert_array_equal(loaded.stack.buffer, model.stack.buffer)
    assert [each.name for each in tmp_path.iterdir()] == ["weights"]


def test_a_plain_model_has_exactly_the_meta_that_the_first_release_reads(path):
    sizes = {"vocab": 7, "context": 8, "width": 6, "layers": 2, "heads": 2}
    with np.load(path) as archive:
        meta = json.loads(archive["meta"].item())
    assert meta == {"kind": "minigpt model", "format": 1, "config": sizes, "notes": {}}


@each_variant_of(CONFIG)
def test_a_variant_comes_back_and_a_reader_of_format_1_says_to_upgrade(config, path, monkeypatch):
    minigpt.save(model := rough_model(config), path)
    loaded = minigpt.load(path)
    assert loaded.config == config
    np.testing.assert_array_equal(loaded.logits([[1, 2, 3]]), model.logits([[1, 2, 3]]))
    monkeypatch.setattr(storage, "FORMAT", 1)
    with pytest.raises(ValueError, match="upgrade minigpt-listops"):
        minigpt.load(path)


def test_the_parameter_count_is_that_of_the_stored_tensors(path):
    with np.load(path, allow_pickle=False) as archive:
        assert sum(archive[n].size for n in archive if n != "meta") == CONFIG.parameter_count
    assert Config(20, 64, 64, 2).parameter_count == 106_388  # by hand: 24C² + 126C + 20


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"meta": {"format": 3}}, "format version 3, newer"),
        ({"meta": {"format": None}}, "no format version"),
        ({"meta": {"kind": "other"}}, "not a minigpt model"),
        ({"meta": {"config": {"width": 3}}}, "damaged"),
        ({"meta": {"config": vars(CONFIG) | {"layers": 10**12}}}, "damaged"),
        ({"meta": {"config": vars(CONFIG) | {"tied": True}}}, "damaged"),
        ({"meta": {"config": vars(CONFIG) | {"recurrent": True}}}, "damaged"),
        ({"meta": {"config": vars(CONFIG) | {"activation": "swish"}}}, "damaged"),
        ({"head.bias": None}, "damaged"),
        ({"head.weight": np.zeros((6, 7))}, "damaged"),
        ({"head.bias": np.zeros(7, int)}, "damaged"),
        ({"head.bias": np.array([None] * 7)}, "damaged"),
        ({"extra": np.zeros(1)}, "damaged"),
    ],
)
def test_a_changed_file_is_refused(path, change, cause):
    rewrite(path, **change)
    with pytest.raises(ValueError, match=cause):
        minigpt.load(path)


def test_a_foreign_file_is_refused(path):
    np.savez(path, weights=np.zeros(3))
    for content in path.read_bytes(), b"", b"text", pickle.dumps({}):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a minigpt model"):
            minigpt.load(path)


def test_a_cut_or_flipped_file_never_gives_other_weights(path):
    whole, weights = path.read_bytes(), minigpt.load(path).stack.buffer
    for at in range(0, len(whole), 97):
        for content in whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]:
            path.write_bytes(content)
            try:
                loaded = minigpt.load(path)
            except ValueError as error:
                assert str(path) in str(error)
            else:  # the byte was one that no reader uses, such as a date
                np.testing.assert_array_equal(loaded.stack.buffer, weights)


def test_a_kill_during_saving_leaves_the_old_file(path):
    before = path.read_bytes()
    dying = """
import os, signal, sys, numpy, minigpt
def half(file, **arrays):
    file.write(b"PK half"); file.flush(); os.kill(os.getpid(), signal.SIGKILL)
numpy.savez = half
minigpt.save(minigpt.load(sys.argv[1]), sys.argv[1])
"""
    assert python("-c", dying, path).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_a_save_waits_for_a_reader_as_on_windows(path, monkeypatch):
    usual, refusals = os.replace, [PermissionError(13, "Access is denied")] * 2

    def replace(*paths):
        if refusals:
            raise refusals.pop()
        usual(*paths)

    monkeypatch.setattr(os, "replace", replace)
    minigpt.save(rough_model(CONFIG), path, "second")
    assert storage.load_with_notes(path)[1] == "second" and not refusals
