import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import listops
from listops.strategies import expressions

NAMES = {"+": "max", "-": "min", "/": "med", "%": "sum", "*": "prod"}
ORIGINAL = {"+": "MAX", "-": "MIN", "~": "MED", "%": "SM"}


def written(tree, form, names, between):
    if isinstance(tree, int):
        return str(tree)
    operands = between.join(written(each, form, names, between) for each in tree.operands)
    return form.format(names[tree.symbol], operands)


@given(expressions("max,min,med,sum,prod"))
def test_every_notation_gives_the_same_tree(tree):
    call = written(tree, "{}({})", NAMES, ", ")
    equation = listops.equation(tree)
    for text in (
        str(tree),
        " ".join(str(tree)),
        call,
        call.upper(),
        call.replace("(", " ( "),
        written(tree, "({}, {})", NAMES, ","),
        written(tree, "({} {})", NAMES, " "),
        equation,
        listops.prompt_of(equation),
        f"s{tree}=",
    ):
        assert listops.parse(text) == tree


@given(expressions("max,min,sum,med-floor"))
def test_round_brackets_mean_nothing_in_the_original_notation(tree):
    assert listops.parse(written(tree, "[{} {} ]", ORIGINAL, " ")) == tree
    assert listops.parse(written(tree, "( ( [{} {} ) ] )", ORIGINAL, " ) ")) == tree


def test_the_original_median_is_an_operation_of_its_own():
    assert listops.evaluate(listops.parse("[MED 2 9 ]")) == 5
    assert listops.evaluate(listops.parse("med(2, 9)")) == 9


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        ("(+12", "never closed, at character 1"),
        ("(+12))", "nothing to close, at character 6"),
        ("[MAX 1 2", "never closed"),
        ("()", "empty brackets"),
        ("(+1(%))", "empty brackets"),
        ("max()", "empty brackets"),
        ("[MAX ]", "empty brackets"),
        ("(12)", "without an operator"),
        ("(^12)", "unknown operator '^'"),
        ("mean(1, 2)", "unknown operator 'mean'"),
        ("[MODE 1 2 ]", "unknown operator 'MODE'"),
        ("max(12, 3)", "not '12', at character 5"),
        ("(max, 12, 3)", "not '12'"),
        ("[MAX 12 3 ]", "not '12'"),
        ("(+, 12, 3)", "unexpected ','"),
        ("12", "more than one digit"),
        ("max(1.5, 2)", "unexpected '.'"),
        ("3+4", "named first, as in sum(3, 4), at character 2"),
        ("max(sum(1, 2) * 3)", "'*' follows an operand"),
        ("max 3 7", "'max' needs its operands in round brackets, as in max(3, 7), at character 1"),
        ("max[3, 7]", "'max' needs its operands in round brackets"),
        ("max(1, SUM 2)", "'SUM' needs its operands"),
        ("max(-1, 2)", "unexpected '-'"),
        ("max(1,,2)", "unexpected ','"),
        ("max(,1)", "unexpected ','"),
        ("max(1,)", "missing after the comma"),
        ("max(٣, 1)", "unexpected"),
        ("(+12)(+34)", "after the end"),
        ("s(+12)>2", "does not end like"),
        ("s(+12)>2=222e", "does not end like"),
        ("s(+12)>2=2es(+34)>4=4e", "does not end like"),
    ],
)
def test_a_fault_is_named_with_its_place(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        listops.parse(text)


def test_the_limits_are_exact():
    deepest = "(%1" * 200 + ")" * 200
    assert str(listops.parse(deepest)) == deepest
    assert listops.evaluate(listops.parse(deepest)) == 0
    with pytest.raises(ValueError, match="nesting deeper"):
        listops.parse(f"(+{deepest})")
    longest = "(*" + "9" * 999_997 + ")"
    assert listops.evaluate(listops.parse(longest)) == 9
    with pytest.raises(ValueError, match="longer than"):
        listops.parse(longest + " ")


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"()[],+% 017se>=", "max", "SM"]), max_size=12).map("".join))
def test_any_text_is_refused_cleanly_or_keeps_all_its_digits(text):
    tree = None
    with contextlib.suppress(ValueError):
        tree = listops.parse(text)
    if tree is not None:
        assert re.findall(r"\d", str(tree)) == re.findall(r"\d", re.split("[>=]", text)[0])
