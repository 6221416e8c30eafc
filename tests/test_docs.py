import re
import runpy
import shutil
import sys

import numpy as np
import pytest

import listops
import minigpt
from experiments import lab
from minigpt import layers
from tests.commands import ROOT, output_of
from tests.experiments.conftest import no_workers  # noqa: F401
from tests.experiments.tiny import TINY_FLAGS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FILES = {path.name for path in ROOT.glob("[a-z]*/**/*.py")}


def snippets(name):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL)


def test_the_readme_and_the_tutorial_run_as_one_script(tmp_path):
    code = [f"import sys; sys.path.insert(0, {str(ROOT)!r})", *snippets("../README.md")]
    (tmp_path / "tutorial.py").write_text("\n".join(code + snippets("tutorial.md")))
    said = output_of("tutorial.py", cwd=tmp_path)
    assert said.startswith("s(+3(+74))>")
    assert "max, learning_rate=0.01 " in said and "reversed.txt " in said
    assert {x.stem for x in tmp_path.glob("runs/tutorial/*.pdf")} == {"rates", "addition"}
    assert {x.stem for x in tmp_path.glob("runs/tutorial/*.png")} == {"grokking", "lengths"}
    decayed = lab.find(tmp_path / "runs/tutorial/grokking").where(weight_decay=1)
    memorised, grokked = (
        next(point["step"] for point in lab.history(decayed) if point[score] > 0.95)
        for score in ("train_accuracy", "accuracy")
    )
    assert grokked > 3 * memorised and "accuracy_file above" in said


def rms_example():
    page = (ROOT / "docs/model.md").read_text("utf-8")
    return page, re.findall(r"```py\n(.*?)```", page, re.DOTALL)[-1]


def test_a_layer_is_replaced_in_a_notebook_as_the_docs_say(monkeypatch):
    for name in "norm_forward", "norm_backward":
        monkeypatch.setattr(layers, name, getattr(layers, name))  # so that it is put back
    page, example = rms_example()
    exec(example, {})
    model = minigpt.GPT(minigpt.Config(20, 16, 8, 2), deviation=1)
    seen = model.activations([[1, 2, 3]])
    x = seen["blocks.1.output"]
    np.testing.assert_allclose(seen["ln_f"], x / np.sqrt((x**2).mean(-1, keepdims=True)), 1e-4)
    with pytest.raises(AssertionError) as slip:
        exec(example.replace("return dx,", "return 0.5 * dx,"), {})
    assert f"\n{slip.value}\n" in page


def test_a_switch_is_added_as_the_docs_say(tmp_path):
    for package in "minigpt", "experiments":
        shutil.copytree(
            ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("results")
        )
    page, example = rms_example()
    pair = example[example.index("def ") : example.index("layers.norm_")].replace("layers.", "")
    switch, setting = re.findall(r"`(rms: .*?)`", page)

    def edit(name, old, new):
        text, count = re.subn(old, new, (tmp_path / name).read_text("utf-8"))
        assert count and (tmp_path / name).write_text(text, "utf-8")

    edit("minigpt/config.py", "(    recurrent: .*)", rf"\1\n    {switch}")
    edit("minigpt/layers.py", r"\Z", pair)
    edit(
        "minigpt/transformer.py", r"layers.norm_(\w+)", r"(layers.rms_\1 if config.rms else \g<0>)"
    )
    walkthrough = "-m", "experiments.walkthrough", "--rms"
    edit("experiments/lab/settings.py", "(    recurrent: .*)", rf"\1\n    {setting}")
    assert "Every gradient is" in output_of(*walkthrough, cwd=tmp_path)
    output_of("-m", "experiments.train", "--ops=max", "--rms", *TINY_FLAGS, "--out=x", cwd=tmp_path)
    assert b'"rms": true' in (tmp_path / "x/result.json").read_bytes()


def test_the_minimal_script_learns_max_without_the_lab():
    code = "import runpy, sys; runpy.run_path('experiments/minimal.py', run_name='__main__')"
    code += "; assert 'experiments.lab' not in sys.modules"
    right = re.search(r"(\d+) of 200 unseen", output_of("-c", code, cwd=ROOT))[1]
    assert int(right) >= 190


def test_an_operation_is_added_as_the_docs_say(tmp_path):
    (line,) = re.findall(r'^"xor".*', (ROOT / "docs/data.md").read_text("utf-8"), re.MULTILINE)
    path = shutil.copytree(ROOT / "listops", tmp_path / "listops") / "operations.py"
    path.write_text(path.read_text("utf-8").replace("\n}\n", f"\n{line}\n}}\n", 1), "utf-8")
    for task, answer in ("xor", "6\n"), ("sum", "8\n"):
        assert output_of("-m", "listops", "solve", "--ops", task, "(%35)", cwd=tmp_path) == answer


def test_the_lessons_answers_hold():
    exec("\n".join(snippets("lesson.md")), space := {})
    assert {"maxer", "adder"} <= space.keys()


@pytest.mark.parametrize("name", ["data", "model", "methods", "running"])
def test_the_examples_run_and_their_assertions_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = snippets(f"{name}.md")
    assert any("assert" in block for block in blocks)
    for block in blocks:
        space = {
            "__name__": "example",
            "__doc__": None,
            "my_solver": lambda text: int(listops.steps(text)[-1]),
        }
        exec(block, space)
        if "test_my_solver" in space:
            space["test_my_solver"]()


def test_the_new_question_runs_from_another_folder(tmp_path, monkeypatch, no_workers):  # noqa: F811
    (block,) = (block for block in snippets("running.md") if "lab.main" in block)
    (tmp_path / "ties.py").write_text(block)
    monkeypatch.setattr(sys, "argv", ["ties.py", "--quick", "--out", str(tmp_path)])
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(tmp_path / "ties.py"), run_name="__main__")
    assert not ended.value.code and (tmp_path / "ties.png").exists()
    assert "upper" in (tmp_path / "ties.txt").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_names_and_files_that_a_page_shows_exist(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"(?<![./\w])lab\.(\w+)", text)) <= {*lab.__all__, "__all__"}
    assert set(re.findall(r"\b([a-z_]+\.py)\b", text)) <= {*FILES, "mine.py"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
