from experiments.lab.figures.sizes import transition_table  # noqa: F401
