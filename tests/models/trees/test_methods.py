"""What sets ID3, C4.5, CHAID, QUEST and oblique trees apart."""

import numpy as np
import pytest
from scipy.stats import chi2

from dbmine.models.trees.significance import log_tail


@pytest.mark.parametrize("algorithm", ["id3", "c45"])
def test_quinlans_weather_tree(sql, tennis, fit, scored, algorithm):
    shape = fit(algorithm)
    assert (shape["branches"], shape["cuts"]) == ([3, 0, 2, 2, 0, 0, 0, 0], [77.5])
    assert sql("SELECT prediction, rows FROM model_rules('model')") == [
        ("yes", 4), ("yes", 3), ("no", 2), ("yes", 2), ("no", 3),
    ]  # fmt: skip


def test_gain_ratio_prefers_fewer_branches_than_gain_does(sql, fit):
    sql("""CREATE TABLE t AS SELECT 'l' || i % 10 AS many, (i % 10 < 5) <> (i = 0) AS two, i % 3 = 0 AS noise,
        i % 10 < 5 AS y FROM range(200) r(i)""")
    assert (fit("id3")["features"][0], fit("c45")["features"][0]) == (0, 1)


def test_c45_sends_fractions_of_a_row_down_every_branch(sql, fit, scored):
    sql("""CREATE TABLE t AS SELECT c, y FROM (VALUES ('a', true, 30), ('b', false, 10), (NULL, false, 8)) v(c, y, n),
        range(n)""")
    fit("c45")
    assert sql("SELECT rows, confidence FROM model_rules('model')") == [(36, pytest.approx(30 / 36)), (12, 1)]
    assert scored("score", "(SELECT unnest(['a', NULL, 'unseen']) AS c)") == pytest.approx([30 / 36, 30 / 48, 30 / 48])


def test_c45_scales_a_gain_by_the_share_of_known_rows(sql, fit):
    sql("""CREATE TABLE t AS SELECT if(i < 20, i % 2 = 0, NULL) AS rare, (i % 2 = 0) <> (i % 11 = 0) AS common,
        i % 2 = 0 AS y FROM range(200) r(i)""")
    assert fit("c45")["features"][0] == 1


def test_c45_prunes_more_at_a_lower_confidence_and_boosts(table, fit, scored):
    random = np.random.default_rng(0)
    for name in "t", "new":
        a, b, c = random.normal(size=(3, 1500))
        table(name, a=a, b=b, c=c, y=a + b + c + random.normal(size=1500) / 2 > 0)
    assert fit("c45", confidence=0.001)["sizes"] < fit("c45")["sizes"]
    alone = scored("prediction = y", "new").mean()
    assert len(fit("c45", trials=10)["sizes"]) == 10
    assert scored("prediction = y", "new").mean() > alone + 0.01


def test_chi_square_tails():
    for freedom in 1, 2, 3, 10, 77:
        for statistic in 0.01, 3, 80, 1300:
            assert log_tail(float(statistic), freedom) == pytest.approx(
                chi2.logsf(statistic, freedom), rel=1e-7, abs=1e-12
            )
    assert log_tail(2e6, 1) < log_tail(1e6, 1) < -4e5


def test_chaid_merges_levels_that_do_not_differ(sql, fit):
    sql("""CREATE TABLE t AS SELECT c, i < rate AS y, i % 2 AS noise
        FROM (VALUES ('a', 10), ('b', 50), ('c', 90), ('d', 12), ('e', 88), (NULL, 52)) v(c, rate), range(100) r(i)""")
    fit("chaid")
    groups = [
        sql(f"SELECT list(DISTINCT c ORDER BY c) FROM t WHERE {test}")[0][0]
        for test, *_ in sql("FROM model_rules('model')")
    ]
    assert groups == [["a", "d"], ["b", None], ["c", "e"]]


@pytest.mark.parametrize(("rate", "branches", "otherwise"), [(90, 3, 1), (50, 4, 3)])
def test_chaid_merges_only_neighbouring_numbers_but_missing_with_any(sql, fit, rate, branches, otherwise):
    sql(f"""CREATE TABLE t AS SELECT x, i < rate AS y
        FROM (VALUES (1, 10), (2, 11), (3, 90), (4, 10), (NULL, {rate})) v(x, rate), range(100) r(i)""")
    shape = fit("chaid")
    assert (shape["branches"][0], shape["otherwise"], shape["cuts"][:2]) == (branches, [otherwise], [2.5, 3.5])


@pytest.mark.parametrize(("values", "groupings"), [("i", 3), ("'level ' || i", 7)])
def test_chaid_splits_at_the_bonferroni_adjusted_p_value(sql, fit, values, groupings):
    sql(f"CREATE TABLE t AS SELECT {values} AS x, n < 20 + 10 * (i // 2) AS y FROM range(4) r(i), range(50) s(n)")
    adjusted = groupings * chi2.sf(8, 1)
    assert [fit("chaid", alpha_split=adjusted * by)["sizes"] for by in (0.99, 1.01)] == [[1], [3]]


def test_quest_does_not_favour_a_feature_with_many_values(table, fit):
    random, wins = np.random.default_rng(0), {"quest": 0, "cart": 0}
    for _ in range(30):
        table(few=random.integers(0, 2, 100), many=random.normal(size=100), y=random.random(100) < 0.5)
        for algorithm in wins:
            wins[algorithm] += sum(fit(algorithm, max_depth=1, ccp_alpha=0)["features"])
    assert 9 <= wins["quest"] <= 21 < wins["cart"]


def test_quest_cuts_where_the_class_densities_meet(table, fit):
    random = np.random.default_rng(1)
    low, high = random.normal(0, 1, 3000), random.normal(3, 2, 1000)
    table(x=np.append(low, high), y=np.arange(4000) >= 3000)
    grid = np.linspace(0, 3, 3001)
    first, second = (len(x) / x.std() * np.exp(-(((grid - x.mean()) / x.std()) ** 2) / 2) for x in (low, high))
    assert fit("quest", max_depth=1)["cuts"] == pytest.approx([grid[np.argmax(second > first)]], abs=0.01)


def test_quest_tests_spreads_where_means_are_equal_and_groups_levels(sql, table, fit, scored):
    random, y = np.random.default_rng(2), np.arange(400) % 2 == 0
    half = random.normal(size=200) * np.where(y[:200], 1, 4)
    table(noise=random.normal(size=400), x=np.append(half, -half), y=y)
    assert fit("quest", max_depth=1, ccp_alpha=0)["features"] == [1]
    sql("CREATE OR REPLACE TABLE t AS SELECT 'l' || i % 9 AS c, 'class ' || i % 3 AS y FROM range(180) r(i)")
    assert fit("quest")["sizes"] == [5]
    assert scored("prediction = y").all()


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_one_oblique_split_follows_a_diagonal(sql, table, fit, scored, classes):
    a, b, noise = np.random.default_rng(3).normal(size=(3, 4000))
    side = np.digitize(a - b, [0] if classes < 3 else [-0.5, 0.5])
    table(a=a, b=b * 100, noise=noise, y=side.astype(str) if classes else side * 1.0)
    shape = fit("oblique", max_depth=1)
    weights = dict(zip(shape["terms"], shape["coefficients"], strict=True))
    assert weights[1] / weights[0] == pytest.approx(-0.01, rel=0.06)
    fit("oblique", max_depth=2)
    assert scored("round(prediction::DOUBLE) = y::DOUBLE").mean() > 0.98
