"""What is the user's to mend, as against a bug of ours, which keeps its traceback."""


class BadInput(ValueError):
    is_bad_input = True  # what the project's commands look for
