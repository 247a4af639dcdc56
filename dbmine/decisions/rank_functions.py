"""Group decisions in SQL."""

from typing import Annotated, Literal

import numpy as np
import pyarrow as pa

from dbmine.bridge import Call, Context, Feed, Key, KeyOf, Number, Reads, Result, Rows, literal, table_function


def _votes_feed(call: Call) -> dict[str, Feed]:
    weight = call.arguments["weight"]
    if weight is None:
        taken = [call.arguments[role] for role in ("voter", "option", "rank")]
        taken += [column.name for column in call.group_columns]
        weight = call.schemas["t"].find("weight") is not None and "weight" not in map(str.lower, taken)
    return (
        {} if weight is False else {"votes": Number(column="weight" if weight is True else weight, argument="weight")}
    )


_BALLOT = Reads(_votes_feed, voter=Key("voter", ordered=False), option=Key("option"), rank=Number())


@table_function({"option": KeyOf("option"), "place": "BIGINT", "score": "DOUBLE"})
def aggregate_ranks(
    context: Context,
    t: Annotated[Rows, _BALLOT, "One row for each option that a voter ranks."],
    method: Annotated[
        Literal["borda", "bernardo", "cook_seiford", "kohler", "reciprocal"], "How the ballots become one order."
    ] = "borda",
    voter: Annotated[str, "The column of the voter."] = "voter",
    option: Annotated[str, "The column of the option."] = "option",
    rank: Annotated[str, "The column of its rank, lowest first. Only the order within a ballot matters."] = "rank",
    weight: Annotated[
        str | bool | None,
        "The column of how many votes the ballot counts for; by default `weight`, if there is one. false for none.",
    ] = None,
) -> Result:
    """One order of the options from many voters' rankings, best first.

    Options that a voter ties, or leaves out (last), share the mean of their places.

    Example:
        CREATE TABLE ballots AS
        SELECT voter, unnest(liked) AS option, generate_subscripts(liked, 1) AS rank FROM (VALUES
            (1, ['B', 'C', 'A', 'D']), (2, ['C', 'D', 'B', 'A']), (3, ['B', 'D', 'A', 'C'])) t(voter, liked);
        FROM aggregate_ranks('ballots', method := 'borda');
    """
    from dbmine.decisions.ballots import ballots_of
    from dbmine.decisions.ranking import METHODS

    def name(domain: str, code: int) -> str:
        return literal(context.keys[domain].texts()[int(code)].as_py())

    if len(t) == 0:
        return dict.fromkeys(["option", "place", "score"], ())
    counts = len(context.keys["voter"]), len(context.keys["option"])
    ballots = ballots_of(t["voter"], t["option"], t["rank"], t.columns.get("votes"), counts, name, context.work)
    places, scores = METHODS[method](ballots, context.work)
    order = np.argsort(places, kind="stable")
    return {"option": order, "place": places[order], "score": scores[order]}


@table_function({"voter": "BIGINT", "option": "VARCHAR", "rank": "BIGINT", "weight": "BIGINT"})
def read_preflib(context: Context, path: Annotated[str, "The file."]) -> Result:
    """A PrefLib file of orders (.soc, .soi, .toc or .toi), with a row for each option of each ballot.

    Each line is one voter, numbered from 1, and `weight` is how many people cast it, which `aggregate_ranks` counts.
    An option that nobody ranks has one row, with a NULL rank.

    Example:
        COPY (VALUES ('# ALTERNATIVE NAME 1: tea'), ('# ALTERNATIVE NAME 2: coffee'), ('3: 2,1'), ('2: {1,2}'))
        TO 'drinks.toc' (FORMAT csv, HEADER false, QUOTE '');
        FROM read_preflib('drinks.toc');
    """
    from dbmine.decisions.preflib import read_orders

    text = context.call.database.read_text(path)
    context.work.need(32 * len(text), "split the file")
    votes = read_orders(path, text)
    ranks = np.array(votes.rank, np.int64)
    return {
        "voter": np.array(votes.voter, np.int64),
        "option": pa.DictionaryArray.from_arrays(np.array(votes.option, np.int32), pa.array(votes.names, pa.string())),
        "rank": pa.array(ranks, mask=ranks == 0),
        "weight": np.array(votes.weight, np.int64),
    }
