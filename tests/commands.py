"""Runs the project's commands as a user would. No pytest here: the benchmark imports this."""

import io
import runpy
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]


def python(*arguments, cwd=ROOT):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=1200)


def script(name, *arguments):
    """Like `python`, but in this process, which has imported SciPy and Matplotlib already."""
    command = [str(ROOT / "experiments" / f"{name}.py"), *map(str, arguments)]
    status = 0
    with (
        patch.object(sys, "argv", command),
        # Or what reaches stderr would depend on how busy the machine is.
        patch("experiments.lab.display.progress.DELAY", 1e9),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as errors,
    ):
        try:
            runpy.run_path(command[0], run_name="__main__")
        except SystemExit as ended:
            status = ended.code or 0
    return subprocess.CompletedProcess(command, status, output.getvalue(), errors.getvalue())


def output_of(*arguments, run=python, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_refused(done, *words):
    """One line that holds the given words, a non-zero exit, and no traceback."""
    assert done.returncode == 2, done.stderr
    (line,) = done.stderr.splitlines()
    for word in words:
        assert str(word) in line
