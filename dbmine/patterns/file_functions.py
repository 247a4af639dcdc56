"""The field's own file formats in SQL."""

from typing import Annotated, Literal

from dbmine.bridge import Call, Context, Result, table_function

Path = Annotated[str, "The file."]
Items = Annotated[Literal["numbers", "text"], "Whether items are whole numbers, as the format has it, or words."]


def _item_type(call: Call) -> str:
    return "VARCHAR" if call.arguments["items"] == "text" else "BIGINT"


@table_function(lambda call: {"basket": "BIGINT", "item": _item_type(call)})
def read_baskets(context: Context, path: Path, items: Items = "numbers") -> Result:
    """A FIMI file, which has a basket a line, as order lines. Baskets are numbered from 1.

    Example:
        COPY (VALUES ('1 2 5'), ('2 4')) TO 'baskets.dat' (FORMAT csv, HEADER false);
        FROM read_baskets('baskets.dat');
    """
    from dbmine.patterns.formats import baskets

    return dict(zip(["basket", "item"], baskets(path, _text(context, path), items == "text"), strict=True))


@table_function(lambda call: {"sequence": "BIGINT", "time": "BIGINT", "item": _item_type(call)})
def read_sequences(context: Context, path: Path, items: Items = "numbers") -> Result:
    """An SPMF file, in which -1 ends a step and -2 a sequence, with a row for each item.

    Sequences are numbered from 1. `time` numbers a sequence's steps from 1, unless the file gives times such as `<15>`.

    Example:
        COPY (VALUES ('1 2 -1 5 -1 -2'), ('2 -1 5 -1 -2')) TO 'visits.spmf' (FORMAT csv, HEADER false);
        FROM read_sequences('visits.spmf');
    """
    from dbmine.patterns.formats import sequences

    return dict(zip(["sequence", "time", "item"], sequences(path, _text(context, path), items == "text"), strict=True))


def _text(context: Context, path: str) -> str:
    text = context.call.database.read_text(path)
    context.work.need(16 * len(text), "split the file")
    return text
