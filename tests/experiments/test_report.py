"""The report and the recorded runs: the project's own, and a user's."""

import csv
import json
import re
from html.parser import HTMLParser
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from experiments import budget, difficulty, lab, law, moduli, operations, report, steps
from experiments.lab import archives
from experiments.lab.display import style
from experiments.lab.report import plans
from experiments.lab.sweeps import executors
from experiments.lab.sweeps.search import searched
from tests.commands import ROOT, assert_refused, output_of, script
from tests.experiments import planted
from tests.experiments.figures import assert_holds_the_points_of
from tests.experiments.findings import assert_the_docs_follow
from tests.experiments.tiny import contents, train

PATHS = sorted((ROOT / "experiments").glob("*.py"))
RECORDING = [path.stem for path in PATHS if "\nRECORDED = " in path.read_text("utf-8")]
STUDY = "https://openreview.net/forum?id=OW5Gf4cse1"


class Html(HTMLParser):
    """A report's page. It must need nothing outside its folder, and every link lead somewhere."""

    def __init__(self, out):
        super().__init__()
        self.tags, self.targets, self.anchors, self.text = set(), set(), set(), ""
        self.feed((out / "index.html").read_text("utf-8"))
        pictures = {path.name for path in out.iterdir()} - {"index.html", "claims.json"}
        assert self.targets - self.anchors == {STUDY, *pictures}
        assert self.tags.isdisjoint({"script", "link", "iframe"})

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.targets |= {value for key, value in attributes if key in ("src", "href")}
        self.anchors |= {f"#{value}" for key, value in attributes if key == "id"}

    def handle_data(self, text):
        self.text += text


def claims_in(out):
    return {each["id"]: each for each in json.loads((out / "claims.json").read_bytes())}


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def committed():
    return lab.find()


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """Our own report's folder, and its figures by name. They are not rendered, which is slow."""
    out, figures = tmp_path_factory.mktemp("report"), {}

    def save(figure, path):
        figures[path.stem] = figure
        path.touch()

    def in_this_process(work, jobs, _):
        return [(job, work(job)) for job in jobs]

    with patch.object(style, "save", save), patch.object(lab, "in_parallel", in_this_process):
        done = script("report", "--out", out)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return out, figures


def test_our_report_holds_its_figures_to_their_files_and_the_docs_to_its_tables(ours):
    """One test, so that only one worker has to draw the report."""
    out, figures = ours
    page, claims = Html(out), claims_in(out)
    assert {f"figure-{n}" for n in [*range(1, 14), 15, 19]} < figures.keys()
    for name, figure in figures.items():
        assert {f"{name}.png", f"{name}.pdf", f"{name}-points.csv"} < page.targets
        assert_holds_the_points_of(figure, out / f"{name}-points.csv")
    assert page.text.count("Redraw it with python -m experiments.") == len(figures)

    assert list(claims) == [f"C{n}" for n in range(1, 16)]
    assert "not tested" not in {each["outcome"] for each in claims.values()}
    assert_the_docs_follow(page.text, claims)

    # Each claim stands in the section of its own figure, and above that.
    html = (out / "index.html").read_text("utf-8")
    for name, figure in ("C4", "figure-2"), ("C9", "figure-5"), ("C13", "figure-8"):
        below = html.split(f'id="{name}"')[1].split("<h2")[0]
        assert re.search(r'<img src="(.*?).png"', below)[1] == figure


@pytest.mark.parametrize("name", ["steps", "precision", "attention"])
def test_the_command_under_a_figure_trains_nothing_and_reads_every_collection(
    name, tmp_path, monkeypatch, empty_figures
):
    monkeypatch.delattr(executors, "in_parallel")
    assert f"{name}.png" in output_of(name, "--stored", "--out", tmp_path, run=script)
    recorded = lab.by_collection(import_module(f"experiments.{name}").RECORDED)
    folders = [lab.COMMITTED.parent / x / s.name for x in recorded for s in recorded[x]]
    assert sorted(map(str, folders)) == sorted(
        x["folder"] for x in rows_of(tmp_path / f"{name}.csv")
    )


