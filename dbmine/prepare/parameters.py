"""Parameters that the preparation functions share."""

from typing import Annotated

from dbmine.bridge import Call, Feed, Reads, Source
from dbmine.features.feeds import named_columns

MAX_BINS = 1000


def named_feeds(call: Call) -> dict[str, Feed]:
    return {
        f"{argument} {column.name}": Feed(column=column.name, argument=argument)
        for argument in ("columns", "strata", "clusters", "keep_together")
        for column in named_columns(call, "t", argument)
    }


Table = Annotated[Source, Reads(named_feeds), "The rows."]
Exclude = Annotated[list[str] | None, "Columns to leave out, such as an id."]
