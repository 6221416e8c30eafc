"""Other machines than this one: small, old, shared, or of another system. Each is imitated."""

import os
import shutil
import signal
import subprocess
import sys
import time
from configparser import ConfigParser
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import minigpt
from experiments import lab
from experiments.lab.training import fingerprint
from listops.errors import Notice
from minigpt import limits
from minigpt.kernels import fast
from tests.commands import ROOT, assert_refused, python, script
from tests.experiments.tiny import TINY_FLAGS, interrupted_at, tiny, train
from tests.manual import examples

GIB = 2**30
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it imitates a Linux")


def test_a_sweep_ends_where_there_is_no_pgrep(tmp_path, monkeypatch):
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert "psutil" in setup["options"]["install_requires"]  # with which loky does without it
    monkeypatch.setenv("PATH", str(tmp_path))
    done = python("-c", "from experiments import lab; print(*lab.in_parallel(abs, [-1]))")
    assert (done.stdout, done.stderr) == ("(-1, 1)\n", "")


def test_each_worker_starts_with_one_thread_for_any_blas(monkeypatch):
    names = "VECLIB_MAXIMUM_THREADS", "OPENBLAS_NUM_THREADS"
    for name in names:
        monkeypatch.setenv(name, "8")
    assert dict(lab.in_parallel(os.getenv, names, 1)) == dict.fromkeys(names, "1")


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    def imitate(own, files):
        for name, content in (files | {"own": own}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        limits._of_host.cache_clear()

    monkeypatch.setattr(limits, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "ALL_GROUPS", tmp_path)
    yield imitate
    limits._of_host.cache_clear()


@linux_only
@pytest.mark.parametrize(
    "own, files",
    [
        ("0::/", {"memory.max": GIB}),
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": GIB, "slurm/memory.max": "max"}),
        ("4:memory:/docker/f00\n1:cpu:/", {"memory/memory.limit_in_bytes": GIB}),
        ("4:cpu,memory:/slurm/job_7", {"memory/slurm/job_7/memory.limit_in_bytes": GIB}),
    ],
)
def test_the_memory_is_the_jobs_and_not_the_nodes(control_groups, own, files):
    control_groups(own, files | {"another/memory.max": 5})
    assert limits.total_memory("cpu") == GIB
    with pytest.raises(MemoryError, match=r"about 1\.5 GiB.* 1\.0$"):
        minigpt.GPT(minigpt.Config(20, 8, 2048, 2))


@linux_only
def test_so_is_a_limit_on_resident_memory():
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_RSS, ({GIB}, {GIB}))"
    done = python("-c", f"{limited}; from minigpt import limits; print(limits.total_memory('cpu'))")
    assert int(done.stdout) == GIB


