"""The study's figures and the page's answers, on records with the answer planted."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.markers import CARETDOWN, CARETLEFT, CARETRIGHT, CARETUP
from matplotlib.text import Text
from scipy.spatial.distance import pdist

import listops
from experiments.lab import records, studies
from experiments.lab.analysis import ALL3
from experiments.lab.analysis.results import Results
from experiments.lab.analysis.transitions import Transition
from experiments.lab.figures import emergence, labels, plots, redrawn, sizes
from experiments.lab.probes import embeddings, measures
from experiments.lab.report import opening, sections
from experiments.lab.report.pictures import Pictures
from experiments.lab.report.pieces import Report
from tests.experiments import planted

PAPER = {"protocol": "paper"}


def drawn(number, runs):
    report = Report(Path(), None, Pictures(Path()))
    vars(report)["results"] = Results(runs)
    return redrawn.compose(report.panels(number))


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def stars(ax):
    """By the task's colour."""
    return {x.get_color(): x.get_xydata()[0, 0] for x in ax.lines if x.get_marker() == "*"}


def test_figure_1_marks_the_transitions_at_the_studys_setting_and_names_what_it_lacks():
    runs = planted.curve("max", 3e3, **PAPER) + planted.curve("med", 9e3, **PAPER)
    figure = drawn("1", runs + planted.curve("sum", 5e4))  # sum is under another protocol
    expected = {plots.colour("max"): 3e3, plots.colour("med"): 9e3}
    assert [stars(ax) for ax in figure.axes] == [pytest.approx(expected, rel=0.01)] * 2
    assert "sum alone" in figure.get_supxlabel() and "max alone" not in figure.get_supxlabel()


def test_figure_1_says_which_bar_stands_for_an_unbounded_interval():
    runs = planted.curve("max", 3e3, **PAPER) + planted.curve("med", 9e3, seeds=1, **PAPER)
    assert "its bar is cut off: med alone." in " ".join(drawn("1", runs).get_supxlabel().split())


@pytest.mark.parametrize("upright", [False, True])
@pytest.mark.parametrize(
    ("low", "high", "bar", "cut"),
    [
        (1500, 2500, [1500, 2500], []),
        (400, 13_500, [400, 13_500], []),
        (1500, 20_000, [1500, 13_500], [13_500]),
        (100, 2500, [400, 2500], [400]),
        (0, np.inf, [400, 13_500], [400, 13_500]),
    ],
)
def test_an_interval_ends_in_an_arrow_just_where_it_is_cut_short(low, high, bar, cut, upright):
    ax = Figure().subplots()
    sizes.draw_transition(ax, Transition(2000, low, high, None, 600, 9000), 1, "k", upright)
    interval, *arrows, _ = ax.lines
    assert interval.get_xydata()[:, int(upright)].tolist() == bar
    outwards = {400: (CARETLEFT, CARETDOWN), 13_500: (CARETRIGHT, CARETUP)}
    found = [(arrow.get_xydata()[0, int(upright)], arrow.get_marker()) for arrow in arrows]
    assert found == [(end, outwards[end][upright]) for end in cut]


def test_each_layer_count_is_fitted_apart():
    runs = planted.curve("max", 3e3, layers=1, **PAPER)
    runs += planted.curve("max", 2e4, layers=4, **PAPER)
    found = {ax.get_title(): [*stars(ax).values()] for ax in drawn("1-layers", runs).axes}
    assert found == {
        "1 layer": [pytest.approx(3e3, rel=0.01)],
        "4 layers": [pytest.approx(2e4, rel=0.01)],
    }


def test_figure_6_pools_every_seed_without_any_weights(tmp_path):
    random, runs = np.random.default_rng(0), []
    for task, seed in ((task, seed) for task in (ALL3, "sum") for seed in range(3)):
        runs.append(run := planted.run(task, 128, seed, 1.0, layers=3, **PAPER))
        run["folder"] = tmp_path / run["identity"]
        lean = seed * (task == ALL3)  # so all3 has the mean 1, and the variance 1 + 2/3
        layer = {
            name: measures.summarised(random.normal(sign * lean, 1, 5_000))._asdict()
            for name, sign in (("attn", 1), ("ffn", -1))
        }
        kept = {"token_cosines": [], "layers": [layer | {"operand_share": 0}]}
        records.write_measures(run["folder"], run["identity"], kept)
    figure = drawn("6", runs)
    effects = [float(ax.get_title().split("= ")[1].replace("−", "-")) for ax in figure.axes]
    assert effects == pytest.approx([0.75**0.5, -(0.75**0.5)], abs=0.03)
    assert "3 seeds" in words(figure) and not figure.get_supxlabel()


