"""The error for bad input. Commands print it as one line, while a bug keeps its traceback."""


class BadInput(ValueError):
    is_bad_input = True  # what the project's commands look for
