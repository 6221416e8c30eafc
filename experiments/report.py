"""Which of the study's claims hold? Writes a page, its figures and claims.json. Trains nothing."""

import pkgutil
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import experiments
from experiments import lab
from listops import console
from listops.errors import BadInput, notice

FLAGS = {
    "--results": dict(type=Path, metavar="DIR", help="runs at any depth (default: the project's)"),
    "--workers": lab.flags.WORKERS["--workers"],
}


def draw(job: tuple[str, lab.Runs], out: Path, format: str) -> lab.Page:
    name, runs = job
    threadpool_limits(1)  # the other cores draw other pages
    page = lab.Page.of(name, import_module(f"experiments.{name}").show, runs)
    if page.study_figure:
        page.figures[f"figure-{page.study_figure}"] = page.figures.pop(name)
    page.save(out, "png", format)
    page.runs = lab.Runs()  # which need not travel back
    return page


def place(page: lab.Page) -> tuple[str, int, str]:
    """The main figures come first, then the study's other claims, and then our own questions."""
    figures = [name for name in page.pictures if name.startswith("figure-")]
    claims = [int(part.claim[1:]) for part in page.parts if part.claim in lab.claims.CLAIMS]
    return min(figures, default="other"), min(claims, default=99), page.name


def main() -> None:
    given = lab.flags.parse(__doc__, lab.flags.OUT, FLAGS, lab.flags.FORMAT)
    names = (module.name for module in pkgutil.iter_modules(experiments.__path__))
    scripts: dict[str, Any] = {name: import_module(f"experiments.{name}") for name in names}
    with warnings.catch_warnings(record=True) as caught:
        found = lab.find(given.get("results"))
        for run in (stale := found.where(lambda run: run.edited)):
            notice(f"left out: {run.name}: today's code differs in the {run.edited[0]}")
        found = found.where(lambda run: run not in stale)
        jobs = {
            name: lab.runs_for(found, getattr(script, "FULL", ()), script.RECORDED)
            for name, script in scripts.items()
            if hasattr(script, "RECORDED")
        }
        work, pages = partial(draw, out=given["out"], format=given["format"]), []
        with_runs = [(name, runs) for name, runs in jobs.items() if runs]
        for (name, _), page in lab.in_parallel(work, with_runs, given.get("workers")):
            if isinstance(page, BadInput):
                notice(f"left out: {name}.py: {page}")
            elif isinstance(page, BaseException):
                raise page
            else:
                pages.append(page)
    used = {run.folder for runs in jobs.values() for run in runs}
    for note in (notes := list(dict.fromkeys(str(each.message) for each in caught))):
        notice(note)
    notes.append(f"{len(used):,} of the {len(found):,} finished runs belong to a question above.")
    questions = {scripts[p.name].__doc__.split("\n\n")[0]: p for p in sorted(pages, key=place)}
    print(lab.write_report(given["out"], questions, notes, given["format"]))
    print(f"Open {given['out'] / 'index.html'}")


if __name__ == "__main__":
    console.run(main)
