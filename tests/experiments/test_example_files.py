"""A file of examples, as people save it, gives the examples of a plain file, or is refused."""

import csv
import gzip
import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.lab.data.sets import text_of
from experiments.lab.runs import planning
from listops.errors import Notice

PAIRS = [(f"gcd({a},{b})", f"{a % b},{b}") for a in range(7, 19) for b in range(2, 9)]
LINES = [f"{prompt}={completion}" for prompt, completion in PAIRS]
FRAME = pd.DataFrame(PAIRS, columns=["question", "answer"])
WHOLE = pd.DataFrame({"text": LINES})


def lines(each, *above):
    return "\n".join([*above, *(each.format(*pair, n=n) for n, pair in enumerate(PAIRS))])


def read(tmp_path, name, content, **given):
    path = tmp_path / name
    path.write_bytes(gzip.compress(content.encode()) if name.endswith("gz") else content.encode())
    return text_of(planning.resolve(examples=path, **given))


def examples(text):
    return sorted(text.training_file.equations())


SAME = {
    "pandas.csv": FRAME.to_csv(),
    "shuffled.csv.gz": FRAME.sample(frac=1, random_state=0).to_csv(sep=";"),
    "unnamed.csv": pd.DataFrame(PAIRS).to_csv(),
    "series.csv": pd.Series(LINES).to_csv(),
    "one-column.csv": WHOLE.to_csv(index=False),
    "indexed-column.tsv": WHOLE.to_csv(sep="\t"),
    "no-header.csv": FRAME.to_csv(index=False, header=False),
    "swapped.tsv": FRAME[["answer", "question"]].to_csv(sep="\t", index=False),
    "joined.csv": FRAME[:30].to_csv() + FRAME[30:].to_csv(),
    "titled.csv": "Divisors,,\r\n,,\r\n" + FRAME.to_csv(lineterminator="\r\n"),
    "r.csv": lines('"{n}","{}","{}"', '"Prompt","Completion"'),
    "records.jsonl": FRAME.reset_index().to_json(orient="records", lines=True),
    "ids.txt": lines('{{"id": {n}, "input": "{}=", "output": " {}\\n"}}'),
    "text.jsonl": lines('{{"text": "{}={}"}}'),
    "pairs.jsonl": lines('["{}", "{}"]'),
    "quoted.csv": lines('"{}={}",,'),
    "quoted.txt": lines('"{}={}"'),
    "unquoted.csv": lines("{}={}"),
    "tabs.txt": lines("{}\t{}"),
    "tabs-after-equals.txt": lines("{}=\t{}\t"),
    "header.txt": lines("{}={}", "Input = Output"),
    "comments.txt": lines("{}={}", "# seed=3, by gcd.py", "#todo", "// a=b", "# gcd(1,2)=1"),
}


@pytest.mark.parametrize("name", SAME)
def test_each_layout_gives_the_examples_of_a_plain_file(tmp_path, name):
    text = read(tmp_path, name, SAME[name])
    assert examples(text) == sorted(f"{line}\n" for line in LINES)
    assert text.settings.identity == read(tmp_path, "plain", "\n".join(LINES)).settings.identity


REFUSED = {
    "index.csv": (WHOLE.to_csv(header=False), "line 1: the numbers that start the lines"),
    "numbered.txt": (lines("{n}. {}={}"), "count the rows"),
    "aligned.txt": (lines("{n}    {}={}"), "count the rows"),
    "sparse.tsv": (lines("{n}{n}\t{}={}"), "first column could count the rows"),
    "tagged.csv": (lines("{n}{n}+1=2,easy"), "could part columns"),
    "three.tsv": (lines("{n}\t{}\t{}"), "line 1: it has 3 cells"),
    "numbers.tsv": (pd.DataFrame(PAIRS).to_csv(sep="\t", index=False), "pandas' header"),
    "unknown.tsv": (lines("{}\t{}", "pair\tremainder"), "line 1: it has letters"),
    "total.csv": (FRAME.to_csv(index=False) + "Total,7", "line 86: it has letters"),
    "two-prompts.jsonl": (lines('{{"instruction": "x", "input": "{}", "output": "{}"}}'), "each"),
    "chat.jsonl": (lines('{{"messages": [{{"content": "{}={}"}}]}}'), "no key prompt"),
    "array.json": (FRAME.to_json(orient="records", indent=1), "one object on each line"),
    "python.txt": (lines("{{'prompt': '{}', 'completion': '{}'}}"), "not valid JSON"),
    "struck-out.txt": (lines("{}={}") + "\n#gcd(1,2)=1", "line 85: it could be a comment"),
    "remark.txt": (lines("{}={}") + " # checked", "line 84: its # could start a comment"),
    "prompts.txt": (lines("{}="), "line 1: its completion is empty"),
    "null.jsonl": (lines('{{"prompt": "{}", "completion": null}}'), "completion is empty"),
    "short.csv": (FRAME.to_csv() + '84,"gcd(1,1)"', "line 86: its completion is empty"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_has_two_readings_or_none_is_refused(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(ValueError, match=cause) as error:
        read(tmp_path, name, content)
    assert name in str(error.value)


@pytest.mark.parametrize(
    "shape",
    ["#{n:b}=1", "{{{n}}}=[]", "{n},7=1", "{n} = x", '"{n}"+"1"="2"', "[{n}, 2]=3", "{n}=1;"],
)
def test_a_tasks_own_punctuation_is_kept(tmp_path, shape):
    given = [shape.format(n=n) + "\n" for n in range(100)]
    assert examples(read(tmp_path, "own.txt", "".join(given))) == sorted(given)


def test_a_grid_may_start_with_the_mark_of_a_comment(tmp_path):
    given = [f"{n:07b}".translate({48: ".", 49: "#"}) + f"={n % 3}\n" for n in range(100)]
    assert examples(read(tmp_path, "grids.txt", "# grids of 7\n" + "".join(given))) == sorted(given)


def test_a_later_row_that_reads_like_a_header_drops_no_row(tmp_path):
    pairs = [(f"w{n}", "a") for n in range(100)]
    pairs.insert(40, ("x", "a"))
    text = read(tmp_path, "letters.csv", "\n".join(map(",".join, pairs)))
    assert sorted(map(text.parted, examples(text))) == sorted(pairs)
    (tmp_path / "prompts.txt").write_text("w1\nx\nw2")
    assert [row.text for row in text.rows(str(tmp_path / "prompts.txt"))] == ["w1", "x", "w2"]


def test_another_column_is_named_as_passed_over(tmp_path):
    with pytest.warns(Notice, match="passed over.*: steps"):
        text = read(tmp_path, "more.csv", FRAME.assign(steps="none").to_csv())
    assert len(examples(text)) == len(PAIRS)


@settings(max_examples=40)
@given(st.text('="#,;\\{}[ é', min_size=1, max_size=6), st.sampled_from([",", ";", "\t", "json"]))
def test_cells_that_csv_or_json_wrote_come_back_as_they_were(tmp_path_factory, odd, how):
    pairs = [(f"{odd}{n}{odd}?".strip(), f"{n}{odd}".strip()) for n in range(100)]
    content = io.StringIO()
    if how == "json":
        content.writelines(json.dumps(dict(prompt=p, completion=c)) + "\n" for p, c in pairs)
    else:
        csv.writer(content, delimiter=how).writerows([("prompt", "completion"), *pairs])
    text = read(tmp_path_factory.mktemp("cells"), "cells", content.getvalue())
    assert sorted(map(text.parted, examples(text))) == sorted(pairs)
    assert text.separator == ("\t" if "=" in odd else "=")
