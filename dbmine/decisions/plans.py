"""Pieces of SQL that this family's plans share."""

from collections.abc import Collection, Sequence

from dbmine.bridge import Call, Source, builtin, identifier, literal

POSITION = "__dbmine_row"


def shown(sql: str) -> str:
    """A user's value for an error message, without control characters."""
    text = f"coalesce(({sql})::VARCHAR, 'NULL')"
    return builtin("regexp_replace", builtin("left", text, 80), r"'\p{Cc}'", "'?'", "'g'")


def numbered(source: Source, order: str = "") -> str:
    """A query of the relation's rows and their numbers. Materialize it: a second reading could give other rows."""
    return f"SELECT *, row_number() OVER ({order}) AS {POSITION} FROM {source.sql}"


class Groups:
    """The `group_by` columns under names that no other column has. Each list of them ends with a comma."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._columns = {f"__dbmine_group_{index}": column for index, column in enumerate(call.group_columns)}
        self.names = "".join(f"{name}, " for name in self._columns)

    def renamed(self, source: Source) -> str:
        return "".join(f"{source.ref(column)} AS {name}, " for name, column in self._columns.items())

    def restored(self, beside: Collection[str]) -> str:
        self._call.check_beside_groups(beside)
        return "".join(f"{name} AS {identifier(column.name)}, " for name, column in self._columns.items())

    def window(self, *keys: str, order: str = "") -> str:
        return f"OVER (PARTITION BY {', '.join([*self._columns, *keys]) or 'true'} {order})"

    def same(self, one: str, other: str) -> str:
        return " AND ".join(f"{one}.{name} IS NOT DISTINCT FROM {other}.{name}" for name in self._columns) or "true"

    def message(self, *parts: str) -> str:
        """Joins texts and values in turn, after the name of the row's group."""
        group = [
            sql
            for index, (name, column) in enumerate(self._columns.items())
            for sql in (literal(f"{' and' if index else 'where'} {column.name} = "), shown(name))
        ]
        own = [shown(part) if index % 2 else literal(part) for index, part in enumerate(parts)]
        return builtin("concat", *group, *["': '"] * bool(group), *own)

    def check(self, problems: Sequence[str]) -> str:
        """A condition that fails the call if one of these queries gives a message. The earlier query wins."""
        found = " UNION ALL ".join(f"SELECT {rank}, * FROM ({query})" for rank, query in enumerate(problems))
        first = f"({builtin('min', '(rank, message)')})[2]"
        outcome = f"CASE WHEN {builtin('count')} = 0 THEN true ELSE {self._call.failure(first)} END"
        return f"(SELECT {outcome} FROM ({found}) problems(rank, message))"
