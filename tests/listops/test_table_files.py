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
        json.dumps(ROWS),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, text, 3) == ROWS


def test_digits_from_ten_on_are_numbers_or_letters(tmp_path):
    rows = tuple(tuple((a + b) % 36 for b in range(36)) for a in range(36))[::-1]
    for spell in str, lambda x: np.base_repr(x, 36):
        assert read(tmp_path, "\n".join(" ".join(map(spell, row)) for row in rows)) == rows


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "holds no table"),
        ("0", "has 1"),
        ("0 1\n" * 10_000, "far more"),
        ("0 1 2\n1 2\n2 0 1", "line 2: the table is ragged"),
        ("0 1\n1 2 0\n2 0 1", "line 1: the table is ragged"),
        ("0,1\n0,1\n1,0", "3 rows of 2 entries"),  # a header, or a row too many
        ("0,1,2\n1,2,0", "2 rows of 3 entries"),
        ("1,2\n2,1", "line 1: the entry 2 is outside modulus 2"),
        ("0,1\n1,-1", "line 2: the entry -1 is outside"),
        ("0,1\n1,0.5", "line 2: '0.5' is not a whole number"),
        ("x,1,2\n1,2,0\n2,0,1", "line 1: 'x' is not"),
        ("0,1,2\n1,,0\n2,0,1", "line 2: '' is not"),
        (",0,0\n0,0,1\n1,1,0", "line 1: '' is not"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, text)


def test_a_modulus_that_is_given_must_be_the_tables(tmp_path):
    with pytest.raises(BadInput, match="has 2 rows, but the modulus is 10"):
        read(tmp_path, "0 1\n1 0", 10)


@given(st.text('012A,;\t \n\n#[]"x.-|', max_size=40))
def test_any_text_gives_a_square_or_one_line(tmp_path_factory, text):
    try:
        rows = read(tmp_path_factory.getbasetemp(), text)
    except BadInput as error:
        assert len(str(error).splitlines()) == 1 and "t.csv" in str(error)
    else:
        assert {len(row) for row in rows} == {len(rows)} and np.max(rows) < len(rows)
