"""Every script of many runs, end to end at its seconds-long setting, and again from its records."""

import pytest
from matplotlib.figure import Figure

from experiments.lab import records, sweep, workers
from tests.commands import output_of, script

# Each group shares a folder. Script and flags -> the runs that it draws on.
STUDIES = [
    {"operations": 24, "mixtures": 90, "complexity": 90, "band": 90},
    {"steps": 48},
    {"random_tasks": 54},
    {"nesting --seeds 1 --context 96 --test-equations 2 --validation-equations 1": 27},
    {"data_size --seeds 1 --test-equations 2 --validation-equations 1": 6},
    {"dynamics --widths 4": 8},
    {"transfer --widths 4": 8, "transfer --widths 4 --schedule stop-rule": 8},
    {"short_equations": 16, "plateau": 6},
    {"transplant": 20},
    {"memorised --seeds 1": 4},
]


def in_this_process(work, jobs, count):
    """Workers have their own tests, and starting them would take most of the time here."""
    yield from enumerate(map(work, jobs))


def leave_figures_empty(monkeypatch):
    """For figures that are rendered elsewhere too: that is the slow part."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)


@pytest.mark.parametrize("group", STUDIES, ids=lambda group: next(iter(group)).split()[0])
def test_a_script_trains_draws_and_redraws(group, tmp_path, monkeypatch):
    def run(command, *more):
        name, *flags = command.split()
        return output_of(name, "--quick", "--out", tmp_path, *flags, *more, run=script)

    monkeypatch.setattr(workers, "on_this_machine", in_this_process)
    with monkeypatch.context() as until_redrawn:
        leave_figures_empty(until_redrawn)
        outputs = {command: run(command) for command in group}
    monkeypatch.delattr(sweep, "sweep")
    for path in [*tmp_path.glob("*/model.npz"), *tmp_path.glob("*.png")]:
        path.unlink()
    for command, count in group.items():
        assert run(command, "--redraw") == outputs[command]
        figures = [
            line[8:] for line in outputs[command].splitlines() if line.startswith("Figure: ")
        ]
        assert all((tmp_path / name).stat().st_size > 5000 for name in figures)
        rows = (tmp_path / figures[0]).with_suffix(".csv").read_text().splitlines()[1:]
        assert len(rows) == count

    if "random_tasks" in group:
        settings = [records.read_record(f)["settings"] for f in tmp_path.glob("sum-random-*")]
        assert {(s["seed"], s["table_seed"]) for s in settings} == {(0, 0), (1, 1)}
