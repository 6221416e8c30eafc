"""The library behind the scripts: see docs/code.md. Internal, apart from what the docs show."""

from pathlib import Path

__path__.append(str(Path(__file__).with_name("released")))  # modules that the docs once showed here
