import shutil

import pytest

from minigpt import adam, heads, kernels, layers
from tests.gpu import host, namesakes

QUICK = namesakes.named(namesakes.QUICK)


@pytest.mark.skipif(not shutil.which(host.COMPILER), reason="there is no C++ compiler")
@pytest.mark.parametrize("case", QUICK)
def test_a_kernel_compiled_for_this_machine_equals_its_namesake(on_double, case):
    QUICK[case]()


def test_the_marked_formulas_are_those_with_a_kernel():
    functions = [each for module in (layers, heads, adam) for each in vars(module).values()]
    marked = {
        f.__name__ for f in functions if getattr(f, "__code__", None) is layers.one_hot.__code__
    }
    assert marked == set(kernels.__all__)
