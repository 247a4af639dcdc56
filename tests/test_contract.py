"""The rules of docs/sql.md, checked on every declared function by varying the call in its docstring's example."""

import math
from dataclasses import dataclass

import duckdb
import pytest

import dbmine
from dbmine.bridge import Call, Key, KeyList, KeyOf, identifier, plan
from dbmine.bridge.call import POSITION
from dbmine.bridge.declare import FUNCTIONS, ScalarFunction, SqlScalar, TableFunction
from dbmine.cli.serving import serve
from dbmine.runtime.quoting import relation_sql

PUBLIC = {name: function for name, function in FUNCTIONS.items() if function.body.__module__.startswith("dbmine.")}
MINING = [name for name, function in PUBLIC.items() if isinstance(function, TableFunction) and function.grouped]
SCALARS = [name for name, function in PUBLIC.items() if isinstance(function, ScalarFunction | SqlScalar)]

# Each turns the numbers 1, 2, ... into rising values of one type.
KEY_TYPES = {
    "SMALLINT": "{}::SMALLINT",
    "UBIGINT": "18446744073709550000::UBIGINT + {}::UBIGINT",
    "VARCHAR": "printf('é''\"%04d', {})",
    "DOUBLE": "{}::DOUBLE / 3",
    "DECIMAL(9,2)": "({} * 0.25)::DECIMAL(9,2)",
    "DATE": "DATE '2020-01-01' + {}::INTEGER",
    "UUID": "printf('00000000-0000-0000-0000-%012d', {})::UUID",
    "BLOB": "unhex(printf('ff00%04x', {}))",
    "STRUCT(n BIGINT, s VARCHAR)": "{{'n': {}::BIGINT, 's': 'a, b'}}",
}


@dataclass
class Example:
    """An example's call, with each relation copied into a table that a test may change."""

    con: duckdb.DuckDBPyConnection
    call: Call
    arguments: dict

    def relation(self, **changes):
        given = {**self.arguments, **changes}
        named = ", ".join(f"{identifier(name)} := ?" for name in given)
        self.con.execute(
            f"CREATE OR REPLACE TEMP TABLE got AS FROM {self.call.function.name}({named})", [*given.values()]
        )
        return self.con.sql("SELECT COLUMNS(lambda name: name <> 'seconds') FROM got")

    def rows(self, **changes):
        return self.relation(**changes).fetchall()

    def rewrite(self, relation, query):
        table = self.arguments[relation]
        self.con.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {query.replace('$T', table)}")

    @property
    def inputs(self):
        given = [each for name, inputs in self.call.inputs.items() if name in self.arguments for each in inputs]
        return [each for each in given if each.name != POSITION]

    @property
    def returns_input_rows(self):
        columns = self.call.schemas[self.call.function.grouped].columns
        return self.relation().columns[: len(columns)] == [column.name for column in columns]

    @property
    def relations(self):
        return [name for name in self.call.sources if name in self.arguments]


@pytest.fixture(scope="module")
def site():
    with serve() as url:
        yield url


