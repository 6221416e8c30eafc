"""A number is of what the user took it to be of: these rows, this step, these weights."""

import shutil

import numpy as np
import pandas as pd
import pytest

import listops
import minigpt
from experiments import budget, explore, lab
from experiments.lab.probes import measures
from listops.errors import Notice
from tests.commands import output_of, script
from tests.experiments import planted
from tests.experiments.tiny import train

pytestmark = pytest.mark.usefixtures("no_workers", "empty_figures")


@pytest.fixture(scope="module")
def curve(tmp_path_factory):
    """Width 8 learns at step 1,100, and is scored every 200 steps."""
    out = tmp_path_factory.mktemp("curve")
    for width, at in (4, 1e9), (6, 1e9), (8, 1_100), (12, 400), (16, 200):
        planted.run("max", width, 0, planted.learns(at), steps=2_000).write(out)
    return out


@pytest.mark.parametrize("call", [lab.fit, lab.plot])
@pytest.mark.parametrize(
    "column, value, score",
    [
        ("fitted_accuracy", 0.5, "fitted_accuracy"),
        ("fitted_accuracy", np.nan, "fitted_accuracy"),
        ("exact", 0.5, "exact"),
        ("parameters", 7, "exact"),
        ("ops", "min", "exact"),
    ],
)
def test_a_row_whose_edit_a_fit_would_pass_over_is_refused(curve, call, column, value, score):
    frame = pd.DataFrame(lab.table(curve))
    frame.loc[2, column] = value
    for rows in frame, frame.to_dict("records"):
        with pytest.raises(ValueError, match=f"a row has {column} {value}"):
            call(rows, score=score)


def test_rows_may_pass_through_a_file_and_gain_or_change_other_columns(curve, tmp_path):
    pd.DataFrame(lab.table(curve)).to_csv(tmp_path / "rows.csv")
    frame = pd.read_csv(tmp_path / "rows.csv").assign(seconds=0, mine=1)
    assert lab.fit(frame) == lab.fit(frame[["folder"]]) == lab.fit(curve)


def test_a_fit_between_two_scored_steps_says_which_it_used(curve, recwarn):
    at_1000, at_1200 = lab.fit(curve, steps=1_000), lab.fit(curve, steps=1_200)
    assert at_1000 != at_1200 and not recwarn
    with pytest.warns(Notice, match="not scored at step 1,199 count as at step 1,000"):
        assert lab.fit(curve, steps=1_199) == at_1000


def test_the_table_of_budgets_has_only_steps_that_were_scored():
    runs = [planted.run("max", width, 0, planted.learns(width), steps=1_500) for width in (4, 6, 8)]
    table, *_ = lab.Page.of("budget", budget.show, lab.Runs(runs)).blocks
    assert [row["steps"] for row in table] == [200, 400, 600, 800, 1_000, 1_200, 1_400]


def test_a_search_that_is_redrawn_names_the_runs_that_it_lacks(tmp_path):
    command = "sweep", "--tasks", "max", "--quick", "--search", "--out", tmp_path
    said = output_of(*command, run=script)
    assert output_of(*command, "--redraw", run=script) == said
    gone = list(tmp_path.glob("*-s1-*"))
    for folder in gone:
        shutil.rmtree(folder)
    done = script(*command, "--redraw")
    assert gone and done.returncode == 1 and all(folder.name in done.stderr for folder in gone)
    assert "runs are missing" in done.stdout


def test_a_figure_is_redrawn_in_each_format_that_lies_beside_the_new_numbers(tmp_path):
    command = "sweep", "--tasks", "max", "--quick", "--out", tmp_path
    output_of(*command, "--format", "pdf", "--seeds", 1, run=script)
    (tmp_path / "sweep.pdf").write_text("of one seed")
    output_of(*command, run=script)
    assert (tmp_path / "sweep.pdf").read_text() != "of one seed"


def test_python_parts_a_deeper_test_set_as_the_command_does(tmp_path):
    run = lab.load(explore.SUM)
    with pytest.warns(Notice, match="inside.*outside"):
        found = run.score("sum", depth=3, count=200)
    said = output_of(
        "ask", "--run", run.folder, "--ops=sum", "--depth=3", "--count=200", run=script
    )
    rows = [line.split() for line in said.splitlines() if line.startswith("any")]
    for (_, accuracy, *_, count), part in zip(rows, found["parts"].values(), strict=True):
        assert (accuracy, int(count)) == (f"{part['accuracy']:.3f}", part["count"])
    assert [*found["by_depth"].values()] == [found["parts"]["inside"], found["parts"]["outside"]]
    assert found["parts"]["outside"]["accuracy"] < 0.3 < found["accuracy"] < 0.7

    (tmp_path / "rows.txt").write_text("\n".join(listops.held_out("sum", 200, depth=3)))
    parts = run.score(file=tmp_path / "rows.txt")["parts"]
    assert parts["outside"] == found["parts"]["outside"]


def test_a_probe_reads_the_weights_and_not_what_was_stored_of_earlier_ones(tmp_path):
    run = train(tmp_path / "run", ops="sum")
    measures.write(run)
    stored, model = measures.read(run), run.model
    line = np.outer(np.arange(10) - 4.5, np.ones(8)) + 0.01 * np.eye(10, 8)
    model.parameters["token_embedding"][:10] = line
    minigpt.save(model, run.weights, minigpt.storage.load_with_notes(run.weights)[1])

    def order():
        output_of("embeddings", "--run", run.folder, "--out", tmp_path, run=script)
        return pd.read_json(tmp_path / "embeddings.json").order[0]

    assert order() == pytest.approx(1)
    with pytest.warns(Notice, match="of other weights"):
        assert measures.read(lab.load(run))["token_cosines"][0] > 0.999
    run.weights.unlink()
    assert order() < 0.99 and measures.read(lab.load(run)) == stored
