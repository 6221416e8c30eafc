"""The report and the plan, on the committed records and on a user's own."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from experiments import report, reproduce
from experiments.lab import plan, records, results, runs, workers
from experiments.lab.report import beyond
from experiments.lab.settings import under
from tests.commands import ROOT, assert_refused, output_of, python, script
from tests.experiments import planted
from tests.experiments.test_studies import in_this_process, leave_figures_empty
from tests.experiments.tiny import contents, tiny


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.targets, self.ids, self.text = set(), [], set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.targets += [value for key, value in attributes if key in ("src", "href")]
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


def test_the_committed_records_give_the_verdicts_that_the_docs_state(tmp_path):
    output_of(ROOT / "experiments/report.py", "--out", "report", cwd=tmp_path)
    checked_page(tmp_path / "report")
    claims = json.loads((tmp_path / "report/claims.json").read_bytes())
    assert [claim["id"] for claim in claims] == [f"C{n}" for n in range(1, 15)]
    assert all(claim["evidence"] for claim in claims)
    text = (ROOT / "docs/findings.md").read_text("utf-8")
    stated = re.findall(r"^\| (C\d+) \|[^|]*\| \*\*(\w+)\*\*", text, re.MULTILINE)
    assert stated == [(claim["id"], claim["verdict"]) for claim in claims]


def test_the_committed_records_are_all_planned_all_used_and_small():
    found = results.read(report.COMMITTED)
    assert not found.left_out
    assert set(found.folders) <= {s.identity for part in plan.parts(Path()).values() for s in part}
    assert sum(path.stat().st_size for path in report.COMMITTED.rglob("*.json")) < 12e6


def test_a_recorded_run_trains_again_to_the_same_result(tmp_path):
    """Another processor rounds differently and training magnifies that, so later is looser."""
    settings = under(ops="max", width=4, seed=0)
    (folder,) = report.COMMITTED.glob(f"*-{settings.identity}")
    then, now = records.read_record(folder), runs.run(settings, tmp_path)
    for key in "tokens", "baseline", "training_data":
        assert now[key] == then[key]
    first = [record["history"][0]["train_loss"] for record in (now, then)]
    assert first[0] == pytest.approx(first[1], abs=0.01)
    assert now["validation_loss"] == pytest.approx(then["validation_loss"], abs=0.03)
    assert now["accuracy"] == pytest.approx(then["accuracy"], abs=0.05)


def test_a_users_own_runs_get_a_report_and_their_names_stay_text(tmp_path):
    for width in 4, 6, 8:
        runs.run(tiny(ops="max", width=width), tmp_path / "mine" / str(width))
    (tmp_path / "mine" / "<script>&").mkdir()
    (tmp_path / "mine" / "<script>&" / "checkpoint.npz").touch()
    before = contents(tmp_path / "mine")
    said = output_of(
        "report", "--results", tmp_path / "mine", "--out", tmp_path / "report", run=script
    )
    assert "3 runs: 0 supported, 0 contradicted, 14 undecided" in said
    page = checked_page(tmp_path / "report")
    assert "<script>&: unfinished" in page.text and "30 steps of 8" in page.text
    assert contents(tmp_path / "mine") == before


def test_a_folder_without_runs_is_refused_and_nothing_is_written(tmp_path):
    done = python("-m", "experiments.report", "--results", tmp_path, "--out", tmp_path / "report")
    assert_refused(done, tmp_path, "no finished run")
    assert not any(tmp_path.iterdir())


def test_the_whole_plan_trains_resumes_and_fills_every_section(tmp_path, monkeypatch):
    """At a few steps a run, with one seed of the narrowest width of each kind of run."""
    sizes = {"steps": 4, "batch": 2, "warmup": 0, "validation_equations": 2, "test_equations": 4}

    def shrunk(tasks, widths, seeds=3, **own):
        small = own | sizes | {"train_equations": own.get("train_equations", 45_000) // 500}
        return [under(ops=task, width=4, **small) for task in tasks]

    monkeypatch.setattr(plan, "grid", shrunk)
    monkeypatch.setattr(workers, "on_this_machine", in_this_process)
    monkeypatch.setattr(reproduce.estimate, "seconds", lambda to_do: 3600 * len(to_do))
    out = tmp_path / "study"
    said = output_of("reproduce", "--out", out, "--only", "tasks", "--dry-run", run=script)
    assert "about 15.0 hours of work" in said and not out.exists()
    output_of("reproduce", "--out", out, run=script)
    trained = contents(out)
    said = output_of("reproduce", "--out", out, run=script)
    assert "about 0.0 hours of work" in said and contents(out) == trained

    leave_figures_empty(monkeypatch)
    output_of("report", "--results", out, "--out", tmp_path / "report", run=script)
    page = checked_page(tmp_path / "report")
    assert page.text.count("No answer") == 1  # no model has learned, so none is looked inside
    drawn = {path.stem.rpartition("_")[0] for path in (tmp_path / "report").glob("*.png")}
    assert {"mixtures", "transfer", "steps", "random_tasks", "nesting"} <= drawn


@pytest.mark.parametrize(
    ("gain", "words"), [(0.5, "helps, 0.50"), (-0.2, "hurts"), (0, "no clear")]
)
def test_an_answer_follows_its_runs(gain, words, monkeypatch):
    monkeypatch.setattr(beyond.courses, "short_equations", lambda curves: ("", None))
    found = [
        planted.run(
            task, 32, seed, 0.3 + (gain + planted.wobble(seed) / 99) * joint, flat_share=0.5
        )
        for joint, task in enumerate(["sum", "max,med,sum"])
        for seed in range(3)
    ]
    setup = planted.results(found).setups()[results.DISTINCT]
    assert words in beyond.short_equations(setup).sentence


def test_learning_rates_are_compared_at_the_widest_width_that_has_both(monkeypatch):
    monkeypatch.setattr(beyond.courses, "dynamics", lambda curves, columns: ("", None))
    usual = [planted.run("max,med,sum", width, 0, 5 / width) for width in (16, 50, 64)]
    slower = [planted.run("max,med,sum", width, 0, 0.9, learning_rate=1e-3) for width in (16, 50)]
    assert beyond.learning_rate(planted.results(usual).setups()[results.DISTINCT]) is None
    answer = beyond.learning_rate(planted.results(usual + slower).setups()[results.DISTINCT])
    assert answer.sentence.startswith("At width 50,")
    assert "rate 0.005, 0.100" in answer.sentence and "rate 0.001, 0.900" in answer.sentence
