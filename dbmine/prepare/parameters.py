"""Parameters that the preparation functions share."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from dbmine.bridge import Call, Feed, Reads, Source, identifier
from dbmine.features.feeds import named_columns

MAX_BINS = 1000


def named_feeds(call: Call) -> dict[str, Feed]:
    return {
        f"{argument} {column.name}": Feed(column=column.name, argument=argument)
        for argument in ("columns", "strata", "clusters", "keep_together")
        for column in named_columns(call, "t", argument)
    }


def _row_ids(arguments: Mapping[str, Any]) -> str | None:
    """A query whose column is BIGINT if `t` names a stored table. Nothing else has a rowid to hide the outer one."""
    if not re.fullmatch(r"\w+(\.\w+){0,2}", arguments["t"]):
        return None
    name = ".".join(map(identifier, arguments["t"].split(".")))
    return f"(SELECT (SELECT rowid FROM {name} LIMIT 1) FROM (SELECT '' AS rowid))"


RowIds = Annotated[Source | None, Reads(sql=_row_ids)]
Table = Annotated[Source, Reads(named_feeds), "The rows."]
Exclude = Annotated[list[str] | None, "Columns to leave out, such as an id."]
