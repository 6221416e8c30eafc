"""The report and the plan, on the committed records and on a user's own."""

import csv
import json
import re
import shutil
import sys
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from experiments import reproduce
from experiments.lab import records, studies
from experiments.lab.analysis import before, claim, results
from experiments.lab.figures import sizes
from experiments.lab.studies import plain
from experiments.lab.studies.question import Question, crossed
from experiments.lab.sweeps import runs, sweep
from experiments.lab.training.settings import under
from tests.commands import ROOT, assert_refused, output_of, python, script
from tests.experiments import planted
from tests.experiments.tiny import TINY, contents, tiny


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.targets, self.ids, self.text = set(), [], set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.targets += [value for key, value in attributes if key in ("src", "srcset", "href")]
        self.ids |= {value for key, value in attributes if key == "id"}

    def handle_data(self, text):
        self.text += text


def checked_page(out):
    """It needs nothing outside its folder, and every link leads somewhere."""
    page = Page(out / "index.html")
    assert page.tags.isdisjoint({"script", "link", "iframe"})
    files = {target for target in page.targets if not target.startswith("#")}
    assert files == {path.name for path in out.glob("*.png")}
    assert {target[1:] for target in page.targets if target.startswith("#")} <= page.ids
    return page


def summary_of(figure):
    """What is drawn, in place of the pixels, which are slow to make."""
    return [
        [(line.get_xydata().tolist(), line.get_color()) for line in ax.lines] for ax in figure.axes
    ]


def check_the_table_beside_the_study(findings, text):
    row = r"^\| (\w+) \| (symbolic|revised)[^|]*\| (.+) \| (.+) \| (.+) \|$"
    rows = re.findall(row, findings, re.MULTILINE)
    assert len(rows) == 7
    for task, law, implied, *shares in rows:
        task = results.ALL3 if task == "all3" else task
        assert re.search(rf"\n{task}, by the study's {law} law +about {implied}\n", text)
        for reading, share in zip(("as we read it", "on unseen equations"), shares, strict=True):
            cells = re.split(r"  +", re.search(rf"\n{task}, {reading}.*", text)[0])
            assert cells[-2 if law == "symbolic" else -1] == share


def test_the_docs_and_each_script_agree_with_the_report(tmp_path, monkeypatch, empty_figures):
    """In one test, since all three rest on the same fits and probes."""
    empty_figures.setattr(Figure, "savefig", lambda f, file, **_: file.write(b"%r" % summary_of(f)))
    output_of("report", "--out", tmp_path / "report", "--workers", 1, run=script)
    page = checked_page(tmp_path / "report")
    claims = json.loads((tmp_path / "report/claims.json").read_bytes())
    assert [each["id"] for each in claims] == [f"C{n}" for n in range(1, 15)]
    opening = page.text.partition("This page rests on")[0]
    for each in claims:
        row = f"{each['id']}{each['plain']}{each['outcome']}"
        assert row in opening and (f"{row}with a caveat" in opening) == bool(each["caveats"])
        assert all(f"Caveat: {caveat}" in page.text for caveat in each["caveats"])

    findings = (ROOT / "docs/findings.md").read_text("utf-8")
    stated = re.findall(r"^\| (C\d+) \|[^|]*\| \*\*([\w ]+)\*\*", findings, re.MULTILINE)
    assert stated == [(each["id"], each["outcome"]) for each in claims]
    text = " ".join((findings + (ROOT / "README.md").read_text("utf-8")).replace("−", "-").split())
    number = r"-?\d+(?:[,.]\d+)*×?"
    figures = re.findall(rf"{number} \({number} to {number}\)|at (?:least|most) {number}", text)
    assert len(figures) > 40 and [each for each in figures if each not in page.text] == []
    check_the_table_beside_the_study(findings, page.text)

    out = shutil.copytree(records.COMMITTED, tmp_path / "study")
    monkeypatch.setattr(sweep, "stacks", lambda runs: pytest.fail("trains") if list(runs) else [])
    for name in studies.NAMES:
        own = [name] if (ROOT / f"experiments/{name}.py").exists() else ["question", name]
        output_of(*own, "--recorded", "--out", out, run=script)
        tables = re.split(r"\n*Under protocol .*\n*", (out / f"{name}.txt").read_text("utf-8"))
        assert tables[0] and all(each in page.text for each in tables)
    drawn, reported = (
        {p.name: p.read_bytes() for p in f.glob("*.png")} for f in (out, tmp_path / "report")
    )
    own = {"headline.png", "narrow.png", "figure-1-layers.png", "figure-2-layers.png"}
    own |= {f"figure-{n}.png" for n in range(1, 7)}
    assert drawn | {name: reported[name] for name in own} == reported


def test_the_committed_records_are_all_planned_all_used_all_listed_and_small(tmp_path):
    found = results.read(records.COMMITTED)
    assert not found.left_out
    stored = {run["identity"]: run for curve in found.curves.values() for run in curve.runs}
    parts = reproduce.parts()
    assert set(stored) == {identity for part in parts.values() for identity in part}
    assert sum(path.stat().st_size for path in records.COMMITTED.rglob("*.*")) < 40e6

    reproduce.write_list(records.COMMITTED, tmp_path / "runs.csv")
    listed = (records.COMMITTED / "runs.csv").read_text("utf-8")
    assert listed == (tmp_path / "runs.csv").read_text("utf-8"), "run reproduce.py --list"
    rows = {row["folder"]: row for row in csv.DictReader(listed.splitlines())}
    assert {name: (float(row["exact"]), int(row["steps"])) for name, row in rows.items()} == {
        run["folder"].name: (run["exact"], run["steps"]) for run in stored.values()
    }


