"""The scripts of many runs, end to end at their seconds-long setting."""

import csv
import re
import shutil

import pytest

from experiments import forming, lab
from experiments.lab.report import plans
from experiments.lab.sweeps import executors
from tests.commands import ROOT, assert_refused, output_of, script
from tests.experiments.tiny import contents

pytestmark = pytest.mark.usefixtures("no_workers", "empty_figures")
SOURCES = {path.stem: path.read_text("utf-8") for path in (ROOT / "experiments").glob("*.py")}
EXPERIMENTS = sorted(name for name, text in SOURCES.items() if "lab.main(__doc__, " in text)
QUICK = ["--quick", "--seeds", 1, "--steps", 2, "--test-equations", 2, "--validation-equations", 2]
OF_TRAIN = "--out", "--extend", "--format"  # its flags that are not settings
# In place of --protocol paper, which these vary, or under which their long equations are slow.
OWN = dict(tasks="", data_size="", nesting="--context 96", sweep="--tasks max")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Scripts that share a folder share their runs."""
    return tmp_path_factory.mktemp("runs")


def listed(out, name="sweep"):
    return list(csv.DictReader((out / f"{name}.csv").read_text("utf-8").splitlines()))


@pytest.mark.parametrize(
    "name, flags",
    [(name, f"--widths 4 {OWN.get(name, '--protocol paper')}") for name in EXPERIMENTS]
    + [("operations", "--seeds 3"), ("transfer", "--widths 4 --schedule stop-rule")],
)
def test_a_script_trains_and_draws_and_then_redraws(name, flags, shared, monkeypatch):
    command = name, *QUICK, *flags.split(), "--out", shared
    said = output_of(*command, run=script)
    assert (shared / f"{name}.txt").read_text("utf-8") in said
    assert (f"{name}.png" in said) == (name not in ("tasks", "on_gpu"))
    assert {row["status"] for row in listed(shared, name)} == {"done"}
    monkeypatch.delattr(executors, "in_parallel")
    assert output_of(*command, "--redraw", run=script) == said


@pytest.mark.parametrize("name, count", [("steps", 24), ("transplant", 10)])
def test_a_dry_run_counts_the_runs_and_writes_nothing(name, count, tmp_path):
    said = output_of(name, *QUICK, "--dry-run", "--out", tmp_path, run=script)
    assert said.startswith(f"{count} runs") and not any(tmp_path.iterdir())


def test_a_redrawing_names_the_runs_that_are_missing(tmp_path):
    command = "sweep", "--tasks", "max", *QUICK, "--out", tmp_path
    assert_refused(script(*command, "--search", "--redraw"), "nothing to draw")
    output_of(*command, "--widths", 4, run=script)
    assert script(*command, "--redraw").returncode == 1
    assert [row["status"] for row in listed(tmp_path)] == ["done", "missing", "missing"]


def test_recorded_runs_in_a_new_folder_are_measured_from_their_weights(tmp_path, monkeypatch):
    sizes = plans.QUICK | dict(width=4, seeds=3, keep_every=8)
    recorded = lab.grid(**sizes, ops="sum", curriculum=list(forming.ARMS.values()))
    monkeypatch.setattr("sys.argv", ["forming", "--recorded", "--out", str(tmp_path)])
    with pytest.raises(SystemExit):
        lab.main("", forming.FULL, recorded, forming.show)
    assert re.search(r"\(\S+ to \S+\)", (tmp_path / "forming.txt").read_text("utf-8"))


def test_help_opens_with_a_dozen_flags_and_has_every_other_once_under_a_heading():
    sections = output_of("train", "--help", run=script).split("show this help")[1].split("\n\n")[1:]
    first, *others = [re.findall(r"^  (--[\w-]+)", text, re.M) for text in sections]
    assert len(first) == 12 and {"--out", "--ops", "--width", "--steps"} < set(first)
    assert sorted(sum(others, first)) == sorted([*lab.flags.of_settings(), *OF_TRAIN])
    assert len(others) > 3 and all(others)


def test_a_copy_of_a_script_runs_anywhere_under_its_new_name(tmp_path):
    shutil.copy(ROOT / "experiments/plateau.py", tmp_path / "mine.py")
    output_of("mine.py", *QUICK, "--widths", 4, "--out", "out", "--format", "pdf", cwd=tmp_path)
    assert (tmp_path / "out/mine.pdf").read_bytes().startswith(b"%PDF")
    assert len(listed(tmp_path / "out", "mine")) == 1


@pytest.mark.parametrize(
    "vary, names",
    [
        ("data_seed=none,7", ["data_seed=seed", "data_seed=7"]),
        ("table-seed=0,1", ["table_seed=0", "table_seed=1"]),
        ("layers=1,2", ["layers=1", "layers=2"]),
        ("steps=4,6", ["steps=4", "steps=6"]),
        ("tied=false,true", ["tied=False", "tied=True"]),
        ("modulus=10,11", ["modulus=10", "modulus=11"]),
        ("protocol=laptop,repeats", ["protocol=laptop", "protocol=repeats"]),
        ("freeze=none;ln_f,head", ["freeze=None", "freeze=head ln_f"]),
        ("curriculum=0:max,med;0:sum", ["curriculum=0:max,med", "curriculum=0:sum"]),
    ],
)
def test_each_value_of_a_varied_setting_gets_its_own_curve(shared, vary, names):
    flags = "--quick", "--tasks", "max", "--widths", 4, "--out", shared, "--vary", vary
    rows = output_of("sweep", *flags, run=script).split("\n\n")[0].splitlines()[1:]
    found = [(row.split("  ")[0], row.split()[-1]) for row in rows]
    assert found == [(f"max, {name}", "2") for name in names]


def test_vary_and_lists_in_python_give_the_same_runs(tmp_path):
    flags = "--quick", "--vary", "ops=max;max,med", "--vary", "seed=7", "--vary", "width=10"
    output_of("sweep", *flags, "--out", tmp_path, run=script)
    trained, axes = contents(tmp_path), dict(ops=["max", "max,med"], seeds=[7], width=10)
    with pytest.warns(UserWarning, match="2 of 2 runs"):
        lab.sweep(**plans.QUICK | axes, out=tmp_path)
    assert contents(tmp_path) == trained


@pytest.mark.parametrize(
    "command, cause",
    [
        ("steps --recorded --widths 4", "--widths cannot"),
        ("steps --recorded --weight-decay 0", "--weight-decay cannot"),
        ("steps --stored --seeds 2", "--stored fixes the runs"),
        ("sweep --stored --tasks nadd", "nothing to draw"),
        ("steps --no-steps", "--no-steps"),
        ("random_tasks --table-seed 3", "--table-seed"),
        ("memorised --widths 4,8", "one number for --widths"),
        ("transfer --schedule stop-rule --switch 5", "--switch goes with"),
        ("sweep --vary heads=1,2", "--tasks is required"),
        ("sweep --tasks max --vary weight_dacay=0,1", "'weight_decay'"),
        ("sweep --tasks max --vary heads", "NAME=V1,V2"),
        ("sweep --tasks max --vary heads=1,two", "'two'"),
        ("sweep --tasks max --vary heads=1,", "empty value"),
        ("sweep --tasks max --vary heads=1 --vary heads=2", "twice"),
        ("sweep --tasks max --vary heads=1,2 --heads 2", "with --heads"),
        ("sweep --tasks max --vary ops=min", "with --tasks"),
        ("sweep --tasks max --vary keep_every=1,2", "changes no result"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(tmp_path, command, cause):
    assert_refused(script(*command.split(), "--out", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()
