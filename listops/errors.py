"""What is the user's to mend, as against a bug of ours, which keeps its traceback."""

import warnings


class BadInput(ValueError):
    """Its message is one line that names the cause and the place."""

    is_bad_input = True  # what a command looks for, since minigpt has such a class of its own


class Notice(UserWarning):
    """The work goes on, but its result may not be what the user takes it for."""


def notice(message: str) -> None:
    """A command shows it as one line. In Python it is a warning."""
    warnings.warn(message, Notice, stacklevel=3)