def test_a_recorded_run_trains_again_to_the_same_result(tmp_path, monkeypatch):
    """Another processor rounds differently and training magnifies that, so later is looser."""
    monkeypatch.setenv("CC", "false")  # it was recorded on NumPy
    settings = under(ops="max", width=4, seed=0)
    (folder,) = records.COMMITTED.glob(f"*-{settings.identity}")
    then, now = records.read_record(folder), runs.run(settings, tmp_path)
    for key in "tokens", "baseline", "training_data":
        assert now[key] == then[key]
    first = [record["history"][0]["train_loss"] for record in (now, then)]
    assert first[0] == pytest.approx(first[1], abs=0.01)
    assert now["validation_loss"] == pytest.approx(then["validation_loss"], abs=0.03)
    assert now["accuracy"] == pytest.approx(then["accuracy"], abs=0.05)


def test_a_users_own_runs_get_a_report_and_their_names_stay_text(tmp_path, empty_figures):
    for width in 4, 6, 8:
        runs.run(tiny(ops="max", width=width), tmp_path / "mine" / str(width))
    (tmp_path / "mine" / "<script>&").mkdir()
    (tmp_path / "mine" / "<script>&" / "checkpoint.npz").touch()
    saved = contents(tmp_path / "mine")
    flags = "--results", tmp_path / "mine", "--out", tmp_path / "report", "--workers", 1
    said = output_of("report", *flags, run=script)
    assert "3 runs: 14 not tested" in said
    page = checked_page(tmp_path / "report")
    assert "<script>&: unfinished" in page.text and "--steps 30" in page.text
    assert contents(tmp_path / "mine") == saved


def test_a_folder_without_runs_is_refused_and_nothing_is_written(tmp_path):
    done = python("-m", "experiments.report", "--results", tmp_path, "--out", tmp_path / "report")
    assert_refused(done, tmp_path, "no finished run")
    assert not any(tmp_path.iterdir())


def test_a_baseline_of_the_users_own_is_judged_for_robustness(tmp_path, monkeypatch):
    own = {"steps": 500, "batch": 8}
    for run in planted.curve("max", 3e3, **own) + planted.curve("med", 9e3, **own):
        folder = tmp_path / "mine" / run.pop("folder")
        records.write_record(folder, planted.whole(run))
    monkeypatch.setattr(studies, "NAMES", ["operations"])
    flags = "--results", tmp_path / "mine", "--baseline", folder, "--out", tmp_path
    output_of("report", *flags, "--workers", 2, run=script)  # the one test with real workers
    order = json.loads((tmp_path / "claims.json").read_bytes())[1]
    assert (order["outcome"], order["parts"][0]["verdict"]) == ("not tested", "supported")
    assert "500 steps of 8" in order["parts"][0]["budget"]


def test_a_new_question_appears_in_its_script_in_reproduce_and_in_the_report(
    tmp_path, monkeypatch, no_workers
):
    @claim("X1", "nowhere")
    def easier(curves):
        """The lower median is easier"""
        yield before("lower before upper", curves["med", "lower"], curves["med", "upper"])

    arms = {("med", tie): {"ops": "med", "median": tie} for tie in ("upper", "lower")}
    baseline = {name: value for name, value in TINY.items() if name != "width"}
    recorded = {"ties": crossed(arms, plain.grid(["med"], [4, 6], 1, **baseline))}
    question = Question("Does the tie matter?", arms, sizes.compared, [easier], recorded=recorded)
    question = replace(question, baselines={"tiny": baseline}, uses="all")
    monkeypatch.setitem(sys.modules, f"{studies.__name__}.ties", SimpleNamespace(QUESTION=question))
    monkeypatch.setattr(studies, "NAMES", [*studies.NAMES, "ties"])

    out = tmp_path / "runs"
    said = output_of("reproduce", "--out", out, "--only", "ties", "--dry-run", run=script)
    assert re.search(r"ties +4 +4 ", said) and not out.exists()
    output_of("reproduce", "--out", out, "--only", "ties", run=script)
    assert len((out / "runs.csv").read_text("utf-8").splitlines()) == 5
    trained = contents(out)
    output_of("question", "ties", "--recorded", "--out", out, run=script)
    assert trained.items() < contents(out).items()
    monkeypatch.setattr(studies, "NAMES", ["ties"])
    assert "X1" in output_of("report", "--results", out, "--out", tmp_path / "report", run=script)
    assert "Does the tie matter?" in checked_page(tmp_path / "report").text
    assert (out / "ties.png").read_bytes() == (tmp_path / "report/ties.png").read_bytes()


@pytest.mark.parametrize(
    ("gain", "verdict"), [(0.5, "supported"), (-0.2, "contradicted"), (0, "undecided")]
)
def test_a_question_beyond_the_claims_follows_its_runs(gain, verdict):
    found = [
        planted.run(task, 32, seed, 0.3 + (gain + planted.wobble(seed) / 99) * at, flat_share=0.5)
        for at, task in enumerate(["sum", "max,med,sum"])
        for seed in range(3)
    ]
    (part,) = studies.load("short_equations").beyond(
        planted.setups("short_equations", found)["laptop"]
    )
    assert (part.verdict, part.estimate.value) == (verdict, pytest.approx(gain))


def test_learning_rates_are_compared_at_the_widest_width_that_has_both():
    usual = [planted.run("max,med,sum", width, 0, 5 / width) for width in (16, 50, 64)]
    slower = [planted.run("max,med,sum", w, 0, 0.9, learning_rate=5e-3 / 3) for w in (16, 50)]
    curves = planted.setups("learning_rate", usual + slower)["laptop"]
    assert "at width 50," in curves.budget
    assert [curve.final("sum") for curve in curves.values()] == [{0: 0.1}, {}, {0: 0.9}, {}]
