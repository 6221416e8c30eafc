"""What every experiment does alike: its flags, its sweep, and its output."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from experiments.lab import estimate, flags, grids, records, rows
from experiments.lab.curves import LIMIT, POOLABLE, kind
from experiments.lab.flags import Flags
from experiments.lab.page import BUDGET, Page, Show
from experiments.lab.run import Run
from experiments.lab.runs import Runs
from experiments.lab.search import searched
from experiments.lab.settings import FLAGGED, Settings, flag_of, is_list
from experiments.lab.sweeps import Sweep
from listops import console
from listops.errors import BadInput, notice
from minigpt import backend

Grid = Mapping[str, Any] | Sequence[Any]  # keywords of `grid`, or a list of such

QUICK: dict[str, Any] = dict(width=[4, 6, 8], layers=[1], seeds=2, steps=8, batch=4)
QUICK |= dict(train_equations=60, validation_equations=4, test_equations=8, evaluate_every=4)
OWN = "ops", "width", "layers", "seed", "data_seed", "data", "examples", "init_from", "init_only"
GRID: Flags = {
    "--widths": dict(type=flags.numbers, metavar="4,8"),
    "--layers": dict(type=flags.numbers, metavar="1,2"),
    "--seeds": dict(type=flags.positive, metavar="COUNT"),
    "--search": flags.switch("train only the widths around each transition"),
    "--quick": flags.switch("takes seconds, and learns nothing"),
    **flags.of_settings([name for name in FLAGGED if name not in OWN]),
}
MODES: Flags = {
    "--dry-run": flags.switch("count the runs and estimate the time"),
    "--redraw": flags.switch("train nothing, and use the records that are there"),
}
RECORDED: Flags = {"--recorded": flags.switch("the runs behind the findings, trained if missing")}
WITH_RECORDED = {"recorded", "out", "format", "workers", "scheduler", "dry_run", "redraw"}
WITH_RECORDED |= {"device", "compiled"}


def main(
    about: str | None,
    full: Grid | Callable[[dict[str, Any]], Grid],
    recorded: Sequence[Settings] | None,
    show: Show,
    own: Mapping[str, Any] = {},
    search: bool = False,
) -> NoReturn:
    """Runs an experiment as a command: trains its `full` grid, as changed by the flags, or else the
    `recorded` runs, and shows them. `own` has further flags, of which `full` may be a function."""

    def command() -> int:
        groups = flags.OUT, flags.FORMAT, RECORDED if recorded else {}, own, MODES, flags.WORKERS
        given = flags.parse(about, *groups, GRID)
        if given.get("recorded"):
            return _experiment(_as_recorded(recorded or [], given), show, given)
        planned = _planned(full(given) if callable(full) else full, given)
        return _experiment(planned, show, {"search": search} | given)

    console.run(command)


def probe(
    about: str | None,
    examine: Show,
    own: Mapping[str, Any] = {},
    recorded: Sequence[Settings] | None = None,
    show: Show | None = None,
    weights: bool = True,
) -> NoReturn:
    """Runs a probe as a command: `examine` gets the models of --run, and `show` the recorded runs.
    Without `weights`, a record is enough."""

    def command() -> int:
        source = {"--run": dict(nargs="+", help="folders or model files")}
        given = flags.parse(about, source, RECORDED if show else {}, flags.OUT, own, flags.FORMAT)
        if show and given.get("recorded"):
            return _experiment(_as_recorded(recorded or [], given), show, given)
        if "run" not in given:
            raise BadInput("--run is required (see --help)")
        named = {key: given[key] for key in ("run", "against") if key in given}
        given |= {key: _readable(paths, weights) for key, paths in named.items()}
        examine(given["run"], page := Page(Path(sys.argv[0]).stem, Runs(), given))
        records.write_entries(given["out"] / f"{page.name}.json", page.entries)
        _publish(page, given)
        return int(any(len(given[key]) < len(paths) for key, paths in named.items()))

    console.run(command)


def _readable(paths: Sequence[str], weights: bool) -> Runs:
    """A run that cannot be read is named and left out, unless all are so."""
    runs, faults = Runs(), []
    for path in paths:
        Path(path).stat()  # a slip in the command is no bad run
        try:
            if (run := Run(path)).weights.exists() or weights:
                _ = run.stored
            _ = run.task  # which only a ListOps run has
            runs.append(run)
        except records.UNREADABLE as error:
            faults.append(error)
    if not runs:
        raise faults[0]
    for fault in faults:
        notice(f"left out: {console.cause_of(fault)}")
    return runs


def _as_recorded(recorded: Sequence[Settings], given: dict[str, Any]) -> list[Settings]:
    if changed := given.keys() - WITH_RECORDED:
        raise BadInput(f"--recorded fixes the runs, so {flag_of(min(changed))} cannot be used")
    return [replace(s, **flags.where(given)) for s in recorded]


def _planned(full: Grid, given: dict[str, Any]) -> list[Settings]:
    """What a script sets alike for all its runs is a default, which --quick and flags override."""
    parts = [full] if isinstance(full, Mapping) else full
    chosen = {name: value for name, value in given.items() if name in (*FLAGGED, "seeds")}
    chosen |= {"width": given["widths"]} if "widths" in given else {}
    chosen |= map(flags.axis, given.get("vary", ()))
    varied = {
        name
        for name in {name for part in parts for name in part} - {"width", "layers", "seeds"}
        if len({repr(x) for part in parts for x in grids.axis(name, part.get(name))}) > 1
    }
    if clash := varied & {*chosen}:
        raise BadInput(f"this script varies {flag_of(min(clash))} itself")
    planned = []
    for part in parts:
        own = {**part} | (QUICK if given.get("quick") else {}) | chosen
        own |= {name: part[name] for name in varied & {*part}}
        own = {name: x for name, x in own.items() if name != "seeds" or "seed" not in own}
        for name in (n for n in ("width", "layers") if n in part and not is_list(part[n])):
            if len(chosen.get(name, ())) > 1:  # its figure has no axis for the size
                raise BadInput("this script takes one number for --widths, and one for --layers")
            own[name] = grids.axis(name, own[name])[-1]
        planned += grids.grid(**own)
    return planned


def _experiment(planned: list[Settings], show: Show, given: dict[str, Any]) -> int:
    # Seed by seed, so that a sweep that is cut short has whole curves.
    planned = sorted({s.identity: s for s in planned}.values(), key=lambda s: s.seed)
    pictures = None if given.get("quick") else given["format"]
    sweep = Sweep(out := given["out"], given.get("workers"), given.get("scheduler"), pictures)
    if given.get("dry_run"):
        return _dry_run(sweep, planned, given.get("search", False))
    train = (lambda runs: sweep.survey(runs)[0]) if given.get("redraw") else sweep.train
    if given.get("search"):
        runs = searched(planned, train)
    elif (runs := train(planned)) and given.get("redraw"):
        sweep.failures |= {s.name: BadInput("not trained yet") for s in sweep.survey(planned)[1]}
    if not runs:
        sweep.list_failures()
        raise BadInput(f"{out} holds none of these runs fit for use: nothing to draw")
    name, missing = Path(sys.argv[0]).stem, [s for s in planned if s.name in sweep.failures]
    rows.write_csv(out / f"{name}.csv", runs, missing)
    page = Page.of(name, show, _at_budget(runs) if given.get("recorded") else runs, given)
    page.missing = len(missing)
    records.write(out / f"{name}.txt", str(page))
    _publish(page, given)
    return sweep.list_failures()


def _dry_run(sweep: Sweep, planned: list[Settings], search: bool) -> int:
    (finished, left), device = sweep.survey(planned), backend.choose(planned[0].device)
    minutes = 60 * estimate.hours(replace(s, device=device) for s in left)
    count = min(sweep.count(replace(planned[0], device=device)), len(left)) or 1
    print(f"{len(left):,} runs to train, {len(finished):,} finished.", end=" ")
    print(f"At this machine's speed: about {minutes:,.1f} minutes of work,", end=" ")
    print(f"or {minutes / count:,.1f} with {count} at a time.")
    print("That is the whole grid, of which a search trains a part.\n" * search, end="")
    sweep.list_failures()
    return 0


def _publish(page: Page, given: dict[str, Any]) -> None:
    paths = page.save(given["out"], given["format"])
    print(page, *(f"Figure: {path}\n" for path in paths), sep="", end="")


def _at_budget(runs: Runs) -> Runs:
    judged = runs.where(lambda run: run.settings.constant_rate, protocol="paper")
    return Runs(judged.at(BUDGET) + runs.where(lambda run: run not in judged))


def runs_for(found: Runs, full: Grid, recorded: Sequence[Settings]) -> Runs:
    """A script's runs among those found. They are its recorded ones if all are there, and else any
    that fit its question and share all other settings: the study's if possible, or the most."""
    distinct = {run.settings.identity: run for run in found}
    if recorded and all(s.identity in distinct for s in recorded):
        return _at_budget(Runs(distinct[s.identity] for s in recorded))
    plans = _planned(full, {"seeds": 1}), recorded
    kinds = [[kind(s, POOLABLE | LIMIT) for s in plan] for plan in plans]
    asked = {"ops"} | {name for each in kinds for one in each for name, _ in one ^ each[0]}

    def question(s: Settings) -> tuple[Any, ...]:
        return bool(s.init_from), *(getattr(s, name) for name in sorted(asked))

    def rest(run: Run) -> Any:
        free = POOLABLE | asked | (LIMIT if run.budget else set())
        return kind(run.settings, free), run.settings.data_seed != run.settings.seed

    cells = {question(s) for plan in plans for s in plan}
    fitting = Runs(run for run in distinct.values() if question(run.settings) in cells)
    groups = list(_at_budget(fitting).by(rest).values())
    # A script about a setting, such as no_steps, has nothing to show if no run has it.
    if about := {name for s in plans[0] for name in s.departures()} - {"ops", *POOLABLE, *LIMIT}:
        groups = [x for x in groups if any(about & run.settings.departures().keys() for run in x)]
    return max(groups, key=lambda runs: (bool(runs[0].budget), len(runs)), default=Runs())
