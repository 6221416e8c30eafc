"""A user's file of equations. A run knows it by its content, so the file may move."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from experiments.lab.data.sharing import data_key
from experiments.lab.keywords import flag_of
from experiments.lab.settings import DIGESTS, Settings, digest
from listops.errors import BadInput

Equations = tuple[str, ...]

# Each file that has been read stands under its equations' digest, since a pipe can be read only
# once. And that digest stands under the file's bytes, since a sweep asks again for each run.
_EQUATIONS: dict[str | None, Equations] = {}
_DIGESTS: dict[Hashable, str] = {}


def remember(equations: list[str]) -> str:
    """Keeps these equations, and gives their digest."""
    key = digest("\n".join(equations).encode())
    _EQUATIONS.setdefault(key, tuple(equations))
    return key


class UserFile(NamedTuple):
    settings: Settings
    setting: str  # the one that names the file
    parse: Callable[[str], list[str]]  # from a path to its equations

    @property
    def path(self) -> str:
        return str(getattr(self.settings, self.setting))

    @property
    def planned_digest(self) -> str | None:
        planned: str | None = getattr(self.settings, DIGESTS[self.setting])
        return planned

    def digest_now(self, path: str) -> str:
        """Reads a file, and gives the digest of what it holds."""
        if not Path(path).is_file():
            return remember(self.parse(path))
        key = digest(Path(path).read_bytes()), self.setting, data_key(self.settings, "data_seed")
        if key not in _DIGESTS:
            _DIGESTS[key] = remember(self.parse(path))
        return _DIGESTS[key]

    def equations(self, run: Path | None = None) -> Equations:
        """What the file held when the run was planned. `run` is the run's folder, if it has one."""
        if self.planned_digest not in _EQUATIONS:
            self.find(run)
        return _EQUATIONS[self.planned_digest]

    def find(self, run: Path | None) -> str:
        """The path of a file that still holds those equations."""
        was_piped = self.path == "-" or self.path.startswith("/dev/")
        name = f"{self.setting}.txt" if was_piped else Path(self.path).name
        folders = [Path(), Path(self.settings.working_folder or "")]
        if run:
            folders += [run, *run.parents]
        paths = [name] if was_piped else [self.path, name]
        places = [folder / path for path in paths for folder in folders]
        present = [str(place) for place in dict.fromkeys(places) if place.is_file()]
        for path in present:
            with suppress(BadInput):
                if self.digest_now(path) == self.planned_digest:
                    return path

        if present:
            cause = f"{present[0]} does not hold the lines that this run had, as it is read now"
        elif was_piped:
            cause = f"this run read its {flag_of(self.setting)} from a pipe"
        else:
            cause = f"{self.path}, which was this run's {flag_of(self.setting)}, is not here"
        remedy = f"put them, as {name}, in the run's folder or in the current one"
        raise BadInput(f"{cause}. The run's sets are made from those lines: {remedy}")