def test_the_committed_records_are_all_listed(committed):
    listed = {row["folder"]: int(row["steps"]) for row in rows_of(lab.COMMITTED / "runs.csv")}
    assert listed == {run.folder.name: run.record["steps"] for run in committed}


@pytest.mark.parametrize(
    "collection", ["study", "prototype", "gpu", "patience", "precision", "plateau"]
)
def test_a_collection_holds_just_the_runs_that_scripts_use(collection):
    by_script = [lab.by_collection(import_module(f"experiments.{x}").RECORDED) for x in RECORDING]
    used = {s.name for recorded in by_script for s in recorded.get(collection, ())}
    assert used == archives._runs_of(collection).keys()


def test_no_committed_run_of_the_studys_setting_is_replaced_by_a_longer_one(committed):
    runs = committed.where(protocol="paper")
    assert len(runs.at(lab.BUDGET)) == len(runs)


def committed_predictions(script, predictor="KC"):
    """Each transition that was predicted in advance, with any KC and interval that it has."""
    rows = rows_of(ROOT / "experiments/predictions.csv")
    return {
        (row["task"], int(row["modulus"])): [
            int(row[column]) for column in ("KC", "transition", "low", "high") if row[column]
        ]
        for row in rows
        if (row["script"], row["predictor"]) == (script, predictor)
    }


def table_of(experiment, committed, which=0):
    runs = lab.runs_for(committed, experiment.FULL, experiment.RECORDED)
    page = lab.Page.of("any", experiment.show, runs)
    return [block for block in page.blocks if isinstance(block, list)][which]


# The tolerance in the next three is for what another build of zlib does to KC.
def test_the_predictions_for_other_moduli_are_those_committed(committed):
    rows = dict(zip(moduli.CELLS, table_of(moduli, committed), strict=True))
    predictions = committed_predictions("moduli")
    assert list(predictions) == moduli.NEW
    for cell in moduli.NEW:
        n = rows[cell]["predicted"]
        assert predictions[cell] == pytest.approx([n.value, n.low, n.high], rel=0.06)


def test_the_predictions_for_the_other_tasks_are_those_committed(committed):
    rows = {row[""]: row for row in table_of(law, committed, -1)}
    predictions = committed_predictions("law")
    assert list(predictions) == [(task, 10) for task in law.NEW]
    for task in law.NEW:
        KC, n = rows[task]["KC"], rows[task]["predicted from KC"]
        assert predictions[task, 10] == pytest.approx([KC, n.value, n.low, n.high], rel=0.06)


def test_the_predictions_of_difficulty_are_those_committed(committed):
    rows = dict(zip(difficulty.NEW, table_of(difficulty, committed), strict=True))
    for predictor, column in ("leak", "by the leak"), ("KC", "by KC"):
        predictions = committed_predictions("difficulty", predictor)
        assert list(predictions) == [(task, 10) for task in rows]
        for task, row in rows.items():
            assert predictions[task, 10] == pytest.approx([row[column]], rel=0.06)


@pytest.mark.parametrize(
    "experiment, new, controls",
    [
        (moduli, lambda s: (s.ops, len(s.digits)) in moduli.NEW, [(lab.ALL3, 16, 96)]),
        (difficulty, lambda s: s.digit_weights or s.ops not in difficulty.KNOWN, []),
    ],
)
def test_a_search_asks_for_just_the_recorded_runs(committed, experiment, new, controls):
    runs = committed.by("identity")

    def look_up(asked):
        return lab.Runs(runs[s.identity][0] for s in asked)

    found = searched([s for part in experiment.FULL for s in lab.grid(**part) if new(s)], look_up)
    asked = found.by("identity")
    unasked = [s for s in experiment.RECORDED if new(s) and s.identity not in asked]
    assert [(s.ops, s.modulus, s.width) for s in unasked] == controls


