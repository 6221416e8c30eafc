"""What all figures and tables share."""

from experiments.lab.figures.tables import spread, table

__all__ = ["spread", "table"]
