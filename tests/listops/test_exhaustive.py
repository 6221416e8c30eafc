from itertools import islice
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

import listops
from listops import Task
from listops.exhaustive import count


def catalan(n):
    return comb(2 * n - 2, n - 1) // n


def dissections(n, k):
    """Kirkman and Cayley's count of the trees with n leaves and k operations."""
    return comb(n - 2, k - 1) * comb(n + k - 1, k - 1) // k


@pytest.mark.parametrize(
    "task, leaves, depth, operands, expected",
    [
        (Task("all3"), 3, 2, 3, 3 * 10**2 + (3 + 2 * 3**2) * 10**3),
        (Task("max", modulus=3), 9, 1, 4, 3**2 + 3**3 + 3**4),
        (Task("max", modulus=2), 10**9, 2, 3, (2 + 12) ** 2 + (2 + 12) ** 3),
        (Task("max", modulus=2), 7, 9, 2, sum(catalan(n) * 2**n for n in range(2, 8))),
        (
            Task("max,sum", modulus=2), 5, 9, 9,
            sum(dissections(n, k) * 2**k * 2**n for n in range(2, 6) for k in range(1, n)),
        ),
    ],
)  # fmt: skip
def test_counts_follow_the_formulas(task, leaves, depth, operands, expected):
    found = list(listops.every(task, leaves, depth, operands))
    assert len(found) == len({*found}) == expected == count(task, min(leaves, 20), depth, operands)
    sizes = [(sum(map(str.isdigit, text)), len(text)) for text in found]
    assert sizes == sorted(sizes)


@given(st.integers(2, 5), st.integers(1, 3), st.integers(2, 4), st.integers(0, 99))
def test_it_holds_just_what_the_generator_can_draw(leaves, depth, operands, seed):
    task = Task("min,sum", modulus=2)
    found = {*listops.every(task, leaves, depth, operands)}
    for text in listops.generate(task, 50, seed=seed, depth=depth, operands=operands):
        assert (text in found) == (sum(map(str.isdigit, text)) <= leaves)
    assert len(found) == count(task, leaves, depth, operands)


def test_it_is_lazy_but_refuses_at_once():
    assert list(islice(listops.every("sum", 10**6, 200, 50), 2)) == ["(%00)", "(%01)"]
    for sizes in {"leaves": 1}, {"depth": 0}, {"operands": 1}:
        pytest.raises(ValueError, listops.every, "sum", **sizes)
