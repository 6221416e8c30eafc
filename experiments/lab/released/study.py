from experiments.lab.studies.script import Study, parser  # noqa: F401
