from experiments.lab.figures.sizes import accuracy_and_loss, accuracy_panels  # noqa: F401
