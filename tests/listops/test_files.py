import csv
import io

import pytest

import listops
from tests.commands import ROOT

ROWS = [("max(3, min(7, 4))", 4), ("(%12(%34))", 0), ("[MED 2 9 ]", 5), ("7", 7)]
TREES = [listops.parse(text) for text, _ in ROWS]
OUTSIDE = ROOT.parent / "shared" / "data" / "listops-nyu-2000.tsv"

SAVINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "spaces": lambda text: "  " + text.replace("\n", " \n  "),
    "no last newline": str.rstrip,
    "empty cells": lambda text: ",,\n" + text.replace("\n", ",,\n") + '"",""\n',
}


def read(tmp_path, content):
    path = tmp_path / "rows.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(listops.read(path))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", ["plain", "original", "arena", "swapped"])
def test_every_layout_reads_the_same_however_it_was_saved(tmp_path, layout, saving):
    cells = {
        "plain": [[text] for text, _ in ROWS],
        "original": [[label, text] for text, label in ROWS],
        "arena": [["Source", "Target"], *ROWS],
        "swapped": [["target", "source"], *([float(label), text] for text, label in ROWS)],
    }[layout]
    labels = [None if layout == "plain" else label for _, label in ROWS]
    for delimiter in "\t,;":
        for quoting in csv.QUOTE_MINIMAL, csv.QUOTE_ALL:
            text = io.StringIO()
            csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(
                cells
            )
            rows = read(tmp_path, SAVINGS[saving](text.getvalue()))
            assert [row.expression for row in rows] == TREES
            assert [row.label for row in rows] == labels


def test_an_equation_states_a_label_and_a_prompt_does_not(tmp_path):
    rows = read(tmp_path, "s(+12)>2=5e\n\ns(+12)>\n")
    assert [(row.line, row.label) for row in rows] == [(1, 5), (3, None)]


@pytest.mark.parametrize(
    "content, message",
    [
        ("\n\n", "no expressions"),
        ("Source\tTarget\n", "no expressions"),
        ("(+12)\n\n(+1\n", "line 3: unbalanced"),
        ("2\t(+12)\n(+12)\n", "line 2: expected a label"),
        ("2\t(+12)\n\t(+12)\n", "line 2: expected a label"),
        ("12\t(+12)\n", "line 1: a label is one digit"),
        ("(+12)\t2\n", "line 1: .*Source"),
        ("My title\n2\t(+12)\n", "line 1: .*a file starts with"),
        ("2.5\t(+12)\n", "line 1: a label is one digit"),
        ("2\t(+12)\t5\n", "line 1: more text"),
        ("3\ts(+12)=2e\n", "line 1: the label is 3"),
        ("(+12)\n".encode("utf-16"), "line 1: not UTF-8"),
        (b"(+12)\n(+1\xa02)\n", "line 2: not UTF-8"),
        pytest.param("(+12)\n(+" + "1" * 1_000_000 + ")\n", "line 2: longer than", id="long"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.skipif(not OUTSIDE.exists(), reason="the original dataset is not beside the project")
def test_the_original_dataset_gets_its_published_labels():
    published = [int(line[0]) for line in OUTSIDE.read_text().splitlines()]
    assert [listops.evaluate(row.expression) for row in listops.read(OUTSIDE)] == published