@linux_only
def test_a_sweep_has_the_workers_that_its_cores_and_memory_allow(
    control_groups, monkeypatch, tmp_path
):
    planned, counts = [tiny(seed=seed) for seed in range(100)], []
    for cores, memory in (3, 4 * GIB), (64, GIB), (64, GIB // 8):
        monkeypatch.setattr("loky.cpu_count", lambda cores=cores: cores)
        control_groups("0::/", {"memory.max": memory})
        counts.append(lab.Sweep(tmp_path).worker_count(planned))
    assert counts == [3, 5, 1]


def test_on_windows_no_compiler_is_recommended(monkeypatch, capsys):
    monkeypatch.setattr(fast, "sys", SimpleNamespace(platform="win32", stderr=sys.stderr))
    model = minigpt.GPT(minigpt.Config(20, 8, 8, 1), compiled=True)
    model.loss_and_gradients([[1]], [[2]])
    fast.compare_afresh()
    said = capsys.readouterr().err
    assert "WSL" in said and "compiler" not in said


def test_output_goes_down_a_pipe_as_utf_8_whatever_its_code_page():
    command = [sys.executable, "-m", "experiments.complexity", "--help"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0 and "13.5·n" in done.stdout.decode("utf-8")


def test_a_numpy_that_draws_other_numbers_is_named_beside_the_runs_own(tmp_path, monkeypatch):
    flags = "--ops", "max", *TINY_FLAGS, "--out"
    train(tmp_path / "finished")
    with interrupted_at(5):
        train(tmp_path / "begun")
    both = f"NumPy {np.__version__}", "NumPy 9.0"
    usual = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed: usual([1, *np.ravel(seed)]))
    monkeypatch.setattr(np, "__version__", "9.0")
    caches = fingerprint._of_model, fingerprint._of_rehearsal, fingerprint._of_batches
    for cached in caches:
        monkeypatch.setattr(fingerprint, cached.__name__, cached.__wrapped__)
    for name in "finished", "begun":
        assert_refused(script("train", *flags, tmp_path / name), *both)
    report = script("report", "--results", tmp_path / "finished", "--out", tmp_path / "report")
    assert_refused(report, *both)
    with pytest.warns(Notice, match="outside"):  # its model still answers
        assert lab.load(tmp_path / "finished").ask("min(1, 2)")


@pytest.mark.parametrize("number", [10**20, 10**400], ids=["past int64", "past a float"])
@pytest.mark.parametrize("flag", ["--steps", "--train-equations", "--test-equations", "--batch"])
def test_a_number_past_any_machine_gets_one_line(flag, number, tmp_path):
    assert_refused(script("train", "--ops", "max", flag, number, "--out", tmp_path / "run"))
    assert not (tmp_path / "run").exists()


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@linux_only
def test_make_names_the_python_that_it_needs_and_replaces_an_environment_that_is_too_old(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = 3, 9, 6")
    as_old = f'PYTHONPATH={tmp_path} exec {sys.executable} "$@"'
    old, venv = program(tmp_path / "python3", as_old), tmp_path / "venv"

    def make(*given):
        command = ["make", "--no-print-directory", "demo", f"VENV={venv}", *given]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=plain)

    plain = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    assert_refused(make(f"PYTHON={old}"), "3.11", "make demo PYTHON=")
    assert not venv.exists()
    (program(venv / "bin/python", as_old).parents[1] / "pyvenv.cfg").touch()
    assert f"-m venv --clear {venv}" in make("--dry-run", f"PYTHON={sys.executable}").stdout
    program(venv / "bin/python", f'exec {sys.executable} "$@"')
    kept = make("--dry-run", f"PYTHON={old}")
    assert kept.returncode == 0 and "-m venv" not in kept.stdout


@linux_only
def test_the_slurm_job_in_the_docs_trains_and_listens_only_where_it_must(tmp_path):
    pytest.importorskip("distributed", reason="needs the extra dask")
    (job,) = (code for code, _ in examples("gpus.md", "bash") if "srun" in code)
    assert job.startswith("#!/bin/bash") and "--mem" in job
    job = job.replace("mixtures", "sweep --tasks max --quick --seeds 1")
    (tmp_path / "experiments").symlink_to(ROOT / "experiments")
    program(tmp_path / "bin/srun", 'exec "$@"')
    program(tmp_path / "bin/hostname", "echo 127.0.0.2")
    path = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.defpath])
    environment = os.environ | {"PATH": path, "SLURM_JOB_ID": str(os.getpid())}
    shell = psutil.Popen(
        [shutil.which("bash"), "-c", job], cwd=tmp_path, env=environment, start_new_session=True
    )
    listening = set()
    try:
        while shell.poll() is None:
            with suppress(psutil.Error):
                sockets = [
                    x for each in shell.children(recursive=True) for x in each.net_connections()
                ]
                listening |= {x.laddr for x in sockets if x.status == psutil.CONN_LISTEN}
            time.sleep(0.5)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0 and len(lab.find(tmp_path / "runs")) == 3
    hosts = [address.ip for address in listening]
    assert set(hosts) == {"127.0.0.1", "127.0.0.2"}
    assert hosts.count("127.0.0.2") == 3  # the scheduler, a worker and its nanny, but no web page
