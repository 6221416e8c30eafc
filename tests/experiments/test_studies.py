"""Every script of many runs, end to end at its seconds-long setting, and again from its records."""

import pytest

from experiments.lab import records
from experiments.lab.sweeps import sweep
from tests.commands import assert_refused, output_of, script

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
    {"moduli --seeds 1": 60},
    {"question difficulty --seeds 1": 96, "question easy_sums --seeds 1 --widths 4": 7},
    {"complexity --modulus 13 --seeds 1": 45},
    {"memorised --seeds 1": 4},
    {"question readings --seeds 1": 12},
    {"question checks --seeds 1 --widths 4": 9, "question learning_rate --seeds 1 --widths 4": 4},
]


@pytest.mark.parametrize("group", STUDIES, ids=lambda group: next(iter(group)).split()[0])
def test_a_script_trains_draws_and_redraws(group, tmp_path, monkeypatch, no_workers, empty_figures):
    def run(command, *more):
        return output_of(*command.split(), "--quick", "--out", tmp_path, *more, run=script)

    outputs = {command: run(command) for command in group}
    empty_figures.undo()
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


@pytest.mark.parametrize(
    "command, cause",
    [
        ("steps --recorded --widths 4", "--widths cannot"),
        ("steps --recorded --quick", "--quick cannot"),
        ("steps --recorded --weight-decay 0", "--weight-decay cannot"),
        ("transfer --recorded --schedule fixed", "--schedule cannot"),
        ("sublayers --recorded --layer 0", "--layer"),
        ("sublayers --run here", "--against"),
        ("steps --no-steps", "--no-steps"),
        ("memorised --widths 4,8", "one number for --widths"),
        ("memorised --held-triples 0", "one triple"),
        ("band --at-width 5", "not among the widths"),
        ("transfer --schedule stop-rule --switch 5", "--switch goes with"),
        ("question mean", "invalid choice"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(tmp_path, command, cause):
    assert_refused(script(*command.split(), "--out", tmp_path / "out"), cause)
    assert not (tmp_path / "out").exists()
