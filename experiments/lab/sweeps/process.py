"""A worker process, from both ends of its pipes.

It is a fresh interpreter that imports only what its jobs need. One from `multiprocessing` would run
the caller's script again, which then needs a `__main__` guard.
"""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from listops import console
from listops.errors import Notice

OUTCOME, NEWS, NOTICE, DIED = "outcome", "news", "notice", "died"
Message = tuple["Worker", str, Any]  # from whom, which of those four, and its content
START = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "  # Ctrl-C is the driver's
START += f"from {__name__} import serve; serve()"
_listeners: list[Callable[[Any], None]] = []  # in a worker, the way to its driver
_shares = [1]  # of the cores, as the driver has told them


def tell(news: Any) -> None:
    """From a job to whoever started it. Outside a worker of ours, as on a cluster, nobody hears."""
    for listener in _listeners:
        listener(news)


def share() -> int:
    """How many cores this process's job may use just now. On a cluster's worker it is one."""
    return _shares[-1]


class Worker:
    """The driver's end. All that the process sends arrives in `inbox`, and last that it died."""

    def __init__(self, work: Callable[[Any], Any], inbox: SimpleQueue[Message]) -> None:
        # It inherits this mask, so a Ctrl-C cannot come before its first line.
        mask = getattr(signal, "pthread_sigmask", None)
        before = mask and mask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", START],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.fspath, sys.path))},
            )
        finally:
            if mask:
                mask(signal.SIG_SETMASK, before)
        threading.Thread(target=self._listen, args=[inbox], daemon=True).start()
        self.cores = 1
        self.send(work)

    def send(self, job: Any) -> None:
        self._send(pickle.dumps(job))  # so that the thread that reads it imports nothing

    def allow(self, cores: int) -> None:
        """Also in the middle of a job."""
        if cores != self.cores:
            self.cores = cores
            self._send(cores)

    def _send(self, message: bytes | int) -> None:
        assert self.process.stdin
        with suppress(OSError):  # a death shows in the inbox
            _write(self.process.stdin, message)

    def _listen(self, inbox: SimpleQueue[Message]) -> None:
        assert self.process.stdout
        try:
            with self.process.stdout as pipe:
                for message in _read(pipe):
                    kind, content = pickle.loads(message)
                    inbox.put((self, kind, content))
        finally:
            inbox.put((self, DIED, None))

    def end(self) -> None:
        assert self.process.stdin
        self.process.terminate()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()


def serve() -> None:
    """The worker's end."""
    given, pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a stray print cannot get into the pipe
    sys.stderr = sys.stderr or io.StringIO()
    jobs: SimpleQueue[bytes] = SimpleQueue()

    def read_until_the_driver_ends() -> None:
        for message in map(pickle.loads, _read(given)):
            (_shares.append if isinstance(message, int) else jobs.put)(message)
        os._exit(1)

    def send(kind: str, content: Any) -> None:
        try:
            _write(pipe, (kind, content))
        except OSError:
            os._exit(1)

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if category is Notice:
            send(NOTICE, str(message))
        else:
            usual(message, category, *place)

    _listeners.append(lambda news: send(NEWS, news))
    usual, warnings.showwarning = warnings.showwarning, show  # type: ignore[assignment]
    threading.Thread(target=read_until_the_driver_ends, daemon=True).start()
    work = pickle.loads(jobs.get())
    while True:
        try:
            outcome = work(pickle.loads(jobs.get()))
        except Exception as error:
            if console.is_bug(error):  # a pipe does not carry the traceback
                error.add_note(f"In its worker: {traceback.format_exc()}")
            outcome = error
        send(OUTCOME, outcome)


def _write(pipe: IO[bytes], message: Any) -> None:
    content = pickle.dumps(message)
    pipe.write(len(content).to_bytes(8) + content)
    pipe.flush()


def _read(pipe: IO[bytes]) -> Iterator[bytes]:
    """Whole messages, until the other end is gone."""
    while (size := int.from_bytes(pipe.read(8))) and len(content := pipe.read(size)) == size:
        yield content
