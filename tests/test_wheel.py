import shutil
from zipfile import ZipFile

from experiments import lab
from tests.commands import ROOT, output_of
from tests.manual import snippets


def test_the_wheel_is_light_and_holds_all_that_the_docs_read(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    for name in "setup.cfg", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    for package in "minigpt", "listops", "kc", "experiments":
        shutil.copytree(ROOT / package, source / package)
    output_of("-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 9e6
    ZipFile(wheel).extractall(site)

    code = [*snippets("lesson.md"), "print(lab.COMMITTED, len(lab.table()))"]
    folder, count = output_of("-c", "\n".join(code), cwd=site).rsplit(maxsplit=1)
    assert folder.startswith(str(site)) and int(count) == len(lab.find())
    output_of("-m", "experiments.explore", "--out", "page.html", cwd=site)
    assert (site / "experiments/lab/report/report.css").exists()
    # The only scripts that need weights, and one of another collection.
    for name in "inside", "mechanism", "attention":
        assert "Figure" in output_of(
            "-m", f"experiments.{name}", "--stored", "--out", "x", cwd=site
        )
