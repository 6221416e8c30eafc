import os
import re
import runpy
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import numpy as np
import pytest

import listops
import minigpt
from experiments import lab
from minigpt import layers
from tests.commands import ROOT, output_of, script
from tests.experiments.conftest import no_workers  # noqa: F401
from tests.experiments.tiny import TINY_FLAGS
from tests.manual import PAGES, assert_shows, examples, lines, snippets, text_of, words

FILES = {path.name for path in ROOT.glob("[a-z]*/**/*.py")}


def shell(code, folder):
    """Runs it as if it were typed in an activated environment."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        ["sh", "-e", "-c", code],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
@pytest.mark.parametrize("page", [x for x in PAGES if examples(x, "sh")], ids=lambda x: x.name)
def test_a_pages_commands_print_what_it_shows(page, tmp_path):
    for code, shown in examples(page, "sh"):
        done = shell(code, tmp_path)
        finds_mistakes = "experiments.audit" in code
        assert done.returncode == (1 if finds_mistakes else 0), done.stdout
        depends_on_rounding = "experiments." in code and "--stored" not in code
        assert_shows(shown, done.stdout, words if depends_on_rounding else lines)


def test_the_readme_shows_the_demos_table(tmp_path):
    (demo,) = (x for x in examples("../README.md", "bash") if x.code == "make demo\n")
    assert_shows(demo.shown, output_of("demo", "--quick", "--out", tmp_path, run=script), words)


def test_the_package_has_the_version_of_the_newest_release():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    releases = re.findall(r"^## (\S+)", text_of("../CHANGELOG.md"), re.MULTILINE)
    assert releases[0] == setup["metadata"]["version"]
    numbers = [tuple(map(int, release.split("."))) for release in releases]
    assert numbers == sorted(set(numbers), reverse=True)


def test_the_tutorial_runs_as_one_script(tmp_path):
    code = [f"import sys; sys.path.insert(0, {str(ROOT)!r})", *snippets("tutorial.md")]
    (tmp_path / "tutorial.py").write_text("\n".join(code))
    said = output_of("tutorial.py", cwd=tmp_path)
    assert_shows("".join(x.shown for x in examples("tutorial.md", "python")), said, words)
    assert "\ns(+3(+74))>" in said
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
    return text_of("model.md"), examples("model.md", "py")[-1].code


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
    said = output_of("-c", code, cwd=ROOT)
    assert int(re.search(r"(\d+) of 200 unseen", said)[1]) >= 190
    assert_shows(examples("model.md", "bash")[0].shown, said, words)


def test_an_operation_is_added_as_the_docs_say(tmp_path):
    ((line, _),) = examples("tasks.md", "py")
    path = shutil.copytree(ROOT / "listops", tmp_path / "listops") / "operations.py"
    path.write_text(path.read_text("utf-8").replace("\n}\n", f"\n{line}}}\n", 1), "utf-8")
    for task, answer in ("xor", "6\n"), ("sum", "8\n"):
        assert output_of("-m", "listops", "solve", "--ops", task, "(%35)", cwd=tmp_path) == answer


def test_the_lessons_answers_hold():
    exec("\n".join(snippets("lesson.md")), space := {})
    assert {"maxer", "adder"} <= space.keys()


@pytest.mark.parametrize("page", ["data.md", "model.md", "methods.md", "reference.md"])
def test_a_pages_snippets_run_and_their_assertions_hold(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert any("assert" in code for code in snippets(page))
    for code, shown in examples(page, "python"):
        space = {"my_solver": lambda text: int(listops.steps(text)[-1])}
        exec(code, space)
        assert_shows(shown, capsys.readouterr().out)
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


# The changelog also names what is gone.
@pytest.mark.parametrize("page", [x for x in PAGES if x.stem != "CHANGELOG"], ids=lambda x: x.name)
def test_the_names_and_files_that_a_page_shows_exist(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"(?<![./\w])lab\.(\w+)", text)) <= {*lab.__all__, "__all__"}
    assert set(re.findall(r"\b([a-z_]+\.py)\b", text)) <= {*FILES, "mine.py"}
    assert {f"{name}.py" for name in re.findall(r"-m experiments\.([a-z_]+)", text)} <= FILES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
