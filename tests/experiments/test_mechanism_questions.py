"""The two questions on the mechanism: their stored measures, and their verdicts in known worlds."""

import json
import shutil

import pytest

from experiments.lab import records
from experiments.lab.analysis import ALL3
from experiments.lab.probes import mechanism_measures
from experiments.lab.probes.mechanism_measures import Mechanism, Point
from experiments.lab.studies import forming, mechanisms
from tests.commands import output_of, script
from tests.experiments import planted


def run_in(folder):
    return records.read_record(folder) | {"folder": folder}


def test_every_committed_model_that_has_learned_is_measured():
    runs = [run_in(path.parent) for path in records.COMMITTED.glob(f"*/{records.MODEL}")]
    wanted = sorted(filter(mechanism_measures.is_wanted, runs), key=lambda run: run["parameters"])
    stored = [mechanism_measures.of(run, measuring=False) for run in wanted]
    assert len(wanted) > 15 and all(stored)
    fresh = mechanism_measures.fresh(wanted[0]["folder"])
    assert stored[0].frequencies == fresh["frequencies"]
    for name in "accuracy", "kept", "dropped", "control":
        assert stored[0].scores[name] == pytest.approx(fresh[name], abs=0.01)


def test_the_file_stands_in_for_the_kept_models(tmp_path, no_workers, empty_figures):
    command = "question", "forming", "--quick", "--seeds", 1, "--out", tmp_path
    said = output_of(*command, run=script)
    assert "from max,med, seed 0" in said
    output_of("measure", "--results", tmp_path, "--mechanisms", run=script)
    for folder in tmp_path.glob("sum-*"):
        shutil.rmtree(folder / "steps")
        (folder / records.MODEL).unlink()
    assert output_of(*command, "--redraw", run=script) == said

    path = folder / records.MECHANISM
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"heads": [{}]}))
    with pytest.warns(UserWarning, match=f"{records.MECHANISM}.*damaged"):
        assert mechanism_measures.of(run_in(folder), measuring=True) is None


def test_the_report_names_the_models_that_it_did_not_measure(tmp_path):
    (tmp_path / records.MODEL).touch()
    run = planted.run("sum", 48, 0, 1, protocol="repeats") | {"folder": tmp_path}
    (said,) = mechanisms.show(planted.setups("mechanisms", [run])["repeats"])
    assert "measure.py --mechanisms" in said and said.endswith(": 1.")


def verdicts(monkeypatch, question, runs):
    monkeypatch.setattr(mechanism_measures, "of", lambda run, measuring: run["planted"])
    parts = question.tests(planted.setups(question.__name__.split(".")[-1], runs)["repeats"])
    return [part.verdict for part in parts if part.estimate.measured]


@pytest.mark.parametrize(
    "needed, control, expected",
    [
        (5, 0.95, ["undecided", "supported", "contradicted", "supported", "undecided"]),
        (3, 0.5, ["supported", "supported", "undecided", "undecided", "undecided"]),
    ],
    ids=["sum alone is a table", "both use waves"],
)
def test_a_table_is_told_from_waves(monkeypatch, needed, control, expected):
    runs = []
    for task, count, level in ("sum", needed, control), (ALL3, 3, 0.5):
        for seed in range(4):  # the last has not learned, and would spoil any interval
            noise = planted.wobble(seed) / 100 if seed < 3 else 9
            scores = {"kept": 0.95 + noise, "control": level, "explained": 0.8 + noise}
            run = planted.run(task, 48, seed, float(seed < 3), protocol="repeats")
            runs.append(run | {"planted": Mechanism(list(range(count)), scores, [])})
    assert verdicts(monkeypatch, mechanisms, runs) == expected


def test_what_a_parent_hands_on_and_what_ends_the_plateau(monkeypatch):
    """Attention is there early with a parent, and comes with accuracy. Frequency 1 only falls."""
    runs = []
    for arm, learns in (forming.ALONE, 6_000), (forming.FIXED, 2_000):
        for seed in range(3):
            points = [
                Point(step, *[0.1 + 0.8 * (step >= learns + 500 * seed)] * 4, 1 / step)
                for step in range(500, 9_000, 500)
            ]
            own = forming.BASELINE | forming.ARMS[arm]
            run = planted.run(width=32, seed=seed, accuracy=1, **own)
            runs.append(run | {"planted": Mechanism([], {}, points)})
    expected = ["supported", "supported", "undecided", "contradicted"]
    assert verdicts(monkeypatch, forming, runs) == expected
