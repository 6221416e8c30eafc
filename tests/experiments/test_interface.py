"""`experiments.lab` as a researcher uses it."""

import csv
import json
import re
import shutil
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import listops
from experiments import lab
from experiments.lab import records
from experiments.lab.sweeps import storing
from experiments.lab.training.state import first_state
from listops.errors import Notice
from tests.commands import ROOT, assert_refused, output_of, python, script
from tests.experiments.test_train import untimed, weights
from tests.experiments.tiny import TINY, TINY_FLAGS, tiny

SMALL = {name: value for name, value in TINY.items() if name != "width"}
SMALL_FLAGS = TINY_FLAGS[2:]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return lab.train(ops="max", **TINY, out=tmp_path_factory.mktemp("run"))


def test_python_and_the_script_give_the_same_run(run, tmp_path):
    output_of("train", "--ops", "max", *TINY_FLAGS, "--out", tmp_path, run=script)
    assert untimed(json.loads((tmp_path / "result.json").read_text())) == untimed(run.record)
    np.testing.assert_array_equal(weights(tmp_path), run.model.stack.buffer)


def test_a_value_counts_whatever_its_python_type(run):
    alike = TINY | {"width": np.int64(8), "steps": 3e1, "clip": 1, "tied": np.False_}
    with pytest.warns(Notice, match="reused"):
        again = lab.train(ops=["max"], activation="relu", freeze=None, **alike, out=run)
    assert again.record == run.record


def test_a_loaded_run_asks_and_scores_as_the_script_and_the_record_do(run):
    loaded = lab.load(str(run.folder))
    said = output_of("ask", "--run", run.folder, "max(3, max(7, 4))", run=script)
    assert f"model  {loaded.ask('max(3, max(7, 4))')}\n" in said
    assert f"model  {loaded.ask(listops.parse('[MAX 3 [MAX 7 4 ] ]'))}\n" in said
    scores = loaded.score()
    assert (scores.pop("unfit"), scores["outside_training"]) == ({}, {})
    assert scores == {name: run.record[name] for name in scores} and "accuracy" in scores


def test_a_score_beyond_training_says_so_and_counts_every_equation(run):
    with pytest.warns(Notice) as notices:
        scores = run.score(ops="sum", depth=4, count=30)
    assert scores["count"] + sum(scores["unfit"].values()) == 30
    assert sum(scores["outside_training"].values()) == scores["count"]
    assert "outside what the model was trained on" in str(notices[-1].message)


def test_an_edit_to_the_model_shows_in_its_answers(run):
    edited = lab.load(run)
    edited.model.parameters["head.bias"][listops.encode("e")] = 1e3
    assert edited.ask("max(1, 2)") == "s(+12)>e"


@pytest.mark.parametrize("function", [lab.train, lab.sweep])
@pytest.mark.parametrize(
    "given, error, cause",
    [
        ({"widht": 8}, TypeError, "'widht'; the nearest is 'width'"),
        ({"lr": 0.1}, TypeError, "'learning_rate'"),
        ({"out": None, "uot": "x"}, TypeError, "'out'"),
        ({"out": None}, TypeError, "out is required"),
        ({"width": "8"}, TypeError, "width must be a whole number, not '8'"),
        ({"steps": 2.5}, TypeError, "whole number"),
        ({"steps": float("inf")}, TypeError, "whole number"),
        ({"steps": None}, TypeError, "whole number"),
        ({"tied": "no"}, TypeError, "true or false"),
        ({"width": 0}, ValueError, "at least 1"),
        ({"activation": "tanh"}, ValueError, "relu, gelu"),
        ({"protocol": "study"}, ValueError, "unknown protocol"),
        ({"format": "jpg"}, ValueError, "png, pdf, svg"),
        ({"init_from": "nowhere"}, FileNotFoundError, "nowhere"),
    ],
)
def test_a_mistake_raises_and_leaves_no_folder(tmp_path, function, given, error, cause):
    with pytest.raises(error, match=cause):
        function(**{"ops": "max", "out": tmp_path / "out"} | given)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "given, cause",
    [
        ({"width": []}, "width has no values"),
        ({"seeds": 0}, "at least 1"),
        ({"workers": 0}, "at least 1"),
        ({"seeds": 2, "seed": [3]}, "not both"),
        ({"evaluate_every": [1, 2]}, "changes no result"),
        ({"seed": range(1000), "steps": range(1, 1000)}, "limited to"),
    ],
)
def test_a_grid_that_makes_no_sense_is_refused(tmp_path, given, cause):
    with pytest.raises(ValueError, match=cause):
        lab.sweep(ops="max", out=tmp_path, **given)


