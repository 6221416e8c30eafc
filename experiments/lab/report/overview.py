"""What a report says of its runs: whose they are, which are missing, and which it has used."""

from collections.abc import Mapping, Sequence

from experiments.lab.display.words import curve_in_words, first_few
from experiments.lab.plots.sizes import accuracy_and_loss
from experiments.lab.report import claims
from experiments.lab.report.page import Page
from experiments.lab.runs.many import Runs
from experiments.lab.settings import Settings

OVERVIEW = "runs"  # the name of its page and its figure
MOST_CURVES = 15  # in the figure


def overview(found: Runs, used: Mapping[str, Runs]) -> Page:
    """Every curve among a user's runs. `used` has the runs of each script that has a section."""
    runs = claims.at_budget(found)
    curves = runs.curves(pool={"layers"})
    page = Page(OVERVIEW, runs)
    if len(curves) <= MOST_CURVES:
        page.figure(accuracy_and_loss(curves))
    identities = {name: of_script.by("identity").keys() for name, of_script in used.items()}
    rows = []
    for name, curve in curves.items():
        scripts = [script for script in used if curve.by("identity").keys() & identities[script]]
        row = {"": curve_in_words(name), "runs": len(curve), "transition": str(curve.transition())}
        rows.append(row | {"used below by": ", ".join(scripts) or "no question"})
    page.table(rows)
    return page


def missing(found: Runs, recorded: Sequence[Settings], are_ours: bool) -> str:
    """Names a script's recorded runs that were not found. A user's folder is taken to be a
    reproduction, and so to lack any, only if it has most of them."""
    present = found.by("identity")
    names = [settings.name for settings in recorded if settings.identity not in present]
    if not names or not (are_ours or 2 * len(names) < len(recorded)):
        return ""
    return first_few(names)