def test_a_question_takes_each_of_its_runs_once_and_no_others():
    own = planted.curve("max", 3e3, seeds=1)
    others = planted.curve("max", 9e3, seeds=1, init_from="parent", init_digest="0")
    others += planted.curve("max", 9e3, protocol="laptop") + planted.curve("prod", 9e3)
    others += planted.curve("max", 9e3, seeds=1, weight_decay=0.1)[1:]
    found = lab.runs_for(lab.Runs(others + own + own), operations.FULL, operations.RECORDED)
    assert [run.settings for run in found] == [run.settings for run in own]
    assert not lab.runs_for(own, steps.FULL, steps.RECORDED)  # none is without steps


def test_a_users_runs_get_a_report_which_names_those_that_it_leaves_out(tmp_path):
    mine, out = tmp_path / "mine", tmp_path / "report"
    assert_refused(script("report", "--results", tmp_path, "--out", out), "no finished run")
    for run in planted.curves({"max": 2e3, "med": 6e3, "sum": 3e4}, batch=8):
        run.write(mine)
    stale = train(mine / "stale")
    stale.record["behaviour"]["generator"] = "another"
    for name, text in ("stale", json.dumps(stale.record)), ("damaged", "{"):
        (mine / name).mkdir(exist_ok=True)
        (mine / name / "result.json").write_text(text)
    (mine / "&lt;unfinished").mkdir()
    (mine / "&lt;unfinished/checkpoint.npz").touch()
    saved = contents(mine)
    done = script("report", "--results", mine, "--out", out, "--format", "svg", "--workers", 1)
    assert done.returncode == 0 and contents(mine) == saved
    for name in "stale", "damaged", "&lt;unfinished":
        assert str(mine / name) in done.stderr and str(mine / name) in Html(out).text
    order = claims_in(out)["C2"]
    assert order["outcome"] == "not tested"
    assert [part["verdict"] for part in order["parts"]] == ["supported"] * 2
    assert f"A report on the 81 runs in {mine}" in Html(out).text


def test_a_report_shows_all_of_a_users_curves_and_only_the_questions_that_they_answer(
    tmp_path, no_workers
):
    runs = planted.curves({"max": 2e3, "max,prod": 9e3}, protocol="laptop")
    for run in runs + planted.curve("max", 5e3, protocol="laptop", weight_decay=0.5):
        run.write(tmp_path / "mine")
    output_of("report", "--results", tmp_path / "mine", "--out", tmp_path / "out", run=script)
    page = Html(tmp_path / "out")
    shown, _, unanswered = " ".join(page.text.split()).partition("these runs cannot answer")
    assert {name for name in page.targets if ".png" in name} == {"runs.png", "operations.png"}
    assert re.search(r"max, weight decay 0.5 27 [45],\d+ \(.*?\) no question", shown)
    assert re.search(r"max,prod.*? 27 [89],\d+ \(.*?\) no question", shown)
    assert "law.py" in unanswered and not re.search("no law|too few|own runs", shown)


def test_a_report_takes_the_place_of_the_last_and_of_nothing_else(tmp_path, no_workers):
    for name, sizes in ("three", dict(max=2e3, med=6e3, sum=3e4)), ("one", dict(prod=2e3)):
        for run in planted.curves(sizes, protocol="laptop"):
            run.write(tmp_path / name)
    out = tmp_path / "out"
    output_of("report", "--results", tmp_path / "three", "--out", out, "--format=pdf", run=script)
    (out / "notes.png").write_text("mine")
    before = contents(out)
    assert out / "operations.pdf" in before
    assert_refused(script("report", "--results", tmp_path / "none", "--out", out), "none")
    assert contents(out) == before
    output_of("report", "--results", tmp_path / "one", "--out", out, run=script)
    names = {path.name for path in out.iterdir()}
    assert names == {
        "index.html",
        "claims.json",
        "notes.png",
        "runs.png",
        "runs.pdf",
        "runs-points.csv",
    }
    (out / "claims.json").unlink()
    assert_refused(script("report", "--results", tmp_path / "one", "--out", out), "not a report")


