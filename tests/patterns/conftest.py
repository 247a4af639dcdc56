import pytest


@pytest.fixture
def load(sql):
    """Make a table from a column list such as 'basket INTEGER, item VARCHAR' and rows."""

    def create(name, columns, rows):
        sql(f"CREATE OR REPLACE TABLE {name} ({columns})")
        if rows:
            lists = [list(column) for column in zip(*rows, strict=True)]
            sql(f"INSERT INTO {name} SELECT {', '.join(['unnest(?)'] * len(lists))}", *lists)

    return create


@pytest.fixture
def call(sql):
    """The rows of a function, with lists as tuples. Arguments that are None are left out."""

    def frozen(value):
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    def run(function, *positional, **named):
        named = {name: value for name, value in named.items() if value is not None}
        arguments = ["?"] * len(positional) + [f'"{name}" := ?' for name in named]
        return list(frozen(sql(f"FROM {function}({', '.join(arguments)})", *positional, *named.values())))

    return run
