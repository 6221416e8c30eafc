import csv
import gzip
import io
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import listops
from listops.errors import BadInput
from listops.expressions import in_symbols
from listops.operations import STANDARD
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


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@given(notes=st.lists(st.text('a1 ,;\t"\n([', max_size=5), min_size=4, max_size=4), data=st.data())
@settings(max_examples=15)
def test_columns_are_found_by_their_headers(tmp_path_factory, delimiter, quoting, notes, data):
    names = data.draw(st.permutations(["", "Source", "TARGET", "text"]))
    text = io.StringIO()
    writer = csv.DictWriter(text, names, delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    for at, ((source, label), note) in enumerate(zip(ROWS, notes, strict=True)):
        writer.writerow({"": at, "Source": source, "TARGET": label, "text": note})
    rows = read(tmp_path_factory.getbasetemp(), text.getvalue())
    assert [row[1:] for row in rows] == [(t, x) for t, (_, x) in zip(TREES, ROWS, strict=True)]


@pytest.mark.parametrize(
    "content, label",
    [
        ("Source,Target,Note\nmax(3, 7),7,\n", 7),
        ("id,label,expression\n5,7,max(3, 7)\n", 7),
        ("Source\nmax(3, 7)\n", None),
        (',Source\n0,"[MAX 3, 7]"\n', None),
        ('Source , Target\n "(+37)" , "7"\n', 7),
        ("max_10,(,3,7,),=,7,<eos>\n", 7),
        ("Source\tTarget\nmax_10,(,3,7,)\t7\n", 7),
        ("7\t[MAX 3 7 X\n", 7),
        ("Source,Target\nMAX(3,7),7\n", 7),
        ('\t"Target";"Source"\n"7";"(+37)"\n', 7),
        ('"Source"\t"Target"\n"1"\t"[MAX 3 7 ]"\t7\n', 7),
        ('"My\nnote",Source,Target\nx,(+37),7\n', 7),
        ("7.000e+00;(+37)\n", 7),
        ("Inputs,Answers\n(+37),7\n", 7),
        ("Expressions\nof 2026 (draft), by me\nsep=;\nSource;Target\n(+37);7\n# the end\n", 7),
        ("sep=,\n# max, mostly\n7,(+37)\n", 7),
        ("#,Source,Target,Kind\n# 1,(+37),7,text\n", 7),
        ('{"id": 1, "label": 7, "tokens": 4, "Source": "max(3, 7)"}\n', 7),
        ('{"target": "7", "source": ["[MAX", 3, 7, "]"]}\n', 7),
    ],
)
def test_a_table_as_it_is_typed(tmp_path, content, label):
    assert [row[1:] for row in read(tmp_path, content)] == [(listops.parse("(+37)"), label)]


@pytest.mark.parametrize(
    "content, message",
    [
        ("input,text,label\n", "line 1: columns 1 .input. and 2 .text. could each"),
        ("Source,Target\n(+12),2,5\n", "line 2: more text than the header has columns"),
        ('Source,Note\n(+12),"a\n(+34),b\n', "line 2: a quote"),
        ('Source,Note\n(+12),"a\n(+34),"b\n', "line 2: a quote"),
        ("0\n(+12)\n", "line 1: '0' could be pandas' header"),
        ("Source\n(+1\n(+12)\n", "line 2: unbalanced"),
        ("Target,Source\n2,(+12)\n#N/A,(+34)\n", "line 3: a label is one digit"),
        ('{"Source": "(+12)"}\n{"Source": \n', "line 2: not valid JSON"),
        ('[\n{"Source": "(+12)"}\n]', "line 1: .*one object a line"),
        ("max_20,(,3,7,),=,7,<eos>\n", "line 1: unknown operator 'max_20'"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("content", ["text,y\n(+12),7\n", '{"input": "(+12)", "y": 7}'])
def test_other_columns_are_named_if_none_has_the_labels(tmp_path, content):
    with pytest.warns(UserWarning, match="passed over: 'y'"):
        assert read(tmp_path, content)[0].label is None


def test_a_gz_file_is_read_and_a_cut_one_is_named(tmp_path):
    (path := tmp_path / "rows.tsv.gz").write_bytes(whole := gzip.compress(b"2\t(+12)\n"))
    assert [row.label for row in listops.read(path)] == [2]
    for content in whole[:-9], b"(+12)", whole[:12] + b"\xff" * 20:
        path.write_bytes(content)
        with pytest.raises(BadInput, match=r"rows\.tsv\.gz"):
            list(listops.read(path))


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_is_read_once(name):
    command = [sys.executable, "-m", "listops", "solve", "--file", name]
    assert subprocess.check_output(command, input=b"(+12)\n(+34)", cwd=ROOT) == b"2\n4\n"


PIECES = [
    *'0127 ()[]+-/%~*,;\t"\n\r=>.seX{}:#\xa0\0é٣',
    "max",
    "max_10",
    "[MED",
    "Source",
    "Target",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "(+12)", "<eos>", "Source,Target\n"])).map("".join)


@given(TEXTS | st.text())
@settings(max_examples=200)
def test_any_text_gives_a_tree_or_one_line(text):
    try:
        tree = listops.parse(text)
    except BadInput as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert listops.parse(in_symbols(tree)) == tree


@pytest.mark.filterwarnings("ignore::listops.errors.Notice")
@given(TEXTS.map(str.encode) | st.binary())
@settings(max_examples=200)
def test_any_file_gives_rows_or_one_line(tmp_path_factory, content):
    try:
        rows = read(tmp_path_factory.getbasetemp(), content)
    except BadInput as error:
        assert len(str(error).splitlines()) == 1 and "rows.txt" in str(error)
    else:
        task = replace(STANDARD, modulus=36)
        assert rows and all(listops.evaluate(row.expression, task) in range(36) for row in rows)
