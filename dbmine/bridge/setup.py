"""Creating an effect's tables before the calling statement has looked at the user's database.

DuckDB makes no checkpoint while a transaction is open that is older than a CREATE TABLE, so everything that an effect
wrote into a new table would stay in memory until its call ended. The caller's transaction reaches the database as
soon as a name is looked up there, which a list literal among the arguments already does. So the macro first binds a
query of its own that runs the setup. This is the one effect that binding has, and it repeats harmlessly.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import duckdb

from dbmine.bridge.database import Database
from dbmine.bridge.declare import FUNCTIONS, Setup, TableFunction
from dbmine.runtime import InputError

_latest = threading.local()


def run(spec_text: str) -> str:
    _latest.spec = spec = json.loads(spec_text)
    _apply(spec, lambda setup: setup.create)
    return "SELECT true"


def undo(function: str) -> None:
    """Take back the setup of a call whose arguments, which this thread bound next, were refused."""
    spec, _latest.spec = getattr(_latest, "spec", None), None
    if spec and spec["function"] == function:
        _apply(spec, lambda setup: setup.drop_unused)


def _apply(spec: dict[str, Any], step: Callable[[Setup], Callable[..., None]]) -> None:
    """A step that fails is skipped. The call itself then meets the same problem, and reports it."""
    function = FUNCTIONS[spec["function"]]
    assert isinstance(function, TableFunction) and function.setup
    [parameter] = [each for each in function.parameters if each.name == function.setup.argument]
    with suppress(InputError, duckdb.Error), Database.of(spec["database"]).cursor(spec["catalog"]) as cursor:
        step(function.setup)(cursor, parameter.check(spec["argument"]))
