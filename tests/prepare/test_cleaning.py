import datetime
from collections import Counter
from decimal import Decimal

import duckdb
import numpy as np
import pytest
from scipy import stats

CALLS = [
    *(f"impute($T, method := '{method}')" for method in ("mean", "median", "mode", "distribution", "model")),
    *(f"rescale($T, method := '{method}')" for method in ("standard", "range", "robust", "log")),
    "winsorize($T, ['c0', 'x', 'day', 'moment', 'zoned', 'clock', 'span', 'digits', 'nothing'])",
    *(f"outliers($T, method := '{method}', threshold := 1.1)" for method in ("iqr", "zscore", "mahalanobis")),
    "outliers($T, ['c0', 'x', 'constant', 'nothing', 'digits'], 'mahalanobis', 1.1)",
    *(f"discretize($T, method := '{method}', labels := true)" for method in ("width", "frequency", "kmeans")),
    *(f"discretize($T, method := '{method}', target := 'level')" for method in ("entropy", "boolean")),
    "near_duplicates($T)",
    "split_rows($T, strata := ['flag'])",
    "sample_rows($T, 0.5, strata := ['flag'], clusters := ['v'])",
    "profile($T)",
    "correlations($T, method := 'spearman')",
    "weight_of_evidence($T, 'flag', ['x', 'level', 'digits', 'v', 'day', 'items'])",
]


def rounded(rows):
    return Counter(
        repr([(float(f"{round(each, 9):.7g}") if isinstance(each, float) else each) or None for each in row])
        for row in rows
    )


@pytest.mark.parametrize("call", CALLS)
def test_a_group_gets_what_its_rows_alone_would(sql, zoo, call):
    sql("CREATE TABLE shops AS SELECT NULL::INTEGER AS shop, * FROM zoo UNION ALL SELECT 1, * FROM zoo WHERE n > 0")
    alone = sql("FROM " + call.replace("$T", "'(FROM zoo WHERE n > 0 ORDER BY t)'"))
    for name in "avg", "min", "max", "count", "hash", "sum", "ln", "list", "quantile_cont", "regexp_full_match":
        sql(f"CREATE MACRO {name}(x) AS error('captured')")
    grouped = call.replace("$T", "'shops'")[:-1] + ", group_by := ['shop'])"
    assert alone
    assert rounded(sql(f"SELECT * EXCLUDE (shop) FROM {grouped} WHERE shop IS NOT NULL")) == rounded(alone)


@pytest.mark.parametrize("method", ["mean", "median", "mode", "distribution", "model"])
def test_impute_fills_every_gap_and_changes_nothing_else(con, sql, zoo, method):
    sql(f"CREATE TABLE filled AS FROM impute('zoo', method := '{method}')")
    assert con.table("filled").description == con.table("zoo").description
    left = {"nothing", "items"} if method == "model" else {"nothing"}
    assert {name for name, missing in sql("SELECT column_name, missing FROM profile('filled')") if missing} == left
    texts = "SELECT COLUMNS(*)::VARCHAR FROM (FROM {} ORDER BY id)"
    for before, after in zip(sql(texts.format("zoo")), sql(texts.format("filled")), strict=True):
        assert all(old in (new, None, "nan", "NA") for old, new in zip(before, after, strict=True))


GAPS = """(FROM (VALUES (1, 1.0, 'b', '1', DATE '2020-01-01'), (2, 1.0, 'b', '2', DATE '2020-01-02'),
    (8, 2.0, 'a', '9', '2020-01-09'), (7, 5.1, 'a', '?', NULL), (NULL, NULL, NULL, ' ', NULL)) t(i, d, s, n, day))"""


@pytest.mark.parametrize(
    ("arguments", "fills"),
    [
        ("", (4, Decimal("2.3"), "a", "4", datetime.date(2020, 1, 4))),
        (", ['i', 'd']", (4.5, 2.275, None, " ", None)),
        (", ['d', 's', 'n', 'day'], 'median'", (None, 1.5, "a", "2", datetime.date(2020, 1, 2))),
        (", method := 'mode', exclude := ['day']", (1, Decimal("1.0"), "a", "1", None)),
    ],
)
def test_impute_known_fills(sql, arguments, fills):
    assert sql(f"FROM impute(?{arguments})", GAPS)[-1] == fills


