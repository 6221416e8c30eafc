"""Which of the study's claims hold? Writes a page, its figures and claims.json. Trains nothing."""

import pkgutil
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import experiments
from experiments import lab
from listops import console
from listops.errors import BadInput, notice

FLAGS = {
    "--results": dict(type=Path, metavar="DIR", help="runs at any depth (default: the project's)"),
    "--workers": lab.flags.WORKERS["--workers"],
}


def draw(job: tuple[str, lab.Runs], out: Path, format: str) -> lab.Page:
    """One script's page, with its figures saved. A worker does this."""
    name, runs = job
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


def current(found: lab.Runs) -> lab.Runs:
    """Leaves out the runs that today's code would not give."""
    for run in found.where(lambda run: run.edited):
        notice(f"left out: {run.name}: today's code differs in the {run.edited[0]}")
    return found.where(lambda run: not run.edited)


def draw_all(by_script: dict[str, lab.Runs], given: dict[str, Any]) -> list[lab.Page]:
    """A page for each script that has runs, in the report's order."""
    work = partial(draw, out=given["out"], format=given["format"])
    jobs = [(name, runs) for name, runs in by_script.items() if runs]
    pages = []
    for (name, _), outcome in lab.in_parallel(work, jobs, given.get("workers")):
        if isinstance(outcome, BadInput):
            notice(f"left out: {name}.py: {outcome}")
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            pages.append(outcome)
    return sorted(pages, key=place)


def main() -> None:
    given = lab.flags.parse(__doc__, lab.flags.OUT, FLAGS, lab.flags.FORMAT)
    names = (module.name for module in pkgutil.iter_modules(experiments.__path__))
    scripts: dict[str, Any] = {name: import_module(f"experiments.{name}") for name in names}
    with warnings.catch_warnings(record=True) as caught:
        found = current(lab.find(given.get("results")))
        by_script = {
            name: lab.runs_for(found, getattr(script, "FULL", ()), script.RECORDED)
            for name, script in scripts.items()
            if hasattr(script, "RECORDED")
        }
        pages = draw_all(by_script, given)

    notes = list(dict.fromkeys(str(each.message) for each in caught))
    for note in notes:
        notice(note)
    used = {run.folder for runs in by_script.values() for run in runs}
    notes.append(f"{len(used):,} of the {len(found):,} finished runs belong to a question above.")
    # A script's question is the first paragraph of its docstring.
    by_question = {scripts[page.name].__doc__.split("\n\n")[0]: page for page in pages}
    print(lab.write_report(given["out"], by_question, notes, given["format"]))
    print(f"Open {given['out'] / 'index.html'}")


if __name__ == "__main__":
    console.run(main)
