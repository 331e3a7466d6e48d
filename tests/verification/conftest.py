import pytest
from hypothesis import HealthCheck, Phase, given, settings


@pytest.fixture
def for_all():
    """`for_all(count, *strategies)(check)` runs a check on examples that are the same every time."""

    def run(count, *strategies):
        fixed = settings(
            max_examples=count,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        return lambda check: fixed(given(*strategies)(check))()

    return run
