import pytest

from tests.commands import assert_refused, output_of, python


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
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    assert_refused(python("-m", "listops", *arguments.split()), cause)
