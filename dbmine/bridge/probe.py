"""Learning a relation's columns while the caller's query binds.

`query()` takes only constants, so a plan cannot be handed its input's types. But the binder evaluates the field name
of `struct_extract`, in which `typeof` is a constant. A probe calls a UDF there, which notes the types on the binding
thread. The binder's next step, the other side of a UNION, asks for the rest of the plan and finds the note.
The probe itself is optimised away and reads no rows.
"""

import json
import threading
from typing import Any

from dbmine.runtime.quoting import builtin, literal, relation_sql

# No type name shows a collation. Each pair of texts is equal under one that folds text with the named function.
_FOLDS = {"lower": ("A", "a"), "strip_accents": ("\u00e9", "e"), "nfc_normalize": ("e\u0301", "\u00e9")}

_latest = threading.local()


def probe_then(source: str, next_plan: str) -> str:
    """SQL that notes the columns of `source`, and has the rows of the plan that the expression `next_plan` gives."""
    # Asked of a list of each column, because `typeof` is no constant for a column of the NULL type.
    types = builtin("struct_pack", f"UNPACK({builtin('typeof', builtin('list_value', 'COLUMNS(*)'))})")
    folds = [
        builtin(
            "list_value", f"UNPACK({builtin('cast_to_type', literal(one), 'COLUMNS(*)::VARCHAR')} = {literal(other)})"
        )
        for one, other in _FOLDS.values()
    ]
    note = builtin("__dbmine_note", builtin("to_json", types), builtin("to_json", builtin("list_value", *folds)))
    noted = builtin("struct_extract", builtin("struct_pack", "noted := 1"), note)
    probe = builtin("typeof", f"(SELECT {noted} FROM {relation_sql(source)})")
    return (
        f"SELECT * EXCLUDE (__dbmine_probe) FROM (SELECT {probe} AS __dbmine_probe WHERE false "
        f"UNION ALL BY NAME FROM {builtin('query', next_plan)})"
    )


def note(types: str, folds: str) -> str:
    _latest.columns = [
        [name, kind.removesuffix("[]"), [fold for fold, applies in zip(_FOLDS, flags, strict=True) if applies]]
        for (name, kind), *flags in zip(json.loads(types).items(), *json.loads(folds), strict=True)
    ]
    return "noted"


def noted_columns() -> Any:
    """Name, type and folds of each column that this thread probed last."""
    return _latest.columns
