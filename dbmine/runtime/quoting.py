"""Writing names and values into SQL so that they stay names and values."""

import math
import re

_QUOTED_OR_CALLED = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])([a-z][a-z0-9_]*)(?=\()""")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    quoted = "'" + str(value).replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in quoted else quoted  # NUL ends SQL text


def double(value: float) -> str:
    """A DOUBLE literal. Without an exponent DuckDB would read a DECIMAL."""
    if not math.isfinite(value):
        return f"'{value}'::DOUBLE"
    text = repr(float(value))
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def builtin(name: str, *arguments: object) -> str:
    """A call that a macro of the same name in the user's file cannot capture."""
    return f"system.main.{name}({', '.join(map(str, arguments))})"


def qualified(sql: str) -> str:
    """The same for every function that a query writes in lower case."""
    return _QUOTED_OR_CALLED.sub(lambda match: f"system.main.{match[1]}" if match[1] else match[0], sql)


def relation_sql(argument: str) -> str:
    """A FROM item for a relation argument. The text is never spliced in, so it cannot rewrite the plan around it."""
    return builtin("query" if argument.lstrip().startswith("(") else "query_table", literal(argument))