def test_impute_distribution_draws_each_gap_and_column_by_itself(sql):
    sql("CREATE TABLE t AS SELECT if(i < 4, i = 0, NULL) AS a, if(i < 4, i = 0, NULL) AS b FROM range(16004) r(i)")
    counts = "SELECT count(*) FROM impute('t', method := 'distribution', seed := ?) GROUP BY a, b ORDER BY a, b"
    assert np.ravel(sql(counts, 0)) == pytest.approx([9000, 3000, 3000, 1000], abs=200)
    assert sql(counts, 0) != sql(counts, -1)


def test_impute_model_learns_from_the_other_columns(sql):
    sql("""CREATE TABLE t AS SELECT i % 40 AS x, if(i % 7 = 0, NULL, 3 * x) AS y,
        if(i % 11 = 0, NULL, if(x < 10, 'few', 'many')) AS kind FROM range(2000) r(i)""")
    errors = "max(abs(y - 3 * x)) < 3, bool_and((kind = 'few') = (x < 10)), count(y), count(kind)"
    assert sql(f"SELECT {errors} FROM impute('t', ['y', 'kind'], 'model')") == [(True, True, 2000, 2000)]


@pytest.fixture
def skewed(sql):
    values = np.random.default_rng(0).lognormal(size=500) - 1
    sql("CREATE TABLE t AS SELECT unnest(?) AS x, 0.1::DOUBLE AS same", [*values.tolist(), None, np.nan, np.inf])
    return values


@pytest.mark.parametrize(
    ("method", "twin"),
    [
        ("standard", stats.zscore),
        ("range", lambda x: (x - x.min()) / np.ptp(x)),
        ("robust", lambda x: (x - np.median(x)) / stats.iqr(x)),
        ("log", lambda x: np.sign(x) * np.log1p(abs(x))),
    ],
)
def test_rescale(sql, skewed, method, twin):
    found, same = zip(*sql("FROM rescale('t', method := ?)", method), strict=True)
    assert found[:-3] == pytest.approx(twin(skewed))
    assert found[-3:] == (None, None, np.inf)
    assert method == "log" or set(same) == {0}


def test_winsorize(sql, skewed):
    found = [x for x, _ in sql("FROM winsorize('t', lower := 0.1, upper := 0.99)")]
    limits = np.quantile(skewed, [0.1, 0.99])
    assert [*found[:-3], found[-1]] == pytest.approx([*np.clip(skewed, *limits), limits[1]])


def test_winsorize_widens_only_the_columns_that_are_named(sql):
    rows = "(SELECT i AS x, (1::BIGINT << 60) + 1 AS id FROM range(11) r(i))"
    assert sql("FROM winsorize(?, ['x'])", rows)[0] == (0.5, 2**60 + 1)
    assert sql("FROM winsorize(?, lower := 0.12)", f"(FROM {rows}, range(2) ORDER BY x)")[0][:2] == (1, 2**60 + 1)


def test_outliers_in_single_columns(sql, skewed):
    first, third = np.quantile(skewed, [0.25, 0.75])
    fenced = (skewed < first - 1.5 * (third - first)) | (skewed > third + 1.5 * (third - first))
    for method, expected in ("iqr", fenced), ("zscore", abs(stats.zscore(skewed)) > 3):
        found = [row[-1] for row in sql("FROM outliers('t', method := ?)", method)]
        assert found == [*expected, False, False, True]


@pytest.mark.parametrize("width", [1, 3, 12])
@pytest.mark.parametrize("threshold", [None, 2.5])
def test_mahalanobis_judges_each_row_by_the_columns_that_it_has(con, sql, width, threshold):
    random = np.random.default_rng(width)
    values = random.standard_t(5, (1500, width)) @ random.normal(size=(width, width)) + 1e6
    values[random.random(values.shape) < 0.08] = np.nan
    con.register("t", {"id": np.arange(1500)} | {f"x{index}": column.copy() for index, column in enumerate(values.T)})
    complete, expected = values[~np.isnan(values).any(axis=1)], []
    for row in values - complete.mean(axis=0):
        has = ~np.isnan(row)
        covariance = np.atleast_2d(np.cov(complete.T, ddof=0))[np.ix_(has, has)]
        limit = threshold**2 if threshold else stats.chi2.isf(2 * stats.norm.sf(3), has.sum())
        expected.append((row[has] @ np.linalg.solve(covariance, row[has]) > limit,))
    call = "outliers('t', method := 'mahalanobis', threshold := ?, exclude := ['id'])"
    assert sql(f"SELECT outlier FROM {call} ORDER BY id", threshold) == expected


