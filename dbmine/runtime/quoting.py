"""Writing names and values into SQL so that they stay names and values."""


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


def builtin(name: str, *arguments: object) -> str:
    """A call that a macro of the same name in the user's file cannot capture."""
    return f"system.main.{name}({', '.join(map(str, arguments))})"


def relation_sql(argument: str) -> str:
    """A FROM item for a relation argument. The text is never spliced in, so it cannot rewrite the plan around it."""
    return builtin("query" if argument.lstrip().startswith("(") else "query_table", literal(argument))