def test_load_names_what_is_wrong_with_a_folder(run, tmp_path):
    with pytest.raises(FileNotFoundError):
        lab.load(tmp_path / "absent")
    shutil.copytree(run, tmp_path / "inner")
    with pytest.raises(ValueError, match="holds runs, such as inner"):
        lab.load(tmp_path)
    (tmp_path / "inner" / "model.npz").unlink()
    assert lab.load(tmp_path / "inner").record == run.record
    with pytest.raises(ValueError, match="only the run's record is left"):
        lab.load(tmp_path / "inner").ask("max(1, 2)")


UNGUARDED = f"""
    import os, signal
    import matplotlib, numpy, scipy.linalg, threadpoolctl
    print("began")
    matplotlib.use("svg")
    threadpoolctl.threadpool_limits(2)
    signal.signal(signal.SIGINT, lambda *_: None)

    def state():
        threads = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
        handlers = [signal.getsignal(each) for each in signal.valid_signals()]
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        numbers = numpy.geterr(), numpy.getbufsize()
        return dict(matplotlib.rcParams), threads, handlers, blocked, numbers, dict(os.environ)

    before = state()
    from experiments import lab
    lab.train(ops="max", width=4, out="one", **{SMALL})
    runs = lab.sweep(ops="max", width=[4, 6], seeds=1, workers=2, out="many", **{SMALL})
    lab.plot(runs).savefig("many.pdf")
    print(len(runs), state() == before, matplotlib.get_backend())
"""


def test_a_script_needs_no_guard_and_keeps_its_backend_threads_and_handlers(tmp_path):
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r})" + textwrap.dedent(UNGUARDED)
    (tmp_path / "mine.py").write_text(code)
    done = python("mine.py", cwd=tmp_path)
    assert done.stdout == "began\n2 True svg\n", done.stderr
    assert_real_text(tmp_path / "many.pdf")


def assert_real_text(path):
    content = path.read_bytes()
    assert content.startswith(b"%PDF") and b"/FontFile2" in content and b"/Type3" not in content


def test_a_sweep_runs_in_any_thread_and_warns_of_a_run_that_diverged(tmp_path):
    with ThreadPoolExecutor(1) as thread, pytest.warns(Notice, match="left out: max-w8.*diverged"):
        given = TINY | {"ops": "max", "learning_rate": (1e-2, 1e30), "seeds": [4], "out": tmp_path}
        (found,) = thread.submit(lab.sweep, **given).result()
    assert [found.record["settings"][name] for name in ("learning_rate", "seed")] == [1e-2, 4]


def test_a_failure_raises_once_the_other_runs_are_saved(tmp_path):
    with pytest.raises(ValueError, match="raise --context") as raised:
        lab.sweep(ops="max", **TINY, context=[5, 64], seeds=1, workers=1, out=tmp_path)
    assert "1 runs failed, and 1 are finished" in raised.value.__notes__[0]
    assert [row["context"] for row in lab.table(tmp_path)] == [64]


