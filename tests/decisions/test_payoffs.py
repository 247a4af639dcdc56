import duckdb
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def payoffs(sql):
    sql("""CREATE TABLE p AS FROM (VALUES
        ('build', 'boom', 90, 0.3), ('build', 'slump', -30, 0.7), ('rent', 'boom', 50, 0.3), ('rent', 'slump', 10, 0.7),
        ('wait', 'boom', 15, 0.3), ('wait', 'slump', 15, 0.7)) t(option, state, payoff, chance)""")


def test_each_criterion_chooses_its_best_options(sql):
    assert sql(
        "SELECT * EXCLUDE (chosen) FROM decide('p', probability := 'chance', optimism := 0.75) WHERE chosen"
    ) == [
        ("wald", "wait", 15),
        ("maximax", "build", 90),
        ("hurwicz", "build", 60),
        ("laplace", "build", 30),
        ("laplace", "rent", 30),
        ("savage", "rent", 40),
        ("expected", "rent", 22),
    ]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(3))
def test_values_match_the_matrix_formulas(sql, seed, sign):
    random = np.random.default_rng(seed)
    gains, chances = random.integers(-4, 5, (6, 4)), random.multinomial(8, [0.25] * 4, 6) / 8
    rows = [(o, s, int(sign * gains[o, s]), chances[o, s]) for o, s in np.ndindex(6, 4)]
    sql(f"CREATE TABLE t AS FROM (VALUES {', '.join(f'({o}, {s}, {x}, {p})' for o, s, x, p in rows)}) t(a, b, x, p)")
    regret = gains.max(0) - gains
    merits = {
        "wald": gains.min(1),
        "maximax": gains.max(1),
        "hurwicz": 0.25 * gains.max(1) + 0.75 * gains.min(1),
        "laplace": gains.mean(1),
        "savage": -regret.max(1),
        "expected": (gains * chances).sum(1),
    }
    assert sql("FROM decide('t', 'A', 'b', 'x', 'p', 0.25, minimize := ?)", sign < 0) == [
        (criterion, option, -merit if criterion == "savage" else sign * merit, merit == values.max())
        for criterion, values in merits.items()
        for option, merit in enumerate(values)
    ]
    found = sql("SELECT a, b, regret FROM regrets('t', 'a', 'b', 'x', minimize := ?)", sign < 0)
    assert found == [(*cell, regret[cell]) for cell in np.ndindex(6, 4)]


def test_rounding_neither_breaks_nor_makes_a_tie(sql):
    sql("""CREATE TABLE t AS FROM (VALUES (1, 1, 0.1), (1, 2, 0.2), (2, 1, 0.3), (2, 2, 0),
        (3, 1, 0.2999999999), (3, 2, 0)) t(option, state, payoff)""")
    assert sql("SELECT option FROM decide('t') WHERE chosen AND criterion = 'laplace'") == [(1,), (2,)]


def test_regrets_keep_rows_without_a_key_and_replace_their_column(con):
    found = con.sql(
        "FROM regrets('(SELECT ''old'' AS regret, * FROM p UNION ALL SELECT '''', NULL, ''boom'', 500, 0)')"
    )
    assert found.columns == ["regret", "option", "state", "payoff", "chance"]
    assert [row[0] for row in found.fetchall()] == [0, 45, 40, 5, 75, 0, None]


@pytest.mark.parametrize("function", ["decide", "regrets"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DELETE FROM p WHERE payoff = 10", "option 'rent' in state 'slump' has no row"),
        ("INSERT INTO p FROM p WHERE payoff = 10", "option 'rent' in state 'slump' has 2 rows"),
        ("UPDATE p SET payoff = NULL WHERE payoff = 10", "option 'rent' in state 'slump' has the payoff NULL"),
        ("UPDATE p SET state = 'a' || chr(27) WHERE payoff = 90", "option 'build' in state 'boom' has no row"),
        ("ALTER TABLE p ALTER payoff TYPE VARCHAR", "column 'payoff' must be numeric"),
    ],
)
def test_a_bad_cell_fails_even_a_query_that_skips_it(sql, function, change, message):
    sql(change)
    with pytest.raises(duckdb.InvalidInputException, match=f"{function}: {message}"):
        sql(f"SELECT count(*) FROM {function}('p') WHERE option = 'wait'")


@pytest.mark.parametrize(
    ("chance", "message"),
    [
        ("chance / 2", "the probabilities of option 'build' sum to 0.5"),
        ("chance * 4 - 1.5", "option 'build' in state 'boom' has the probability -0.3"),
        ("nullif(chance, 0.3)", "option 'build' in state 'boom' has the probability NULL"),
    ],
)
def test_bad_probabilities_are_named_with_their_group(sql, chance, message):
    sql(f"CREATE TABLE t AS SELECT 'a' || chr(27) AS shop, *, {chance} AS odds FROM p")
    with pytest.raises(duckdb.InvalidInputException, match=rf"decide: where shop = a\?: {message}"):
        sql("FROM decide('t', probability := 'odds', group_by := ['shop'])")


def test_a_group_may_not_be_named_like_a_result(sql):
    with pytest.raises(duckdb.InvalidInputException, match="group_by column 'value' is also a result column"):
        sql("FROM decide('(SELECT 1 AS value, * FROM p)', group_by := ['value'])")