@pytest.mark.parametrize("constants", [0, 9])
def test_mahalanobis_finds_an_odd_combination_beside_columns_that_add_nothing(sql, constants):
    sql(f"""CREATE TABLE t AS SELECT i % 50 AS a, if(i = 10, 40, a + i % 3) AS b, a + b AS total,
        {"".join(f"0.1 AS c{index}, " for index in range(constants))} FROM range(300) r(i)""")
    assert sql("SELECT a, b FROM outliers('t', method := 'mahalanobis') WHERE outlier") == [(10, 40)]
    assert sql("FROM outliers('t', method := 'zscore') WHERE outlier") == []


def test_a_query_or_a_view_is_read_once(sql):
    sql("CREATE VIEW noise AS SELECT random() AS x FROM range(50); CREATE TABLE shadowed AS SELECT 1 AS x")
    sql("CREATE VIEW with_ids AS SELECT *, 1 AS rowid FROM noise")
    for relation in "noise", "with_ids", "(FROM noise)", "shadowed":
        found = sql("WITH shadowed AS (FROM noise) SELECT min(x), max(x) FROM rescale(?, method := 'range')", relation)
        assert found == [(0, 1)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("rescale('zoo', ['v'])", r"column 'v' must be numeric, but holds 'town \d+'"),
        ("rescale('zoo', ['items'])", r"column 'items' must be numeric, not BIGINT\[\]"),
        ("rescale('(SELECT v FROM zoo)')", "there is no number column"),
        ("rescale('zoo', ['n'], group_by := ['n'])", "'n' is in group_by"),
        ("winsorize('zoo', ['level'])", "column 'level' must be numeric"),
        ("winsorize('zoo', lower := 0.9, upper := 0.1)", "lower is 0.9, above upper"),
        ("impute('(SELECT 9007199254740993 AS id)', ['id'])", "holds 9007199254740993, which a DOUBLE would round"),
        ("impute('zoo', ['items'], 'model')", "no model predicts 'items'"),
        ("impute('zoo', exclude := ['dya'])", "Did you mean 'day' for exclude"),
        ("discretize('zoo', method := 'entropy')", "needs a target"),
        ("discretize('zoo', ['n'], target := 'n')", "'n' is the target"),
        ("discretize('zoo', ['x'], 'boolean', 3, 'flag')", "Leave out bins"),
        ("sample_rows('zoo', 2.5)", "neither a share below 1 nor a whole number"),
        ("near_duplicates('(SELECT 1 AS x)')", "there is no text column"),
        ("weight_of_evidence('zoo', 'n')", "target 'n' has 3 classes. Name one in positive"),
        ("weight_of_evidence('zoo', 'constant')", "target 'constant' has one class"),
        ("weight_of_evidence('zoo', 'level', positive := 'top')", "has no class 'top'"),
        ("profile('(SELECT 1 AS type, 2 AS x)', group_by := ['type'])", "also a result column"),
    ],
)
def test_errors_name_the_mend(sql, zoo, call, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"{call.partition('(')[0]}: .*{message}"):
        sql(f"FROM {call}")


def test_labels_and_ids_are_left_alone_unless_named(sql):
    sql("""CREATE TABLE t AS SELECT i AS serial, i * i // 50 AS shopId, (i % 50 = 0)::INTEGER AS fraud,
        if(i = 7, 9000, 20 + i % 9) AS amount, if(i < 3, i, 0) AS claims FROM range(200) r(i)""")
    spared = "SELECT * EXCLUDE (amount) FROM {} ORDER BY serial"
    assert sql(spared.format("winsorize('t')")) == sql(spared.format("t"))
    assert sql("SELECT max(amount) FROM winsorize('t')") == [(28,)]
    assert sql("SELECT max(fraud) FROM winsorize('t', ['fraud'])") == [(0,)]
    for function in "rescale", "discretize":
        assert sql(f"SELECT max(shopId) FROM {function}('t')") == [(792,)]
    for method in "iqr", "zscore", "mahalanobis":
        assert sql("SELECT serial FROM outliers('t', method := ?, exclude := ['claims']) WHERE outlier", method) == [
            (7,)
        ]
    assert sql("SELECT count_if(outlier) FROM outliers('t', ['fraud'])") == [(4,)]
