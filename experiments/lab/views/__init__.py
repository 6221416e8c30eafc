"""Each experiment's table and figure, from its curves. Its script and the report both use these."""

from matplotlib.figure import Figure

View = tuple[str, Figure]
