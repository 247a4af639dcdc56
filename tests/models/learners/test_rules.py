import duckdb
import numpy as np
import pytest

from dbmine.models.rules import induction


def mixed(table, random, name, rows, levels):
    x = random.normal(size=(rows, 3)).round(1)
    colours = random.choice(levels, rows)
    y = np.where((x[:, 0] > 0.3) & (colours != "red"), "a", np.where(x[:, 1] + random.normal(size=rows) > 0, "b", "c"))
    x[random.random(x.shape) < 0.1] = np.nan
    x[random.random(x.shape) < 0.02] = np.inf
    table(name, x, colour=colours.tolist(), y=y)
    return x, colours, y


@pytest.mark.parametrize("params", [{}, {"discretize": "boolean"}, {"min_matches": 8}])
def test_most_confident_match_wins_or_else_the_nearest(sql, table, train, predicted, random, params):
    mixed(table, random, "t", 300, ["blue", "it's", "red"])
    x, colours, _ = mixed(table, random, "new", 500, ["blue", "it's", "red", "unseen", None])
    shape = train("rules", **params)
    rows = np.column_stack([x, [{"blue": 0, "it's": 1, "red": 2}.get(colour, np.nan) for colour in colours]])
    passes = np.array([
        [rows[:, at] <= value, rows[:, at] > value, rows[:, at] == value, np.isnan(rows[:, at])][operator]
        for at, operator, value in zip(shape["features"], shape["operators"], shape["values"], strict=True)
    ])  # fmt: skip
    failed = np.array([(~passes[own]).mean(axis=0) for own in np.split(shape["tests"], np.cumsum(shape["sizes"])[:-1])])
    confidences = np.max(shape["probabilities"], axis=1)
    assert 0 < (failed.min(axis=0) > 0).sum() < 400
    expected = [confidences[own == own.min()].max() for own in failed.T]
    assert predicted("score") == pytest.approx(expected)
    [(prediction, score)] = sql("FROM model_sql('m')")
    assert sql(f"SELECT {prediction}, {score} FROM new ORDER BY id") == sql(
        "SELECT prediction, score FROM predict('m', 'new') ORDER BY id"
    )


def test_a_rule_spans_several_intervals(table, train, predicted, random):
    x, new = random.integers(0, 10, (2, 2000, 2))

    def truth(rows):
        return np.where(rows[:, 0] >= 3, np.where(rows[:, 0] >= 6, "high", "middle"), "low")

    table("t", x, y=truth(x))
    table("new", new)
    assert sorted(train("rules")["sizes"]) == [1, 1, 2]
    assert (predicted() == truth(new)).all()


def test_boolean_cuts_find_what_no_number_tells_alone(table, train, predicted):
    x = np.array([(a, b) for a in range(6) for b in range(6)] * 5)
    y = (x[:, 0] < 3) != (x[:, 1] < 3)
    table("t", x, y=y)
    assert train("rules")["sizes"] == [2, 2, 2, 2]
    assert (predicted(rows="t") == y).all()


def test_too_many_distinct_rows_are_refused(table, train, random, monkeypatch):
    monkeypatch.setattr(induction, "MAX_DISTINCT_ROWS", 10)
    mixed(table, random, "t", 300, ["blue", "red"])
    with pytest.raises(duckdb.Error, match="use 'cart'"):
        train("rules")


def test_model_rules_match_their_rows_and_cover_every_row(sql, table, train, random):
    mixed(table, random, "t", 120, ["blue", "it's", None])
    train("rules")
    rules = sql("SELECT condition, prediction, rows, confidence FROM model_rules('m')")
    shares = dict(sql("SELECT y, count(*) / 120 FROM t GROUP BY y"))
    kept_shares = []
    for condition, prediction, rows, confidence in rules:
        [(matches, right)] = sql(f"SELECT count(*), count_if(y = ?) FROM t WHERE {condition}", prediction)
        assert rows == matches
        kept_shares.append((confidence - 1 / 3) / ((right + 2 * shares[prediction]) / (matches + 2) - 1 / 3))
    assert kept_shares == pytest.approx([min(kept_shares[0], 1)] * len(rules))
    assert sql(f"SELECT count(*) FROM t WHERE {' OR '.join(rule[0] for rule in rules)}") == [(120,)]


def test_rules_for_noise_are_not_confident(table, train, predicted, random):
    table("t", random.choice(["p", "q", "r"], (600, 8)), y=random.random(600) < 0.5)
    train("rules")
    assert abs(predicted("score", "t") - 0.5).max() < 0.2
