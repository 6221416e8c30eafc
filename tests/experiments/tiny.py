"""Settings that train in a fraction of a second."""

from experiments.lab import grids
from experiments.lab.settings import flag_of

TINY = {"width": 8, "layers": 1, "steps": 30, "warmup": 5, "batch": 8}
TINY |= {"train_equations": 300, "validation_equations": 20, "test_equations": 20}
TINY_FLAGS = [word for name, value in TINY.items() for word in (flag_of(name), str(value))]


def tiny(**changes):
    return grids.resolve(**{"ops": "all3"} | TINY | changes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
