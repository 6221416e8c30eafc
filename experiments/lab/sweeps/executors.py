"""Jobs on this machine's cores or on a Dask cluster. One job's failure never stops another."""

import ctypes
import logging
import os
import platform
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any

import loky
import psutil
from tqdm import tqdm

from listops.errors import BadInput, Notice, notice

Submit = Callable[..., futures.Future[Any]]
TRIES = 2  # for a job whose local worker dies
DIED = "its worker died again and again"
# Each worker has a core to itself. Apple's Accelerate can be told so only in this way.
ONE_THREAD = dict(
    OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1"
)


def in_parallel(
    work: Callable[[Any], Any],
    jobs: Iterable[Any],
    workers: int | None = None,
    scheduler: str | None = None,
    tick: Callable[[], object] = lambda: None,
) -> Generator[tuple[Any, Any], None, None]:
    """Yields each job as it ends, with what `work` returned or raised. Meanwhile it calls `tick`
    at least once a second."""
    executor = _cluster(scheduler) if scheduler else _processes(workers or loky.cpu_count())
    with executor as submit:
        running = {submit(_with_notices, work, job): job for job in jobs}
        while running:
            ended = futures.wait(running, 1, futures.FIRST_COMPLETED).done
            for future in [each for each in running if each in ended]:  # in the jobs' order
                yield running.pop(future), _result_or_error(future)
            tick()


def _result_or_error(future: futures.Future[Any]) -> Any:
    error = future.exception()
    if type(error).__name__ == "KilledWorker":  # Dask has tried the job on four
        return ChildProcessError(f"{DIED}; the cluster's log has the cause")
    if error:
        return error
    result, notices = future.result()
    for message in notices:
        notice(message)
    return result


def _with_notices(work: Callable[[Any], Any], job: Any) -> tuple[Any, list[str]]:
    """Runs in a worker, whose notices go back with the result."""
    # Dask has glibc hand each freed array back to the system, and a step then takes twice as long.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD
        ctypes.CDLL(None).mallopt(-1, 64 << 20)  # M_TRIM_THRESHOLD
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Notice)
        result = work(job)
    return result, list(dict.fromkeys(str(each.message) for each in caught))


@contextmanager
def _processes(count: int) -> Iterator[Submit]:
    """Each thread hands its jobs to a process of its own, since one death breaks a shared pool."""
    pools: dict[int, Any] = {}  # by thread
    lock, closed = threading.Lock(), threading.Event()

    def in_process(*call: Any) -> Any:
        thread = threading.get_ident()
        for _ in range(TRIES):
            try:
                with lock:
                    if closed.is_set():
                        return None
                    pools[thread] = pools.get(thread) or _pool_of_one()
                    future = pools[thread].submit(*call)
                return future.result()
            except Exception as error:
                with lock:  # the next job gets a fresh process, as CUDA needs after a failure
                    if thread in pools:
                        pools.pop(thread).shutdown(kill_workers=True)
                if not isinstance(error, futures.BrokenExecutor):
                    raise
                death = _death(error)
        raise death

    with futures.ThreadPoolExecutor(count) as threads:
        try:
            yield lambda *call: threads.submit(in_process, *call)
        finally:
            with lock:
                closed.set()
                for pool in pools.values():
                    pool.shutdown(kill_workers=True)


def _death(error: Exception) -> ChildProcessError:
    """loky's message names the signal, as SIGBUS(-7). A system without memory sends SIGKILL."""
    named = re.search(r"SIG[A-Z]+(?=\()", str(error))
    if named is None:
        return ChildProcessError(DIED)
    hint = ", perhaps for lack of memory" if named[0] == "SIGKILL" else ""
    return ChildProcessError(f"{DIED}, of {named[0]}{hint}")


def _pool_of_one() -> Any:
    """A pool of one process, which leaves Ctrl-C to its driver and ends if that is killed."""
    sys.warnoptions.append("ignore:resource_tracker")  # so that loky tidies up in silence
    pool = loky.ProcessPoolExecutor(
        1, initializer=_start_worker, initargs=[os.getpid()], env=ONE_THREAD
    )
    sys.warnoptions.pop()
    if sys.platform != "win32":  # a process inherits this thread's mask, from its first line
        resource_tracker.ensure_running()  # which would lift the mask, if it came later
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return pool


def _start_worker(driver: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a kill would leak
    threading.Thread(target=_end_with, args=[driver], daemon=True).start()


def _end_with(driver: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(driver)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


@contextmanager
def _cluster(address: str) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("--scheduler needs Dask: install the extra dask") from None
    logged_before = logging.root.manager.disable
    logging.disable()  # Dask and its event loop each log a lost connection, with tracebacks
    try:
        with Client(address, timeout="30s") as client:  # closing it cancels the other jobs
            if not client.nthreads():
                notice(f"the scheduler at {address} has no workers; waiting for one")
            yield client.get_executor(pure=False).submit
    except futures.CancelledError:
        lost = f"the scheduler at {address} was lost; the same command carries on"
        raise ConnectionError(lost) from None
    finally:
        logging.disable(logged_before)