def test_a_stored_run_that_is_gone_is_named_and_still_planned(
    tmp_path, monkeypatch, no_workers, empty_figures
):
    gone, *others = lab.replication(["max"])
    stored = archives._runs_of("study")
    kept = {settings.name: stored[settings.name] for settings in others}
    monkeypatch.setattr(archives, "_runs_of", lambda _: kept)
    monkeypatch.setattr(report, "scripts_with_runs", lambda: {"budget": budget})
    monkeypatch.setattr(Path, "rglob", lambda *_: [])
    done = script("budget", "--stored", "--out", tmp_path)
    assert done.returncode == 1 and gone.name in done.stderr
    monkeypatch.setattr("sys.argv", ["report", "--out", str(tmp_path / "report")])
    with pytest.warns(UserWarning, match=gone.name):
        assert report.main() == 1
    assert gone.name in Html(tmp_path / "report").text
    plans._recorded_runs.cache_clear()
    assert gone in lab.replication(["max"])


def test_the_csv_beside_a_figure_has_its_points_and_refits_to_its_transitions(
    tmp_path, monkeypatch, empty_figures
):
    drawn = []
    monkeypatch.setattr(style, "save", lambda figure, path: drawn.append(figure))
    output_of("complexity", "--stored", "--out", tmp_path, run=script)
    frame = pd.read_csv(tmp_path / "complexity.csv")
    dots = [line for line in drawn[0].axes[0].lines if line.get_gid() == "run"]
    plotted = [(x, y) for line in dots for x, y in line.get_xydata() if not np.isnan(y)]
    alone, mixed = frame[frame.ops.isin(["max", "med", "sum"])], frame[frame.ops == lab.ALL3]
    listed = [*zip(alone.parameters, alone.fitted_accuracy, strict=True)]
    listed += zip(mixed.parameters, mixed.fitted_accuracy_sum, strict=True)
    assert np.allclose(sorted(plotted), sorted(listed))
    points = pd.read_csv(tmp_path / "complexity-points.csv").query("mark == 'run'")
    assert np.allclose(sorted(zip(points.x, points.y, strict=True)), sorted(listed))
    assert set(points.series) == {
        "max alone",
        "med alone",
        "sum alone",
        "sum, taught with max and med",
    }
    assert frame.fitted_step.max() <= lab.BUDGET
    assert np.allclose(frame.accuracy, frame.fitted_accuracy)
    sums = [row for row in rows_of(tmp_path / "complexity.csv") if row["ops"] == "sum"]
    for rows in frame[frame.ops == "sum"], sums:
        assert lab.fit(rows, pool="layers")["sum"].midpoint == pytest.approx(153_207, rel=1e-3)


def test_reproduce_trains_the_recorded_runs_and_lists_all_in_the_folder(
    tmp_path, monkeypatch, no_workers, empty_figures
):
    own = train(tmp_path / "=own")
    planned = lab.grid(**plans.QUICK | {"ops": "max", "width": 4})
    monkeypatch.setattr(steps, "RECORDED", planned)
    command = "reproduce", "--out", tmp_path, "--only", "steps"
    assert re.search(r"steps +2 ", output_of(*command, "--dry-run", run=script))
    assert list(tmp_path.iterdir()) == [own.folder]
    output_of(*command, "--list", run=script)
    assert [row["folder"] for row in rows_of(tmp_path / "runs.csv")] == ["'=own"]  # no formula
    output_of(*command, run=script)
    listed = [row["folder"] for row in rows_of(tmp_path / "runs.csv")]
    assert listed == ["'=own", *(s.name for s in planned)]
