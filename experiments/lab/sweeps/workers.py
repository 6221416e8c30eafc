"""Jobs on this machine's cores or on a Dask cluster. One job's failure never stops another."""

import logging
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

from tqdm import tqdm

from listops import console
from listops.errors import BadInput, notice

LOOK_EVERY = 5.0  # seconds, at whether a cluster has any worker
Job = TypeVar("Job")
Result = TypeVar("Result")
Outcomes = Generator[tuple[int, Result | BaseException], None, None]  # (which job, its outcome)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_for(asked: int | None, device: str | None) -> int:
    return asked or (1 if device == "gpu" else cores())


def on_this_machine(
    work: Callable[[Job], Result], jobs: Sequence[Job], count: int
) -> Outcomes[Result]:
    """A job whose worker dies is tried once more.

    Each worker has a pipe of its own. In a ProcessPoolExecutor, one death would fail every job,
    or hang the driver if it came halfway through sending a result.
    """
    context = multiprocessing.get_context("spawn")
    bar_lock = context.RLock()
    processes: list[BaseProcess] = []

    def new_worker() -> Connection:
        ours, theirs = context.Pipe()
        processes.append(context.Process(target=_serve, args=(work, theirs, bar_lock), daemon=True))
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # inherited: Ctrl-C is the driver's
        try:
            processes[-1].start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        return ours

    waiting, retried = deque(range(len(jobs))), set()
    idle: list[Connection] = []
    busy: dict[Any, int] = {}  # a worker's pipe -> its job
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                pipe = idle.pop() if idle else new_worker()
                busy[pipe] = waiting.popleft()
                with suppress(OSError):  # a dead worker shows below
                    pipe.send(jobs[busy[pipe]])
            pipe = cast(Connection, wait(list(busy))[0])
            which = busy.pop(pipe)
            try:
                outcome = pipe.recv()
                idle.append(pipe)
            except (EOFError, OSError):
                if which not in retried:
                    retried.add(which)
                    waiting.appendleft(which)
                    continue
                outcome = ChildProcessError("its worker died twice, perhaps for lack of memory")
            yield which, outcome
    finally:
        for process in processes:
            if process.is_alive():
                process.terminate()
                process.join()


def _serve(work: Callable[[Job], Result], pipe: Connection, bar_lock: Any) -> None:
    def end_with_driver() -> None:
        driver = multiprocessing.parent_process()
        assert driver is not None
        driver.join()
        os._exit(1)

    threading.Thread(target=end_with_driver, daemon=True).start()
    tqdm.set_lock(bar_lock)
    with suppress(EOFError, ConnectionError), console.notices_as_lines():
        while True:
            job = pipe.recv()
            try:
                outcome: Result | Exception = work(job)
            except Exception as error:
                if console.is_bug(error):  # a pipe does not carry the traceback
                    error.add_note(f"In its worker: {traceback.format_exc()}")
                outcome = error
            pipe.send(outcome)


def on_cluster(
    work: Callable[[Job], Result], jobs: Sequence[Job], address: str
) -> Outcomes[Result]:
    """Dask itself hands a dead worker's job to another. Closing the client cancels the rest."""
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("--scheduler needs Dask: install the extra dask") from None
    lost = ConnectionError(f"the scheduler at {address} was lost; the same command carries on")
    with _unlogged(), Client(address, timeout="10s") as client:
        futures = {client.submit(work, job, pure=False): which for which, job in enumerate(jobs)}
        looked = 0.0
        while futures:
            if client.status != "running" or any(each.cancelled() for each in futures):
                raise lost
            try:
                for future in [each for each in futures if each.done()]:
                    yield futures.pop(future), future.exception() or future.result()
                if futures and time.monotonic() > looked + LOOK_EVERY:
                    looked = time.monotonic()
                    if not client.nthreads():
                        notice(f"the scheduler at {address} has no workers; waiting for one")
            except (OSError, CancelledError):
                raise lost from None
            time.sleep(0.1)


@contextmanager
def _unlogged() -> Iterator[None]:
    """Dask and its event loop log a lost connection with tracebacks, each in a log of its own."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
