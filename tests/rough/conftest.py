import pyarrow as pa
import pytest


@pytest.fixture
def load(con):
    """Make table t of attributes a000, a001, ... and the decision d, from rows whose last value is the decision."""

    def load(rows):
        names = [*(f"a{index:03}" for index in range(len(rows[0]) - 1)), "d"]
        columns = [pa.array(column, pa.int64()) for column in zip(*rows, strict=True)]
        con.register("t", pa.table(columns, names))

    return load
