import shutil
from zipfile import ZipFile

from experiments import lab
from tests.commands import ROOT, output_of
from tests.test_docs import snippets


def test_the_wheel_is_light_and_holds_all_that_the_docs_read(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    )
    output_of("-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 9e6
    ZipFile(wheel).extractall(site)

    code = [*snippets("lesson.md"), "print(lab.COMMITTED, len(lab.table()))"]
    folder, count = output_of("-c", "\n".join(code), cwd=site).rsplit(maxsplit=1)
    assert folder.startswith(str(site)) and int(count) == len([*lab.COMMITTED.glob("*/")])
    output_of("-m", "experiments.explore", "--out", "page.html", cwd=site)
    for probe in "attention", "inside":  # the only parts of the report that need weights
        assert "Figure" in output_of(
            "-m", f"experiments.{probe}", "--recorded", "--out", folder, cwd=site
        )
