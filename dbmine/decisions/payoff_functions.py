"""Choosing from a table of payoffs, as plans that stay in DuckDB."""

from typing import Annotated

from dbmine.bridge import Call, Key, Number, Range, Reads, Source, builtin, literal, sql_function
from dbmine.decisions.plans import POSITION, Groups, numbered
from dbmine.runtime.quoting import double

_CELL = {"option": Key("option"), "state": Key("state"), "payoff": Number()}
_ROWS = "One row for each option in each state."
Option = Annotated[str, "The column of what you can choose."]
State = Annotated[str, "The column of what may happen."]
Payoff = Annotated[str, "The column of what the option brings in that state."]
Minimize = Annotated[bool, "Whether payoffs are costs, so that less is better."]

_ROUNDING = 1e-14  # of the largest payoff; values that differ by less are tied
_PROBABILITY_ROUNDING = 1e-6


@sql_function()
def decide(
    call: Call,
    t: Annotated[Source, Reads(**_CELL, probability=Number()), _ROWS],
    option: Option = "option",
    state: State = "state",
    payoff: Payoff = "payoff",
    probability: Annotated[str | None, "The column of the state's probability; adds the 'expected' criterion."] = None,
    optimism: Annotated[float, Range(0, 1), "The weight of the best case in Hurwicz's criterion."] = 0.5,
    minimize: Minimize = False,
) -> str:
    """Each option's value under 'wald', 'maximax', 'hurwicz', 'laplace', 'savage' and, given probabilities, 'expected'.

    Returns `criterion, option, value, chosen`. Every option that ties for the best value is chosen.

    Example:
        CREATE TABLE payoffs AS FROM (VALUES
            ('build', 'boom', 90, 0.3), ('build', 'slump', -30, 0.7),
            ('rent', 'boom', 50, 0.3), ('rent', 'slump', 10, 0.7)) t(option, state, payoff, chance);
        FROM decide('payoffs', probability := 'chance');
    """
    groups = Groups(call)
    best, worst = (builtin(name, "payoff") for name in (("min", "max") if minimize else ("max", "min")))
    criteria = {
        "wald": worst,
        "maximax": best,
        "hurwicz": f"{double(optimism)} * {best} + {double(1 - optimism)} * {worst}",
        "laplace": builtin("favg", "payoff"),
        "savage": builtin("max", builtin("abs", "best - payoff")),
    }
    if probability:
        criteria["expected"] = builtin("fsum", "probability * payoff")
    values = builtin("list_value", *criteria.values())
    merit = "-value" if minimize else "CASE WHEN criterion = 'savage' THEN -value ELSE value END"
    slack = f"CASE WHEN criterion IN ('wald', 'maximax') THEN 0 ELSE {double(_ROUNDING)} * size END"
    among_options = groups.window("criterion")
    return f"""WITH __dbmine_cells AS MATERIALIZED ({_cells(t, groups, t.sql)}), {_states(groups, minimize)}
        SELECT {groups.restored(("criterion", "option", "value", "chosen"))} criterion, option, value,
            {merit} >= {builtin("max", merit)} {among_options} - {builtin("max", slack)} {among_options} AS chosen
        FROM (
            SELECT {groups.names} option, size, unnest({literal(list(criteria))}) AS criterion, unnest(found) AS value
            FROM (
                SELECT {groups.names} option, {values} AS found, {builtin("max", builtin("abs", "payoff"))} AS size
                FROM (
                    SELECT cells.*, best FROM __dbmine_cells cells
                    JOIN __dbmine_states states ON {groups.same("cells", "states")} AND cells.state = states.state
                ) GROUP BY {groups.names} option
            ) WHERE {groups.check(_problems(groups, bool(probability)))}
        ) ORDER BY {groups.names} {builtin("list_position", literal(list(criteria)), "criterion")}, option"""


