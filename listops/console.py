"""How every command of the project reports bad input: one line, a non-zero exit, no traceback."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

BAD_INPUT = 2  # 1 is for a check that ran and failed


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # Without abbreviations, a flag added later cannot break a command that works today.
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, **options)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see --help)")


def run(main: Callable[[], int | None]) -> NoReturn:
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except KeyboardInterrupt:
        status = _fail("interrupted", 130)
    except OSError as error:
        status = _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, MemoryError, FloatingPointError) as error:
        status = _fail(str(error) or "out of memory")
    sys.exit(status)


def _fail(message: str, status: int = BAD_INPUT) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return status
