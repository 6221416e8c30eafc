"""How every command of the project reports bad input: one line, a non-zero exit, no traceback."""

import argparse
import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from listops.errors import BadInput, Notice

BAD_INPUT, INTERRUPTED = 2, 130  # 1 is for a check that ran and failed


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # Without abbreviations, a flag added later cannot break a command that works today.
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, **options)
        # Otherwise a value such as -1,2 or -1e-3 would be taken for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message} (see --help)")


def run(main: Callable[[], int | None]) -> NoReturn:
    sys.stderr = sys.stderr or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page without ρ
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    atexit.register(gc.freeze)  # or Python spends its last tenth of a second on collecting
    try:
        if sys.stdout is None:
            raise BadInput("standard output is closed; to discard it, send it to /dev/null")
        with notices_as_lines():
            status = main()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as with `| head`
        _discard_output()
        status = 141
    except KeyboardInterrupt:
        status = _fail("interrupted", INTERRUPTED)
    except Exception as error:
        if is_bug(error):
            raise
        status = _fail(cause_of(error))
        try:
            print(end="", flush=True)
        except OSError:  # a full disk, which Python would report again as it exits
            _discard_output()
    sys.exit(status)


def is_bug(error: BaseException) -> bool:
    """A bug is any error but bad input, a fault of the machine, or a run that diverged."""
    expected = OSError, MemoryError, FloatingPointError
    return not (isinstance(error, expected) or hasattr(error, "is_bad_input"))


def cause_of(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))


@contextmanager
def notices_as_lines() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        usual = warnings.showwarning
        said = set()  # Python forgets what it has shown whenever a library changes a filter

        def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
            if category is not Notice:
                usual(message, category, *place)
            elif str(message) not in said:
                said.add(str(message))
                over_a_bar = "\r\033[K" * sys.stderr.isatty()
                print(f"{over_a_bar}note: {message}", file=sys.stderr)

        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, status: int = BAD_INPUT) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return status