def test_lists_and_vary_give_the_same_runs_and_a_curve_for_each_value(
    tmp_path, no_workers, empty_figures
):
    axes = {"ops": ["max", ["max", "med"]], "width": [4, 6, 8], "tied": [False, True]}
    runs = lab.sweep(**SMALL, **axes, seeds=1, freeze=["*embedding", "ln_f"], out=tmp_path)
    flags = ["--vary", "ops=max;max,med", "--vary", "tied=false, true", "--widths", "4,6,8"]
    flags += ["--freeze", "*embedding", "ln_f", *SMALL_FLAGS, "--seeds", 1, "--out", tmp_path]
    empty_figures.undo()
    done = script("sweep", *flags, "--format", "pdf")
    assert "12 of 12 runs are finished" in done.stderr and len(runs) == 12
    fits = lab.fit(runs)
    assert list(fits) == [f"{ops}, tied={x}" for ops in ("max", "max,med") for x in (False, True)]
    assert fits == lab.fit(tmp_path) == lab.fit(lab.table(runs))
    for name, fit in fits.items():
        assert re.search(f"^{name} +{re.escape(str(fit))} .* 3 +0$", done.stdout, re.MULTILINE)
    assert_real_text(tmp_path / "sweep.pdf")
    assert not (tmp_path / "sweep.png").exists()


@pytest.mark.parametrize(
    "vary, names",
    [
        ("data_seed=0,1", ["data_seed=0", "data_seed=1"]),
        ("data_seed=none,7", ["data_seed=seed", "data_seed=7"]),
        ("table-seed=0,1", ["table_seed=0", "table_seed=1"]),
        ("layers=1,2", ["layers=1", "layers=2"]),
        ("steps=4,8 --stop-rule", ["steps=4", "steps=8"]),
        ("activation=relu,gelu", ["activation=relu", "activation=gelu"]),
        ("protocol=laptop,repeats", ["protocol=laptop", "protocol=repeats"]),
        ("freeze=none;ln_f,head", ["freeze=None", "freeze=head ln_f"]),
        ("curriculum=0:max,med;0:sum", ["curriculum=0:max,med", "curriculum=0:sum"]),
    ],
)
def test_no_fit_pools_the_values_of_an_axis(tmp_path, vary, names, no_workers, empty_figures):
    flags = ["--quick", "--tasks", "max", "--widths", 4, "--out", tmp_path, "--vary", *vary.split()]
    rows = output_of("sweep", *flags, run=script).split("\n\n")[0].splitlines()[1:]
    assert [(row.split("  ")[0], row.split()[-2]) for row in rows] == [
        (f"max, {name}", "2") for name in names
    ]


def test_a_curve_does_not_depend_on_the_other_runs_that_are_given():
    rows = [row for row in lab.table() if row["protocol"] == "laptop" and row["steps"] == 12_000]
    random = [row for row in rows if row["ops"] == "max-random,med-random,sum-random"]
    assert len({row["table_seed"] for row in random}) > 1
    (alone,) = lab.fit(random).values()
    others = [row for row in rows if row["ops"] == "min,med"]
    assert alone in lab.fit(random + others).values() and others


def test_a_run_that_was_loaded_early_follows_its_training(tmp_path, empty_figures):
    storing.save_checkpoint(tmp_path, first_state(tiny(ops="max")))
    early = lab.load(tmp_path)
    before = early.model.stack.buffer
    lab.train(ops="max", **TINY, out=tmp_path)
    np.testing.assert_array_equal(early.model.stack.buffer, weights(tmp_path))
    assert not np.array_equal(before, weights(tmp_path))


@pytest.mark.filterwarnings("ignore:.*reused")
def test_a_finished_run_is_drawn_in_a_new_format(tmp_path):
    for format in "svg", "png":
        lab.train(ops="max", **TINY, format=format, out=tmp_path)
    assert sorted(path.suffix for path in tmp_path.glob("learning.*")) == [".png", ".svg"]


def test_a_keyword_of_the_other_function_is_named_as_such():
    with pytest.raises(TypeError, match="'workers' is a keyword of lab.sweep, not lab.train"):
        lab.train(ops="max", workers=2)


