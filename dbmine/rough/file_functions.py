"""Reading decision tables from the field's own formats, in SQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from dbmine.bridge import Call, Context, Result, literal, table_function
from dbmine.runtime import InputError

if TYPE_CHECKING:
    from dbmine.rough.files.fields import TableFile

Path = Annotated[str, "The file, in UTF-8."]


@contextmanager
def _opened(kind: str, call: Call) -> Iterator["TableFile"]:
    text = call.database.read_text(call.arguments["path"])
    try:
        yield import_module(f"dbmine.rough.files.{kind}").parse(text)
    except InputError as error:
        raise InputError(f"{literal(call.arguments['path'])}: {error}") from error


def _types(kind: str, call: Call) -> dict[str, str]:
    with _opened(kind, call) as file:
        return file.types()


def _read(kind: str, context: Context) -> Iterator[Result]:
    with _opened(kind, context.call) as file:
        for batch in file.batches():
            context.work.check()
            yield batch


@table_function(partial(_types, "rses"))
def read_rses(context: Context, path: Path) -> Iterator[Result]:
    """An RSES table (.tab), with a column for each attribute.

    A symbolic attribute is VARCHAR. A numeric one is BIGINT if it has 0 decimal places, and otherwise DOUBLE.
    MISSING, NULL and ? are NULL.

    Example:
        COPY (SELECT unnest(['TABLE loans', 'ATTRIBUTES 2', 'age numeric 0', 'loan symbolic', 'OBJECTS 2',
            '25 no', 'MISSING yes'])) TO 'loans.tab' (FORMAT csv, HEADER false, QUOTE '');
        FROM read_rses('loans.tab');
    """
    return _read("rses", context)


@table_function(partial(_types, "pla"))
def read_pla(context: Context, path: Path) -> Iterator[Result]:
    """An Espresso PLA file, with a row for each cube and an INTEGER column for each input and output.

    Columns are named by `.ilb` and `.ob`, or else x1, x2, ... and y1, y2, .... A don't-care is NULL.

    Example:
        COPY (SELECT unnest(['.i 2', '.o 1', '.type fr', '1- 1', '01 1', '00 0', '.e']))
            TO 'or.pla' (FORMAT csv, HEADER false, QUOTE '');
        FROM read_pla('or.pla');
    """
    return _read("pla", context)


@table_function(partial(_types, "arff"))
def read_arff(context: Context, path: Path) -> Iterator[Result]:
    """A Weka ARFF file, dense or sparse, with a column for each attribute.

    Nominal and string attributes are VARCHAR, numeric and real ones DOUBLE, integer ones BIGINT and dates TIMESTAMP.
    A ? is NULL. Instance weights, if there are any, add the column `weight`.

    Example:
        COPY (SELECT unnest(['@relation loans', '@attribute age numeric', '@attribute loan {no, yes}', '@data',
            '25,no', '?,yes'])) TO 'loans.arff' (FORMAT csv, HEADER false, QUOTE '');
        FROM read_arff('loans.arff');
    """
    return _read("arff", context)
