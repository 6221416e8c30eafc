"""A model on every expression, against decoding each one."""

import json
from unittest.mock import patch

import pytest

import listops
from experiments import lab
from experiments.lab.probes import exhaustion
from experiments.lab.runs import asking
from experiments.lab.training import scoring
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import train

LEARNED = lab.COMMITTED / "max-w12-l2-s3-295f40339d76a824"


@pytest.mark.parametrize(
    "changes", [{}, {"no_steps": True}, {"batching": "windows", "context": 16, "steps": 1500}]
)
def test_it_finds_just_the_failures_of_decoding_by_the_formulas(tmp_path, monkeypatch, changes):
    sizes = dict(modulus=4, repeats=True, steps=300, learning_rate=1e-2, width=12, layers=2)
    run = train(tmp_path / "run", **sizes | changes)
    texts = list(listops.every(run.settings.task(), 4))
    with patch.object(scoring, "stack_of", lambda model: model.stack):
        tried = asking.attempts(run, [asking.equation(run, text) for text in texts])
    wrong = [(text, x.written) for text, x in zip(texts, tried, strict=True) if not x.exact]
    assert 20 < len(wrong) < len(texts) - 20

    monkeypatch.setattr(exhaustion, "AT_ONCE", 70)
    monkeypatch.setattr(exhaustion, "LISTED", 20)
    done = script("audit", "--run", run.folder, "--leaves", 4, "--out", tmp_path)
    found = json.loads((tmp_path / "audit.json").read_text())
    assert (done.returncode, found["checked"], found["failed"]) == (1, len(texts), len(wrong))
    assert [(x["expression"], x["written"]) for x in found["failures"]] == wrong[:20]
    assert found["right_up_to"] == sum(map(str.isdigit, wrong[0][0])) - 1
    assert found["layouts"]["(..)"] == {"checked": 16, "failed": sum(len(x) == 5 for x, _ in wrong)}
    assert wrong[0][1] in done.stdout and "((..)(..))" in done.stdout


def test_a_model_without_a_failure_passes_alone_and_in_a_table():
    said = output_of("audit", "--run", LEARNED, "--leaves", 2, run=script)
    assert said == "right on all 100 expressions of up to 2 leaves\n"
    said = output_of("audit", "--results", LEARNED, "--leaves", 2, run=script)
    assert said.splitlines()[1].split() == ["max", "12", "2", "0"]


def test_a_size_that_would_take_hours_is_refused_with_its_count():
    nested = 10 + 10**2 + 10**3
    assert_refused(script("audit", "--run", LEARNED, "--leaves", 99), f"{nested**2 + nested**3:,}")
    assert_refused(script("audit", "--run", LEARNED, "--leaves", 1), "leaves")
    assert_refused(script("audit", "--leaves", 2), "--run")


def test_ask_names_the_rows_that_fail(tmp_path):
    (tmp_path / "rows.txt").write_text("Source\n(+12)\n\n(*12)\nmin(1, 2)\n(+34)\n")
    said = output_of("ask", "--run", LEARNED, "--file", tmp_path / "rows.txt", run=script)
    (failure,) = (line for line in said.splitlines() if line.startswith("line"))
    assert failure.startswith("line 5: wrote s(-12)>") and failure.endswith("s(-12)>1=1e")
