import ast
import re
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from types import ModuleType

import pytest

from tests.commands import ROOT
from tests.manual import text_of

MAY_IMPORT = {
    "minigpt": {"numpy", "psutil"} | {"torch", "transformers", "transformer_lens"},  # in lens.py
    "listops": {"hypothesis"},
    "kc": {"listops", "scipy", "tqdm"},
    "experiments": {"minigpt", "listops", "kc", "distributed", "loky", "psutil"}
    | {"numpy", "scipy", "matplotlib", "tqdm", "threadpoolctl"},
}
# What lab/ holds. Each may import only from itself and from those before it.
LAB = (
    *("keywords", "curriculum", "protocols", "settings", "archives", "records"),
    *("stats", "transitions", "display", "data", "training", "runs"),
    *("plots", "probes", "explorer", "sweeps", "report", "__init__"),
)
SCRIPTS = sorted((ROOT / "experiments").glob("*.py"))


def imports(path):
    """Wherever they stand, so also those in a function or for annotations alone."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_packages_import_one_way(package):
    for path in (ROOT / package).rglob("*.py"):
        found = {name.split(".")[0] for name in imports(path)}
        assert found - sys.stdlib_module_names - MAY_IMPORT[package] <= {package}, path
        assert "hypothesis" not in found or path.name == "strategies.py", path


def test_the_library_imports_one_way_and_no_script():
    lab = ROOT / "experiments/lab"
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in lab.rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        place = LAB.index(path.relative_to(lab).parts[0].removesuffix(".py"))
        allowed = tuple(f"experiments.lab.{name}." for name in LAB[: place + 1])
        names = {name for name in imports(path) if name.startswith("experiments")}
        assert [name for name in names if not f"{name}.".startswith(allowed)] == [], path
        graph[module] = {name if name in paths else name.rpartition(".")[0] for name in names}
    TopologicalSorter(graph).prepare()  # within a folder too


def test_the_map_of_the_code_has_the_library_in_that_order():
    text = text_of("code.md").split("## The library")[1].split("\n## ")[0]
    rows = [line.split("|")[1] for line in text.splitlines() if line.startswith("| `")]
    assert re.findall(r"`(\w+)", " ".join(rows)) == list(LAB[:-1])


def names_used(path):
    """Each dotted name that a script imports, or reaches from an import."""
    imported = {name.rpartition(".")[2]: name for name in imports(path)}
    yield from imported.values()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in imported and rest.replace(".", "").isidentifier():
                yield f"{imported[first]}.{rest}"


def test_scripts_use_only_what_the_library_offers_to_everyone():
    private = set()
    for path in SCRIPTS:
        for name in names_used(path):
            package, *parts = name.split(".")
            if package != "experiments" or parts in ([], ["__path__"]):
                continue
            assert parts[0] == "lab", (path, name)
            owner = import_module("experiments.lab")
            for part in parts[1:]:
                if isinstance(owner, ModuleType) and part not in getattr(owner, "__all__", ()):
                    private.add(name)
                owner = getattr(owner, part)
    assert not private


def test_no_script_is_named_like_another_module():
    modules = {*sys.stdlib_module_names, *MAY_IMPORT, *MAY_IMPORT["experiments"]}
    assert modules.isdisjoint(path.stem for path in SCRIPTS)
