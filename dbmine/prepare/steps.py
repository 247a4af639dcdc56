"""The parts of preparation plans that SQL cannot do. Each reads a table of its plan."""

from itertools import combinations_with_replacement
from typing import Annotated

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Context, Feed, Key, Label, Number, Reads, Result, Rows, row_function, table_function
from dbmine.features.feeds import feature_columns, feeds_of, raw_table

BLOCK_DIGITS = 16


def _numbers(call: Call) -> dict[str, Feed]:
    return {name: Number(column=name) for name in call.arguments["columns"]}


@row_function({"is_far": "BOOLEAN"}, parallel=True)
def _far_from_centre(
    context: Context, t: Annotated[Rows, Reads(_numbers)], columns: list[str], limit: float | None
) -> Result:
    from dbmine.prepare.mahalanobis import far_rows

    return {"is_far": far_rows([t[name] for name in columns], limit, context.work)}


def _pairs(call: Call) -> list[str]:
    return [one + other for one, other in combinations_with_replacement(call.arguments["columns"], 2)]


def _moment_feeds(call: Call) -> dict[str, Feed]:
    figures = (f"{name}_{figure}" for name in call.arguments["columns"] for figure in ("avg", "min", "max"))
    return dict.fromkeys(["pattern", "n", *figures, *_pairs(call)], Number())


def _form_columns(call: Call) -> dict[str, str]:
    centres = (f"{name}_centre" for name in call.arguments["columns"])
    return {"pattern": "INTEGER"} | dict.fromkeys([*centres, *_pairs(call)], "DOUBLE")


@table_function(_form_columns)
def _pattern_forms(
    context: Context, t: Annotated[Rows, Reads(_moment_feeds)], columns: list[str], limit: float | None
) -> Result:
    """From a row of moments for each pattern of gaps, the centre and a coefficient for each pair of columns."""
    from dbmine.prepare.mahalanobis import pattern_forms

    means, lows, highs = (np.column_stack([t[f"{x}_{figure}"] for x in columns]) for figure in ("avg", "min", "max"))
    varies = np.fmin.reduce(lows, initial=np.inf) < np.fmax.reduce(highs, initial=-np.inf)
    covariances, (ones, others) = np.zeros((len(t), len(columns), len(columns))), np.triu_indices(len(columns))
    pairs = _pairs(context.call)
    covariances[:, ones, others] = covariances[:, others, ones] = np.column_stack([t[pair] for pair in pairs])
    centre, forms = pattern_forms(t["n"], means, covariances, varies, limit)
    found = [
        t["pattern"].astype(int),
        *(np.full(len(t), each) for each in centre),
        *np.ascontiguousarray(forms[:, ones, others].T),
    ]
    return dict(zip(_form_columns(context.call), found, strict=True))


@row_function(lambda call: {f"{name}_bin": "INTEGER" for name in call.arguments["columns"]}, parallel=True)
def _learned_bins(
    context: Context,
    t: Annotated[Rows, Reads(_numbers, target=Key("target", nullable=True, ordered=False))],
    columns: list[str],
    method: str,
    bins: int | None,
    target: str | None,
) -> Result:
    from dbmine.prepare.cuts import bins_of

    values, work = [t[name] for name in columns], context.work
    work.need(48 * len(t) * min(work.threads, len(values)))
    if method == "boolean":
        from dbmine.prepare.boolean_cuts import boolean_cuts

        cuts = boolean_cuts(values, t["target"], work)
    elif method == "entropy":
        from dbmine.prepare.entropy_cuts import entropy_cuts

        cuts = work.map(lambda column: entropy_cuts(column, t["target"], work, bins), values)
    else:
        from dbmine.prepare.kmeans_cuts import kmeans_cuts

        cuts = work.map(lambda column: kmeans_cuts(column, bins or 1, work), values)
    found = work.map(lambda index: bins_of(values[index], cuts[index]), range(len(values)))
    return {f"{name}_bin": own for name, own in zip(columns, found, strict=True)}


def _fill_columns(call: Call) -> dict[str, str]:
    kinds = {"number": "DOUBLE", "value": "VARCHAR"}
    return {f"{name}_{part}": kind for name in call.arguments["columns"] for part, kind in kinds.items()}


def _fill_feeds(call: Call) -> dict[str, Feed]:
    """The plan has found out which text columns hold numbers."""
    flags = (f"{name}_is_numbers" for name in call.arguments["columns"])
    return feeds_of(feature_columns(call, "t"), "t") | {flag: Number(optional=True) for flag in flags}


@row_function(_fill_columns, parallel=True)
def _predicted_fills(
    context: Context,
    t: Annotated[Rows, Reads(_fill_feeds)],
    columns: list[str],
    features: list[str],
    seed: int,
) -> Result:
    from dbmine.prepare.model_fills import predicted_fills, scattered

    raw, result = raw_table(context, "t", t), {}
    for name in columns:
        column, flags = raw[name], t[f"{name}_is_numbers"]
        is_number = column.family in ("number", "date", "duration") if flags is None else bool(flags[:1].any())
        rows, fills = predicted_fills(raw, column, is_number, seed, context.work)
        is_text = column.texts is not None and not is_number
        result[f"{name}_number"] = pa.nulls(len(t), pa.float64()) if is_text else scattered(len(t), rows, fills)
        result[f"{name}_value"] = (
            scattered(len(t), rows, fills, column.texts) if is_text else pa.nulls(len(t), pa.large_string())
        )
    return result


@row_function({"duplicate_group": "BIGINT"}, parallel=True)
def _duplicate_groups(
    context: Context,
    t: Annotated[Rows, Reads(text=Label("text", nullable=True), content=Feed())],
    threshold: float,
    blocked: bool,
) -> Result:
    """If `blocked`, each text starts with `BLOCK_DIGITS` that similar ones must share."""
    import pyarrow.compute as pc

    from dbmine.prepare.duplicates import linked_texts, numbered_groups

    texts = context.keys["text"].texts()
    blocks = np.zeros(len(texts), np.int32)
    if blocked:
        blocks = pc.utf8_slice_codeunits(texts, 0, BLOCK_DIGITS).dictionary_encode().indices.to_numpy()
        texts = pc.utf8_slice_codeunits(texts, BLOCK_DIGITS)
    labels = linked_texts(texts, blocks, threshold, context.work)
    return {"duplicate_group": numbered_groups(labels, t["text"], t["content"])}