def test_files_and_parents_are_axes_too(run, tmp_path, monkeypatch, no_workers):
    monkeypatch.chdir(tmp_path)
    for name, seed in ("=a.txt", 0), ("$b^$.txt", 1):
        (tmp_path / name).write_text("\n".join(listops.generate("max", 40, seed=seed)))
    given = SMALL | {"ops": "max", "seeds": 1, "init_from": run, "out": "out"}
    runs = lab.sweep(**given, data=["=a.txt", "$b^$.txt"])
    assert [each.record["settings"]["width"] for each in runs] == [8, 8]  # the parent's
    lab.plot(runs).savefig("both.svg")
    with pytest.raises(ValueError, match="max, data=.*a.txt: too few sizes"):
        lab.fit(runs)
    with pytest.warns(Notice, match="reused"):
        lab.train(**SMALL, ops="max", init_from=run, data="=a.txt", out=runs[0])


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--vary weight_dacay=0,1", "the nearest is 'weight_decay'"),
        ("--vary heads", "NAME=V1,V2"),
        ("--vary heads=1,two", "'two' is not a whole number"),
        ("--vary heads=1,", "empty value"),
        ("--vary tied=maybe", "true or false"),
        ("--vary heads=1 --vary heads=2", "twice"),
        ("--vary heads=1,2 --heads 2", "with --heads"),
        ("--vary ops=min", "with --tasks"),
        ("--vary keep_every=1,2", "changes no result"),
    ],
)
def test_a_bad_axis_gets_one_line(tmp_path, flags, cause):
    assert_refused(script("sweep", "--tasks", "max", *flags.split(), "--out", tmp_path), cause)


def test_the_committed_runs_are_a_tidy_table():
    frame = pd.DataFrame(rows := lab.table())
    assert {type(x) for row in rows for x in row.values()} <= {str, int, float, bool, type(None)}
    assert len({tuple(row) for row in rows}) == 1 and frame.identity.is_unique
    assert frame.groupby(["ops", "activation", "tied", "recurrent"]).size().sum() == len(frame)
    with (records.COMMITTED / "runs.csv").open() as file:
        listed = {row["folder"][-16:]: float(row["exact"]) for row in csv.DictReader(file)}
    assert dict(zip(frame.identity, frame.exact, strict=True)) == listed
    plain = frame[frame.protocol != "paper"]
    assert plain.fitted_accuracy.equals(plain.accuracy)
    assert lab.load(frame.folder[0]).record["accuracy"] == frame.accuracy[0]


@pytest.mark.parametrize("variant", ["--activation gelu", "--tied", "--recurrent"])
def test_a_variant_trains_is_probed_and_is_inherited(tmp_path, variant, empty_figures):
    parent = tmp_path / "parent"
    flags = ["--ops", "max", *TINY_FLAGS, "--layers", 2, *variant.split(), "--out", parent]
    output_of("train", *flags, run=script)
    config = lab.load(parent).model.config
    on = [config.activation == "gelu", config.tied, config.recurrent]
    assert on == [variant.endswith(each) for each in ("gelu", "tied", "recurrent")]
    assert lab.load(parent).record["parameters"] == weights(parent).size
    for probe in "inside", "attention":
        output_of(probe, "--run", parent, "--count", 5, "--out", tmp_path, run=script)
    child = SMALL | {"ops": "sum", "layers": 2, "init_from": parent}
    assert lab.train(**child, out=tmp_path / "child").model.config == config


@pytest.mark.parametrize("name", ["embeddings", "attention", "inside", "sublayers", "learning"])
def test_a_probe_draws_in_the_format_that_is_asked(run, tmp_path, name):
    more = ["--against", run.folder, "--ops", "max"] * (name == "sublayers")
    more += ["--count", 5] * (name not in ("embeddings", "learning"))
    flags = ["--run", run.folder, *more, "--format", "pdf", "--out", tmp_path]
    assert ".pdf" in output_of(name, *flags, run=script)
    pictures = [path for path in tmp_path.iterdir() if path.suffix != ".json"]
    assert len(pictures) == (2 if name == "attention" else 1)
    for picture in pictures:
        assert_real_text(picture)
