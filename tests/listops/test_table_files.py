import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from listops import read_table
from listops.errors import BadInput

ROWS = ((0, 1, 2), (2, 0, 1), (1, 1, 0))


def saved_by_numpy(**options):
    np.savetxt(text := io.StringIO(), ROWS, **options)
    return text.getvalue()


def read(folder, text, modulus=None):
    (folder / "t.csv").write_bytes(text.encode())
    return read_table(folder / "t.csv", modulus)


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2\n2  0 1\n 1 1 0",
        "\ufeff0;1;2;;\r\n2;0;1;;\r\n;;;;\r\n1;1;0;;\r\n",
        '"0","1","2"\n2.0, 0.0, 1.0\n\n1\t1\t0\n',
        "my operation,,\n0,1,2\n2,0,1\n1,1,0\n",
        ",,,\n,0,1,2\n,2,0,1\n,1,1,0\n",
        ",0,1,2\n0,0,1,2\n1,2,0,1\n2,1,1,0\n",  # pandas
        "   0  1  2\n0  0  1  2\n1  2  0  1\n2  1  1  0\n",
        '"","V1","V2","V3"\n"1",0,1,2\n"2",2,0,1\n"3",1,1,0\n',  # R
        "V1,V2,V3\n0,1,2\n2,0,1\n1,1,0\n",
        "#\t2\t0\t1\n1\t1\t2\t0\n0\t2\t0\t1\n2\t0\t1\t1\n",  # labels in another order
        "| * | 0 | 1 | 2 |\n|---|---|---|---|\n| 0 | 0 | 1 | 2 |\n|1|2|0|1|\n|2|1|1|0|\n",
        saved_by_numpy(header="a table of 3"),
        saved_by_numpy(delimiter=",", fmt="%d"),
        str(np.array(ROWS)),
        repr(np.array(ROWS, np.int8)),
        f"T := {json.dumps(ROWS)};",
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"name": "mine", "size": 3, "inner": {"rows": ROWS}}, indent=1),
        json.dumps(
            {"columns": [1, 0, 2], "index": [2, 1, 0], "data": [[1, 1, 0], [0, 2, 1], [1, 0, 2]]}
        ),
        "Table 2\nsep=;\n0;1;2\n2;0;1\n1;1;0\n[3 rows x 3 columns]\n",
        ",b0,b1,b2\n1,2,0,1\n2,1,1,0\n0,0,1,2\n",
        "X,u,w,v\nu,0,1,2\nw,2,0,1\nv,1,1,0\n",
        ",0,1,2\nfirst,0,1,2\nsecond,2,0,1\nthird,1,1,0\n",
        ",1,2,3\n1,0,1,2\n2,2,0,1\n3,1,1,0\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, text, 3) == ROWS


@pytest.mark.parametrize(
    "text, zero",
    [
        ("[ [ 1, 2, 3 ], [ 3, 1,\n 2 ], [ 2, 2, 1 ] ]", "1"),
        ("*  u w v\n +------\nu| u w v\nw| v u w\nv| w w u\n", "u"),  # Sage
        ("*,E,B,A\nA,B,B,E\nE,E,B,A\nB,A,E,B\n", "E"),
        (json.dumps({"elements": [*"uwv"], "table": [[*"uwv"], [*"vuw"], [*"wwu"]]}), "u"),
        ("*,5,1,3\n1,5,1,3\n3,3,5,1\n5,1,3,3\n", "1"),
    ],
)
def test_elements_with_other_names_become_digits(tmp_path, text, zero):
    with pytest.warns(UserWarning, match=f"counts from {zero},"):
        assert read(tmp_path, text) == ROWS


