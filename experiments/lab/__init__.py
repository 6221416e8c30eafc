"""Training and sweeps from Python: see docs/python.md. What is not in `__all__` is internal, apart
from what the docs show; docs/code.md has the map."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.lab.interface.comparing import fit, plot, table
    from experiments.lab.interface.run import Run, load
    from experiments.lab.interface.starting import sweep, train

__all__ = ["Run", "fit", "load", "plot", "sweep", "table", "train"]
__path__.append(str(Path(__file__).with_name("released")))  # modules that the docs once showed here

_HOMES = {"Run": "run", "load": "run", "sweep": "starting", "train": "starting"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """On first use, so that a worker starts without SciPy and Matplotlib."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.interface.{_HOMES.get(name, 'comparing')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
