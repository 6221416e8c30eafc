import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from listops import console
from listops.__main__ import main
from tests.commands import assert_refused, output_of, python


def run_main(main, *arguments):
    """Runs a command in this process, which saves starting Python."""
    with (
        patch.object(sys, "argv", ["command", *map(str, arguments)]),
        redirect_stdout(io.StringIO()) as output,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ended,
    ):
        console.run(main)
    status = ended.value.code or 0
    return subprocess.CompletedProcess(arguments, status, output.getvalue(), errors.getvalue())


def test_generated_equations_solve_to_themselves(tmp_path):
    task = ["--ops", "med-random,sum-uniform", "--table-seed", 3, "--median", "lower"]
    equations = output_of("-m", "listops", "generate", "--count", 200, "--depth", 3, *task)
    (path := tmp_path / "equations").write_text(equations)
    done = python("-m", "listops", "solve", "--file", path, "--steps", *task)
    assert (done.returncode, done.stdout) == (0, equations)
    assert "200 of 200" in done.stderr


def test_a_wrong_label_is_listed_and_fails(tmp_path):
    (path := tmp_path / "rows.csv").write_text('2,"max(1, 2)"\n4,(%12)\n')
    done = python("-m", "listops", "solve", "--file", path)
    assert (done.returncode, done.stdout) == (1, "2\n3\n")
    assert "line 2: label 4, answer 3" in done.stderr
    assert python("-m", "listops", "solve", "s(%12)=4e").returncode == 1
    assert output_of("-m", "listops", "solve", "max(3, min(7, 4, 9))") == "4\n"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("solve max(12,3)", "single digits"),
        ("solve", "required"),
        ("solve --file missing.tsv", "missing.tsv: No such file"),
        ("generate --ops max --count 0", "count"),
        ("generate --ops max --count many", "--count"),
        ("generate --ops max --count 1 --depth -1", "depth"),
        ("generate --ops max --count 1 --operands 1", "operands"),
        ("generate --ops mean --count 1", "unknown operation"),
        ("solve (+12) --modulus 37", "from 2 to 36, not 37"),
        ("solve (+17) --modulus 7", "7 is outside modulus 7"),
        ("solve (+1C)", "C (12) is outside modulus 10"),
        ("solve max(1,13) --modulus 13", "13 is outside modulus 13, whose digits are 0 to 12, at"),
        ("solve add_20(1,3)", "give --modulus 20"),
        ("generate --ops sum --count 1 --digit-weights 1,2", "needs 10 digit weights, not 2"),
        ("generate --ops sum --count 1 --modulus 2 --digit-weights 1,-2", "of 1 is -2"),
        ("generate --ops sum --count 1 --modulus 2 --digit-weights 1,nan", "of 1 is nan"),
        ("generate --ops sum --count 1 --modulus 2 --digit-weights 0,0", "all 0"),
        ("generate --ops sum --count 1 --digit-weights many", "'many'"),
        ("generate --ops sum --count 3000 --modulus 2 --unique", "sum mod 2 has only 2,940"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    assert_refused(run_main(main, *arguments.split()), cause)
