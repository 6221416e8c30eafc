"""Jobs on this machine's cores or on a Dask cluster. One job's failure never stops another."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

from experiments.lab.sweeps import process
from experiments.lab.sweeps.process import Worker
from experiments.lab.training.cores import available
from listops.errors import BadInput, notice

LOOK_EVERY = 5.0  # seconds, at whether a cluster has any worker
Job = TypeVar("Job")
Result = TypeVar("Result")
Outcomes = Generator[tuple[int, Result | BaseException], None, None]  # (which job, its outcome)


def cores() -> int:
    return available()


def count_for(asked: int | None, device: str | None, threads: int | None = None) -> int:
    return asked or (1 if device == "gpu" else max(1, cores() // (threads or 1)))


def on_this_machine(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    count: int,
    hear: Callable[[Any], None] = lambda news: None,
) -> Outcomes[Result]:
    """A job whose worker dies is tried once more. `hear` gets what jobs pass to `process.tell`.
    When fewer than `count` jobs are left, they share the cores of the idle workers.

    `work` must come from a module that can be imported, so not from the running script.
    """
    inbox: SimpleQueue[process.Message] = SimpleQueue()
    waiting, retried = deque(range(len(jobs))), set()
    idle: list[Worker] = []
    busy: dict[Worker, int] = {}  # with its job
    try:
        while waiting or busy:
            fresh = []
            while waiting and len(busy) < count:
                fresh.append(idle.pop() if idle else Worker(work, inbox))
                busy[fresh[-1]] = waiting.popleft()
            for place, worker in enumerate(busy):
                worker.allow(len(range(place, min(count, cores()), len(busy))) or 1)
            for worker in fresh:
                worker.send(jobs[busy[worker]])
            worker, kind, content = inbox.get()
            if kind == process.NEWS:
                hear(content)
            elif kind == process.NOTICE:
                notice(content)
            elif kind == process.OUTCOME:
                idle.append(worker)
                yield busy.pop(worker), content
            else:
                worker.end()
                if worker in idle:
                    idle.remove(worker)
                elif (which := busy.pop(worker)) in retried:
                    cause = "its worker died twice, perhaps for lack of memory"
                    yield which, ChildProcessError(cause)
                else:
                    retried.add(which)
                    waiting.appendleft(which)
    finally:
        for worker in *idle, *busy:
            worker.end()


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
