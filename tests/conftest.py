import pytest
from hypothesis import HealthCheck, settings

import dbmine

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def con():
    with dbmine.connect() as connection:
        yield connection


@pytest.fixture
def sql(con):
    """Run statements, and return the last one's rows."""
    return lambda text, *parameters: con.execute(text, parameters or None).fetchall()