@sql_function()
def regrets(
    call: Call,
    t: Annotated[Source, Reads(**_CELL), _ROWS],
    option: Option = "option",
    state: State = "state",
    payoff: Payoff = "payoff",
    minimize: Minimize = False,
) -> str:
    """Each row with its `regret`: how far its payoff falls short of the best one in the same state.

    Example:
        CREATE TABLE payoffs AS FROM (VALUES
            ('build', 'boom', 90), ('build', 'slump', -30),
            ('rent', 'boom', 50), ('rent', 'slump', 10)) t(option, state, payoff);
        FROM regrets('payoffs');
    """
    groups = Groups(call)
    return f"""WITH __dbmine_table AS MATERIALIZED ({numbered(t)}),
            __dbmine_cells AS MATERIALIZED ({_cells(t, groups, "__dbmine_table t")}), {_states(groups, minimize)}
        SELECT {t.with_columns({"regret": builtin("abs", f"states.best - {t['payoff']}")})}
        FROM (SELECT {groups.renamed(t)} * FROM __dbmine_table t) t
        LEFT JOIN __dbmine_states states
            ON {groups.same("t", "states")} AND {t["state"]} = states.state AND {t.present}
        WHERE {groups.check(_problems(groups, False))} ORDER BY t.{POSITION}"""


def _cells(t: Source, groups: Groups, rows: str) -> str:
    columns = [f"{t[feed]} AS {feed}" for feed in (*_CELL, "probability") if feed in t]
    return f"SELECT {groups.renamed(t)} {', '.join(columns)} FROM {rows} WHERE {t.present}"


def _states(groups: Groups, minimize: bool) -> str:
    return f"""__dbmine_states AS MATERIALIZED (
        SELECT {groups.names} state, {builtin("min" if minimize else "max", "payoff")} AS best
        FROM __dbmine_cells GROUP BY {groups.names} state)"""


def _problems(groups: Groups, has_probability: bool) -> list[str]:
    cell, count = ("option '", "option", "' in state '", "state"), builtin("count")
    # Only one option that lacks a state is paired with all states, since a sparse table could have very many gaps.
    short = f"""SELECT options.*
        FROM (SELECT {groups.names} option, {count} AS cells FROM __dbmine_cells GROUP BY ALL) options
        JOIN (SELECT {groups.names} {count} AS states FROM __dbmine_states GROUP BY ALL) sizes
        ON {groups.same("options", "sizes")} WHERE cells < states ORDER BY ALL LIMIT 1"""
    problems = [
        f"""SELECT {groups.message(*cell, "' has ", count, " rows. Keep one, or set group_by")}
            FROM __dbmine_cells GROUP BY {groups.names} option, state HAVING {count} > 1""",
        f"""SELECT {groups.message(*cell, "' has no row. Give every option a payoff in every state")}
            FROM (SELECT short.*, state FROM ({short}) short JOIN __dbmine_states s ON {groups.same("short", "s")}) gap
            ANTI JOIN __dbmine_cells cells
            ON {groups.same("gap", "cells")} AND gap.option = cells.option AND gap.state = cells.state""",
        f"""SELECT {groups.message(*cell, "' has the payoff ", "payoff", ". Give it a finite number")}
            FROM __dbmine_cells WHERE {builtin("isfinite", "payoff")} IS NOT TRUE""",
    ]
    if has_probability:
        total = builtin("fsum", "probability")
        wrong_sum = ("the probabilities of option '", "option", "' sum to ", builtin("round", total, 9))
        problems += [
            f"""SELECT {groups.message(*cell, "' has the probability ", "probability", ". It must be from 0 to 1")}
                FROM __dbmine_cells WHERE (probability BETWEEN 0 AND 1) IS NOT TRUE""",
            f"""SELECT {groups.message(*wrong_sum, ". They must sum to 1 over the states")} FROM __dbmine_cells
                GROUP BY {groups.names} option HAVING {builtin("abs", f"{total} - 1")} > {_PROBABILITY_ROUNDING}""",
        ]
    return problems
