import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def no_rehearsal(monkeypatch):
    """For a test that watches training, and would see the fingerprint's tiny run too."""
    monkeypatch.setattr("experiments.lab.training.fingerprint._of_rehearsal", lambda *_: {})
