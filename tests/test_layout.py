import ast
import sys

import pytest

from tests.commands import ROOT

MAY_IMPORT = {
    "minigpt": {"numpy"},
    "listops": {"hypothesis"},
    "kc": {"listops", "scipy"},
    "experiments": {"minigpt", "listops", "kc", "distributed"}
    | {"numpy", "scipy", "matplotlib", "tqdm", "threadpoolctl"},
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    found = {
        name.split(".")[0] for path in (ROOT / package).rglob("*.py") for name in imports(path)
    }
    assert found - sys.stdlib_module_names - MAY_IMPORT[package] == {package}


def test_nothing_imports_a_script_and_only_the_strategies_import_hypothesis():
    for package in MAY_IMPORT:
        for path in (ROOT / package).rglob("*.py"):
            for name in imports(path):
                assert not name.startswith("experiments") or name.startswith("experiments.lab"), (
                    path
                )
                assert not name.startswith("hypothesis") or path.name == "strategies.py", path


def test_no_script_is_named_like_another_module():
    scripts = {path.stem for path in (ROOT / "experiments").glob("*.py")}
    assert scripts.isdisjoint({*sys.stdlib_module_names, *MAY_IMPORT, *MAY_IMPORT["experiments"]})
