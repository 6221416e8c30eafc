import ast
import sys

import pytest

from experiments.lab import studies
from tests.commands import ROOT, output_of

MAY_IMPORT = {
    "minigpt": {"numpy"} | {"torch", "transformers", "transformer_lens"},  # those only in lens.py
    "listops": {"hypothesis"},
    "kc": {"listops", "scipy", "tqdm"},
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


# The rooms of experiments/lab, from the bottom up. Each may import only those before it.
ROOMS = [
    "schema",
    "records",
    "training",
    "analysis",
    "sweeps",
    "figures",
    "probes",
    "interface",
    "studies",
    "report",
]
LAB = ROOT / "experiments" / "lab"


def rooms_used(path):
    return {name.split(".")[2] for name in imports(path) if name.startswith("experiments.lab.")}


def test_the_labs_imports_point_down():
    found = {path.relative_to(LAB).parts[0].removesuffix(".py") for path in LAB.rglob("*.py")}
    assert found == {*ROOMS, "released", "__init__"}
    for at, room in enumerate(ROOMS):
        allowed = {"records", room} if room == "analysis" else set(ROOMS[: at + 1])
        for path in [*LAB.glob(f"{room}.py"), *LAB.glob(f"{room}/*.py")]:
            assert rooms_used(path) <= allowed, path


def test_the_analysis_loads_without_the_trainer_and_the_trainer_without_the_analysis():
    code = "import sys, {}; print(*sys.modules)"
    assert "lab.training" not in output_of("-c", code.format("experiments.lab.analysis"))
    loaded = output_of("-c", code.format("experiments.train, experiments.steps")).split()
    assert {"scipy", "matplotlib"}.isdisjoint(loaded)


def test_the_report_knows_no_question_by_name():
    for path in [*LAB.glob("report/*.py"), LAB.with_name("report.py")]:
        assert {name.split(".")[3] for name in imports(path) if ".studies." in name} <= {"question"}
    modules = {path.stem for path in LAB.glob("studies/*.py")}
    assert modules - set(studies.NAMES) == {"__init__", "plain", "question", "script"}