@pytest.mark.filterwarnings("ignore::listops.errors.Notice")
@given(M=st.sampled_from([2, 3, 4, 12]), first=st.integers(0, 1), data=st.data())
def test_a_numbered_table_is_the_same_in_any_order(tmp_path_factory, M, first, data):
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    table = random.integers(0, M, (M, M))
    row, column = data.draw(st.sampled_from([("", ""), ("a", ""), ("x_", "x_"), ("a=", "b=")]))
    down, across = random.permutation(M), random.permutation(M)
    lines = [
        [data.draw(st.sampled_from(["", "*", "a\\b"])), *(f"{column}{b + first}" for b in across)]
    ]
    lines += [
        [f"{row}{a + first}", *(f"{column}{x + first}" for x in table[a, across])] for a in down
    ]
    title = data.draw(st.sampled_from(["", "Table 1\n", "# of 2 or 3\n"]))
    text = title + "\n".join(map(data.draw(st.sampled_from(",;\t |")).join, lines))
    assert np.array_equal(read(tmp_path_factory.getbasetemp(), text), table)


@pytest.mark.parametrize("rule", [max, min, lambda a, b: (a + b - 1) % 4, lambda a, b: a * b % 4])
def test_a_first_row_that_counts_is_no_label(tmp_path, rule):
    rows = tuple(tuple(rule(a, b) for b in range(4)) for a in range(4))
    assert read(tmp_path, "\n".join(",".join(map(str, row)) for row in rows)) == rows


def test_digits_from_ten_on_are_numbers_or_letters(tmp_path):
    rows = tuple(tuple((a + b) % 36 for b in range(36)) for a in range(36))[::-1]
    for spell in str, lambda x: np.base_repr(x, 36):
        assert read(tmp_path, "\n".join(" ".join(map(spell, row)) for row in rows)) == rows


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "holds no table"),
        ("0,", "has 1"),
        ("0 1\n" * 10_000, "far more"),
        ("0 1 2\n1 2\n2 0 1", "line 2: the table is ragged"),
        ("0 1\n1 2 0\n2 0 1", "line 1: the table is ragged"),
        ("0,1\n0,1\n1,0", "3 rows of 2 entries"),  # a header, or a row too many
        ("0,1,2\n1,2,0", "2 rows of 3 entries"),
        ("0,2\n1,1", "line 1: the entry 2 is outside modulus 2"),
        ("1,2,1\n2,2,1\n1,1,2", "from 0 or from 1"),
        ("0,0,1\n0,1,0\n1,1,1", "empty the corner"),
        (",u,v\nv,0,1\nu,1,1", "two orders"),
        (",u,v\nu,u,v\nw,v,v", "label 'w'"),
        (",u,v\nu,u,v\nv,v,w", "line 3: 'w' is not"),
        ("b0,b10,b2\n0,1,2\n2,0,1\n1,1,0", "order of their numbers"),
        ("*,u,v\nu,u,v\nv,v,u\n*,p,q\np,p,p\nq,q,p", "must be square"),
        ('{"a": [[0, 1], [1, 0]], "b": [[0, 0], [0, 1]]}', "holds 2"),
        ('{"carrier": [1, 0], "rows": [[0, 1], [1, 1]]}', "'carrier' could hold labels"),
        ('{"rows": [[0, 1], [1, 1]]', "not valid JSON"),
        ("0,1\n1,-1", "line 2: the entry -1 is outside"),
        ("0,1\n1,0.5", "line 2: '0.5' is not a whole number"),
        ("0,x,2\n1,1,0\n2,0,1", "line 1: 'x' is not"),
        ("0,1,2\n1,,0\n2,0,1", "line 2: '' is not"),
        ("*,0,0\n0,0,1\n1,1,0", "'0' stands twice"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, text)


def test_a_modulus_that_is_given_must_be_the_tables(tmp_path):
    with pytest.raises(BadInput, match="has 2 rows, but the modulus is 10"):
        read(tmp_path, "0 1\n1 0", 10)


@pytest.mark.filterwarnings("ignore::listops.errors.Notice")
@given(st.text('012A,;\t \n\n#[]{}"x.-|', max_size=40))
def test_any_text_gives_a_square_or_one_line(tmp_path_factory, text):
    try:
        rows = read(tmp_path_factory.getbasetemp(), text)
    except BadInput as error:
        assert len(str(error).splitlines()) == 1 and "t.csv" in str(error)
    else:
        assert {len(row) for row in rows} == {len(rows)} and np.max(rows) < len(rows)
