"""The functions, given what people pass them."""

import numpy as np
import pytest

import listops
from listops import Node, Task
from listops.errors import BadInput


@pytest.mark.parametrize(
    "text, symbols",
    [
        ("[SUM 4 [SUM_MOD 8 [summod 1 2 ] ] ]", "(%4(%8(%12)))"),
        ("[MEDIAN 1 5, 2]", "(~152)"),
        ("[MAX 2 [MIN 3 4 X X", "(+2(-34))"),
        ("(SM 1 (MEDIAN 2 3))", "(%1(/23))"),
        ("min_10,(,1,med_10,(,2,3,),),=,min_10,(,1,3,),=,1,<eos>", "(-1(/23))"),
        ("add_10 ( 8 7 ) =", "(%87)"),
    ],
)
def test_published_spellings(text, symbols):
    assert str(listops.parse(text)) == symbols


def test_the_split_is_that_of_the_expression_in_any_notation():
    for a in range(10):
        for b in range(10):
            forms = f"sum({a}, {b})", f"(% {a} {b})", f"s(%{a}{b})>", Node("%", (a, b))
            assert len(set(map(listops.split_of, forms))) == 1
    with pytest.raises(BadInput):
        listops.split_of("hello")


@pytest.mark.parametrize("operands", [(36, 3), (-1, 3), ("12", 3), (1.5, 3), (True, 3), ()])
def test_an_operand_that_is_no_digit_is_refused(operands):
    for function in listops.equation, listops.steps, listops.evaluate, listops.split_of:
        with pytest.raises(BadInput):
            function(Node("%", operands))
    with pytest.raises(BadInput):
        Task("all3").apply("%", operands)


def test_a_digit_outside_the_tasks_modulus_is_refused():
    for function in listops.equation, listops.steps, listops.evaluate:
        for tree in Node("%", (12, 3)), 12:
            with pytest.raises(BadInput, match="modulus 10"):
                function(tree)


def test_numpys_integers_are_digits_and_a_name_is_a_task():
    tree = Node("%", (np.int64(7), Node("+", tuple(np.array([1, 9], np.uint8)))))
    assert type(listops.evaluate(tree, "all3")) is int
    assert listops.equation(tree, "all3") == "s(%7(+19))>(%79)>6=6e"
    assert list(listops.generate("max", 2)) == list(listops.generate(Task("max"), 2))
    assert listops.held_out("max", 2) == listops.held_out(Task("max"), 2)