@pytest.fixture
def run_example(con, site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: con.execute(FUNCTIONS[name].example.replace("http://127.0.0.1:8000/", site)).fetchall()


@pytest.fixture(params=MINING)
def example(request, con, run_example, monkeypatch):
    calls = []
    monkeypatch.setattr(plan, "Call", lambda spec: calls.append(Call(spec)) or calls[-1])
    run_example(request.param)
    call = [call for call in calls if call.function.name == request.param][-1]
    arguments = {name: value for name, value in call.spec["arguments"].items() if value is not None}
    for relation, source in call.sources.items():
        if relation in arguments:
            arguments[relation] = f"copy_of_{relation}"
            con.execute(f"CREATE TEMP TABLE copy_of_{relation} AS FROM {relation_sql(source)}")
    return Example(con, call, arguments)


def comparable(rows):
    def rounded(value):
        if isinstance(value, list | tuple):
            return [rounded(each) for each in value]
        return round(value, 7) + 0.0 if isinstance(value, float) and math.isfinite(value) else value

    return sorted(repr(rounded(row)) for row in rows)


@pytest.mark.parametrize("name", PUBLIC)
def test_example_returns_rows(name, run_example):
    assert f"{name}(" in PUBLIC[name].example
    assert run_example(name)


@pytest.mark.parametrize("name", PUBLIC)
def test_is_listed_and_described(name, sql):
    [(description, arguments)] = sql("SELECT description, arguments FROM dbmine_functions() WHERE name = ?", name)
    assert description
    assert len(arguments) == len(PUBLIC[name].parameters)
    assert [each.name for each in PUBLIC[name].parameters if not each.description] == []


@pytest.mark.parametrize("name", SCALARS)
def test_scalar_of_null_is_null(name, sql):
    assert sql(f"SELECT {name}({', '.join(['NULL'] * len(PUBLIC[name].parameters))})") == [(None,)]


def test_empty_input_gives_no_rows_or_a_clear_error(example):
    for relation in example.relations:
        example.rewrite(relation, "FROM $T LIMIT 0")
    try:
        assert example.rows() == []
    except duckdb.InvalidInputException as error:
        assert str(error).startswith(f"Invalid Input Error: {example.call.function.name}: ")


def test_rows_with_null_keys_are_left_out(example):
    expected = example.rows()
    for each in example.inputs:
        if not each.feed.nullable:
            example.rewrite(
                each.relation, f"FROM $T UNION ALL SELECT * REPLACE (NULL AS {identifier(each.column.name)}) FROM $T"
            )
    found = comparable(example.rows())
    if example.returns_input_rows:
        assert set(found) >= set(comparable(expected))
    else:
        assert found == comparable(expected)


def test_a_column_of_nulls_gives_rows_or_a_clear_error(example):
    for each in example.inputs:
        emptied = f"NULL::{each.column.type} AS {identifier(each.column.name)}"
        changed = f"(SELECT * REPLACE ({emptied}) FROM {example.arguments[each.relation]})"
        try:
            example.rows(**{each.relation: changed})
        except duckdb.InvalidInputException as error:
            assert str(error).startswith(f"Invalid Input Error: {example.call.function.name}: ")


@pytest.mark.parametrize("key_type", KEY_TYPES)
def test_keys_come_back_in_their_own_type(example, key_type):
    before, outputs = example.relation(), example.call.outputs
    returned = {name: kind for name, kind in outputs.items() if isinstance(kind, KeyOf) and name in before.columns}
    carried = {each.column.name for each in example.inputs if isinstance(each.feed, Key)}
    numbers = [name for name, kind in zip(before.columns, before.types, strict=True) if kind in ("DOUBLE", "BIGINT")]
    compared = ", ".join(
        identifier(name) for name in [*returned, *(name for name in numbers if name not in {*returned, *carried})]
    )
    example.con.execute("CREATE TEMP TABLE expected AS FROM got")
    for index, domain in enumerate({kind.domain for kind in returned.values()}):
        retype(example, domain, f"new_keys_{index}", KEY_TYPES[key_type], returned)
    after = example.relation()
    for name, kind in returned.items():
        assert str(after.types[after.columns.index(name)]) == key_type + "[]" * kind.depth
    expected = example.con.table("expected").select(compared or "1").fetchall()
    assert comparable(after.select(compared or "1").fetchall()) == comparable(expected)


def retype(example, domain, macro, make_key, returned):
    """Replace a domain's values, in the inputs and in the table `expected`, by others in the same order."""
    inputs = [each for each in example.inputs if isinstance(each.feed, Key) and each.feed.domain == domain]
    values = " UNION ".join(
        f"SELECT {'unnest' if isinstance(each.feed, KeyList) else ''}({identifier(each.column.name)}) AS old "
        f"FROM {example.arguments[each.relation]}"
        for each in inputs
    )
    example.con.execute(
        f"SET VARIABLE {macro} = (SELECT list(old ORDER BY old) FROM (SELECT DISTINCT old FROM ({values})))"
    )
    new_key = make_key.format(f"list_position(getvariable({macro!r}), x)")
    example.con.execute(f"CREATE TEMP MACRO {macro}(x) AS CASE WHEN x IS NOT NULL THEN {new_key} END")

    def changed(name, depth):
        sql = f"{macro}(x0)"
        for level in range(depth):
            sql = f"list_transform(x{level + 1}, lambda x{level}: {sql})"
        return f"list_transform([{identifier(name)}], lambda x{depth}: {sql})[1] AS {identifier(name)}"

    for each in inputs:
        example.rewrite(
            each.relation, f"SELECT * REPLACE ({changed(each.column.name, isinstance(each.feed, KeyList) + 0)}) FROM $T"
        )
    for name, kind in returned.items():
        if kind.domain == domain:
            example.con.execute(
                f"CREATE OR REPLACE TEMP TABLE expected AS SELECT * REPLACE ({changed(name, kind.depth)}) FROM expected"
            )


def test_each_group_is_a_call_of_its_own(example):
    grouped = example.call.function.grouped
    table, outer = example.arguments[grouped], example.arguments.get("group_by", [])
    part = f"(FROM {table} ORDER BY ALL OFFSET (SELECT count(*) // 8 FROM {table}))"
    whole, rest = example.rows(), example.rows(**{grouped: part})
    expected = [(7, *row) for row in whole] + [(None, *row) for row in rest]
    example.rewrite(grouped, f'SELECT 7 AS "the Shop", * FROM $T UNION ALL SELECT NULL, * FROM {part}')
    result = example.relation(group_by=["THE shop", *outer])
    assert (result.columns[0], result.types[0]) == ("the Shop", "INTEGER")
    assert comparable(result.fetchall()) == comparable(expected)


def test_row_order_and_threads_do_not_matter(example):
    expected = example.rows()
    for threads in 1, 3:
        example.con.execute(f"SET threads = {threads}")
        for relation in example.relations:
            example.rewrite(relation, f"FROM $T ORDER BY hash(rowid + {threads})")
        assert comparable(example.rows()) == comparable(expected)


def test_a_misspelt_column_is_named(example):
    expected = example.rows()
    required = [each for each in example.inputs if not each.feed.optional and each.feed.argument in example.arguments]
    for each in required:
        given = example.arguments[each.feed.argument]
        wrong = [name + "x" for name in given] if isinstance(given, list) else given + "x"
        with pytest.raises(duckdb.InvalidInputException, match=f"{example.call.function.name}: .* has no column '.*x'"):
            example.rows(**{each.feed.argument: wrong})
    with pytest.raises(duckdb.InvalidInputException, match=r"has no column 'nowhere'.*group_by"):
        example.rows(group_by=["nowhere"])
    assert comparable(example.rows()) == comparable(expected)


def test_max_results_fails_rather_than_cuts(example):
    if not example.call.function.has_row_limit:
        pytest.skip("its rows stream")
    count = len(example.rows())
    assert len(example.rows(max_results=count)) == count
    if count > 1:
        with pytest.raises(duckdb.InvalidInputException, match="max_results"):
            example.rows(max_results=count - 1)


def test_mining_leaves_the_file_as_it_was(example, tmp_path):
    path = tmp_path / "mart.duckdb"
    example.con.execute(f"ATTACH '{path}' AS mart")
    for relation in example.relations:
        example.con.execute(f"CREATE TABLE mart.{example.arguments[relation]} AS FROM {example.arguments[relation]}")
    example.con.execute("DETACH mart")
    before = path.read_bytes()
    for read_only in True, False:
        with dbmine.connect(path, read_only=read_only) as con:
            assert comparable(Example(con, example.call, example.arguments).rows()) == comparable(example.rows())
    assert path.read_bytes() == before
