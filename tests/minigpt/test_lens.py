import sys
from importlib.util import find_spec

import pytest

import minigpt
from tests.commands import ROOT, output_of, python
from tests.test_layout import imports

LIBRARIES = {"torch", "transformers", "transformer_lens"}


@pytest.mark.skipif(
    not find_spec("transformer_lens"), reason="TransformerLens is missing: install the extra lens"
)
def test_the_library_computes_what_we_do_offline_and_in_silence():
    done = python("-m", "tests.peers.lens_check")
    assert (done.returncode, done.stdout + done.stderr) == (0, ""), done.stderr


def test_without_the_extra_one_line_names_it(monkeypatch):
    for name in LIBRARIES:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match=r"^.*pip install '\.\[lens\]' in a clone$"):
        minigpt.to_transformer_lens(minigpt.GPT(minigpt.Config(5, 4, 4, 1)))


def test_a_path_in_place_of_a_model_is_refused():
    with pytest.raises(ValueError, match="must be a minigpt.GPT, not str"):
        minigpt.to_transformer_lens("model.npz")


def test_only_the_export_imports_an_autodiff_library_and_only_when_called():
    for path in (ROOT / "minigpt").rglob("*.py"):
        used = LIBRARIES & {name.split(".")[0] for name in imports(path)}
        assert used == (LIBRARIES if path.name == "lens.py" else set()), path
    loaded = output_of("-c", "import sys, minigpt; print(*sys.modules)").split()
    assert LIBRARIES.isdisjoint(loaded)