def test_a_vector_figure_keeps_its_text_and_a_pdf_embeds_the_font(tmp_path):
    figure, (ax,) = plots.panels(1)
    ax.set(xlabel="parameters", xticks=[], yticks=[])
    for suffix in "pdf", "svg":
        link = Pictures(tmp_path, suffix).save(figure, "a.png", "")
        assert f'href="a.{suffix}"' in link and 'src="a.png"' in link
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/ToUnicode" in pdf and b"/Type3" not in pdf
    assert ">parameters</text>" in (tmp_path / "a.svg").read_text("utf-8")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("learns", "said"), [(9_000, "too soon"), (10**9, "does not help")], ids=["late", "never"]
)
def test_the_page_says_whether_sum_lacks_patience(learns, said):
    runs = []
    for seed in range(3):
        end = 1.0 if learns < 12_000 else 0.1
        run = planted.run("sum", 48, seed, end, learns={"sum": learns}, past_stop=True, **PAPER)
        runs.append(run | {"at_stop": planted.run("sum", 48, seed, 0.1, steps=4_000, **PAPER)})
    answer = " ".join(studies.load("plateau").answer(planted.setups("plateau", runs)["paper"]))
    assert said in answer and "4,000" in answer and "12,000" in answer


def test_a_seed_that_ended_early_is_not_counted_with_those_that_had_time_to_learn():
    runs = []
    for seed, (steps, end) in enumerate([(12_000, 1.0), (12_000, 1.0), (6_000, 0.1)]):
        late = {"learns": {"sum": 9_000}, "steps": steps, "past_stop": True}
        run = planted.run("sum", 48, seed, end, **late, **PAPER)
        runs.append(run | {"at_stop": planted.run("sum", 48, seed, 0.1, steps=4_000, **PAPER)})
    brief, _ = studies.load("plateau").answer(planted.setups("plateau", runs)["paper"])
    assert "12,000 training steps, 2 of 2 seeds leave guessing, and 2 reach" in brief
    assert "6,000 training steps, 0 of 1 seeds leave guessing, and 0 reach" in brief


def test_a_colour_bar_never_reads_minus_zero():
    _, (ax,) = plots.panels(1)
    cosines = np.array([[1, 0.5, -0.001], [0.5, 1, 0.2], [-0.001, 0.2, 1]])
    embeddings.draw_cosines(ax, [cosines], "012", zoomed=True)
    assert [text.get_text() for text in ax.images[0].colorbar.ax.get_yticklabels()] == ["0", "0.5"]


def test_the_best_check_is_listed_only_where_it_differs():
    runs = [planted.run("sum", 64, seed, last, **PAPER) for seed, last in enumerate([0.09, 0.4])]
    for run in runs:
        run["at_best"] = {"step": 5_500, "by_task": {"sum": {"accuracy": 0.41}}}
    page = "".join(sections.best_checks(Results(runs)))
    assert "seed 0" in page and "0.090" in page and "0.410" in page and "5,500" in page
    assert "seed 1" not in page and "1 of 2" in page


def test_the_pages_example_is_worked_out_as_the_models_do():
    asked, *steps = map(listops.parse, opening.EXAMPLE)
    assert listops.equation(asked).startswith(f"s{asked}>{steps[0]}>{steps[1]}=")


def test_labels_of_points_that_coincide_keep_apart():
    _, (ax,) = plots.panels(1)
    ax.set(xlim=(0, 2), ylim=(0, 2))
    labels.place(ax, [(str(number), 1, 1) for number in range(15)])
    offsets = [(0, 0), *(text.xyann for text in ax.texts)]
    assert len(offsets) == 16 and pdist(offsets).min() >= labels.ROOM


def test_numbers_of_equal_transitions_keep_apart_and_off_their_interval():
    _, (ax, _) = plots.panels(2)
    fits = dict.fromkeys(["max", "min"], Transition(2000, 1500, 2500, None, 500, 9000))
    sizes.draw_against(ax, dict.fromkeys(fits, 150), fits)
    offsets = np.array([text.xyann for text in ax.texts])
    assert [text.get_text() for text in ax.texts] == ["1", "2"]
    assert pdist(offsets).min() >= labels.ROOM and abs(offsets[:, 0]).min() >= labels.SIZE


@pytest.mark.parametrize("width", [redrawn.HALF[0], redrawn.WIDTH])
def test_a_key_with_long_labels_stays_inside_its_figure(width):
    figure = Figure((width, 4), layout="constrained")
    marks = [emergence.mark(f"sum, taught with max and med {n}", "o") for n in range(11)]
    emergence.key(figure.subfigures(), marks)
    (legend,) = figure.legends
    box = legend.get_window_extent()
    assert len(legend.get_texts()) == 11 and 0 <= box.x0 < box.x1 <= figure.bbox.width
