"""Errors and warnings about input. Commands print them as one line; a bug keeps its traceback."""

import warnings


class BadInput(ValueError):
    """An error whose message is one line that names the cause and the place."""

    is_bad_input = True  # what a command looks for, since minigpt has such a class of its own


class Notice(UserWarning):
    """A warning that the result may not be what the user takes it for."""


def notice(message: str) -> None:
    """Issues a `Notice`, which a command shows as one line."""
    warnings.warn(message, Notice, stacklevel=3)
