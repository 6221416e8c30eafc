"""Jobs on this machine's cores or on a Dask cluster. One job's failure never stops another."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, as_completed, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from tqdm import tqdm

Job = TypeVar("Job")
Result = TypeVar("Result")
Outcomes = Generator[tuple[int, Result | BaseException], None, None]  # (which job, its outcome)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_this_machine(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Outcomes[Result]:
    """A job whose worker dies is tried once more."""
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    setup = lifeline, context.RLock()
    waiting, retried = deque(range(len(jobs))), set()
    # A pool for each worker, because a dead worker breaks every job of its pool.
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future[Result], tuple[int, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                pool = idle.pop() if idle else ProcessPoolExecutor(1, context, _start_worker, setup)
                which = waiting.popleft()
                running[_submit(pool, work, jobs[which])] = which, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                which, pool = running.pop(future)
                error = future.exception()
                if not isinstance(error, BrokenProcessPool):
                    idle.append(pool)
                    yield which, error or future.result()
                elif which in retried:
                    yield (
                        which,
                        ChildProcessError("its worker died twice, perhaps for lack of memory"),
                    )
                else:
                    retried.add(which)
                    waiting.appendleft(which)
    finally:
        for pool in idle:
            pool.shutdown()
        held.close()
        for _, pool in running.values():
            pool.shutdown()


def _submit(pool: ProcessPoolExecutor, work: Callable[[Job], Result], job: Job) -> Future[Result]:
    try:
        return pool.submit(work, job)
    except BrokenProcessPool as error:  # it died while idle
        failed: Future[Result] = Future()
        failed.set_exception(error)
        return failed


def _start_worker(lifeline: Connection, bar_lock: Any) -> None:
    """Ctrl-C is the driver's to handle. A worker ends when the driver lets go, or is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(bar_lock)

    def end_with_driver() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=end_with_driver, daemon=True).start()


def on_cluster(
    work: Callable[[Job], Result], jobs: Sequence[Job], address: str
) -> Outcomes[Result]:
    """Dask itself hands a dead worker's job to another. Closing the client cancels the rest."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: install the extra dask") from None
    with Client(address, timeout="10s") as client:
        executor = client.get_executor(pure=False)
        futures = {executor.submit(work, job): which for which, job in enumerate(jobs)}
        for future in as_completed(futures):
            which = futures.pop(future)
            if future.cancelled():
                yield which, ConnectionError(f"the scheduler at {address} was lost")
            else:
                yield which, future.exception() or future.result()
