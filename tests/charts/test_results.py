"""Each kind, drawn from the real result of the function that it is for."""

import duckdb
import pytest

import dbmine

SHOPS = """
    CREATE TABLE shops AS SELECT i AS id, ['north', 'south'][i % 2 + 1] AS region, 'shop ' || i AS name,
        (i * 7 % 50)::DOUBLE AS staff, i * 13 % 9 AS rivals, staff * 3 - rivals * 5 + hash(i) % 10 AS sales,
        if(staff + hash(i) % 20 > 30, 'yes', 'no') AS grew, DATE '2024-01-01' + (i // 2)::INTEGER AS day
    FROM range(240) r(i);
    CREATE TABLE orders AS SELECT i AS basket, ['north', 'south'][i % 2 + 1] AS region,
        unnest([['pasta', 'pesto', 'wine'], ['pasta', 'pesto'], ['milk', 'muesli']][i % 3 + 1]) AS item
    FROM range(30) r(i);
    CREATE TABLE links AS SELECT id % 7 AS source, id * id % 5 AS target, region FROM shops;
    CREATE TABLE growth AS FROM train('shops', 'grew', 'cart', features := ['staff', 'rivals']);
    CREATE TABLE scored AS FROM predict('growth', 'shops');
    CREATE TABLE takings AS FROM train('shops', 'sales', 'cart', features := ['staff', 'rivals']);
"""
FEATURES = "features := ['staff', 'rivals']"
MONEY = "'scored', 'grew', cost := 1, revenue := 3"
GROUPED = {
    "association_rules('orders'": ("network", "muesli"),
    "frequent_itemsets('orders'": ("bars", "pasta, pesto"),
    "pagerank('links'": ("bars", "score by node"),
    "hits('links'": ("scatter", "authority"),
    f"gains({MONEY}": ("gains", "Cumulative ROI"),
    "roc_curve('scored', 'grew'": ("roc", "True positive rate"),
    "confusion_matrix('scored', 'grew'": ("confusion", "Predicted"),
    "drift('growth', 'shops'": ("drift", "rivals"),
    "forecast('shops', 'day', 'sales', 14": ("forecast", "Forecast"),
    f"dendrogram('shops', {FEATURES}": ("dendrogram", "Distance"),
    f"choose_k('shops', 4, {FEATURES}": ("elbow", "Silhouette"),
    f"k_distances('shops', 3, {FEATURES}": ("elbow", "distance"),
    "profile('shops', ['grew', 'staff']": ("profile", "yes"),
    f"train('shops', 'grew', 'cart', {FEATURES}": ("tree", "All rows"),
}
OTHERS = {
    "links": ("network", "6"),
    "model_tree('takings')": ("tree", "All rows"),
    "model_rules('growth')": ("bars", "rows by condition"),
    "model_rules('takings')": ("bars", "rows by condition"),
    "evaluate('growth', 'shops')": ("bars", "auc"),
    "scored": ("histogram", "score"),
    "predict('takings', 'shops')": ("residuals", "sales minus prediction"),
    f"cluster('shops', k := 3, {FEATURES})": ("scatter", "cluster"),
    f"embed('shops', {FEATURES})": ("scatter", "Second coordinate"),
    "polano('shops', {'staff': [10, 40], 'rivals': [7, 2]})": ("polano", "▲ good"),
    "(SELECT day, sales FROM shops)": ("line", "Mean of sales"),
    "(SELECT region, sales FROM shops)": ("bars", "north"),
    "(SELECT id, sales FROM shops)": ("histogram", "sales"),
    "(SELECT grew FROM shops)": ("histogram", "yes"),
    "shops": ("scatter", "rivals against staff"),
}


@pytest.fixture(scope="module")
def con():
    with dbmine.connect() as connection:
        yield connection.execute(SHOPS)


@pytest.mark.parametrize("call", GROUPED)
def test_a_result_is_drawn_whole_and_by_its_groups(draw, call):
    kind, word = GROUPED[call]
    if not call.startswith("forecast"):
        whole = draw(f"(FROM {call}))")
        assert whole.kind == kind
        assert word in whole.texts
    grouped = draw(f"(FROM {call}, group_by := ['region']))")
    assert grouped.kind == kind
    assert {"region = north", "region = south", word} <= set(grouped.texts)


@pytest.mark.parametrize("source", OTHERS)
def test_the_kind_follows_from_the_columns_in_sql_and_in_python(con, draw, source):
    kind, word = OTHERS[source]
    drawn = draw(f"(FROM {source})")
    assert drawn.kind == kind
    assert word in drawn.texts
    assert dbmine.chart(con.sql(f"FROM {source}")).svg == drawn.svg


@pytest.mark.parametrize(
    ("source", "options", "word"),
    [
        (f"gains({MONEY})", {"kind": "profit"}, "Cumulative profit"),
        (f"gains({MONEY})", {"kind": "ROI"}, "Cumulative ROI"),
        (f"gains({MONEY})", {"kind": "lift"}, "Lift"),
        (f"roc_curve({MONEY})", {"kind": "profit"}, "Profit by threshold"),
        ("scored", {"actual": "GREW"}, "Confusion matrix"),
        ("shops", {"x": "sales", "color": "grew", "title": "Takings"}, "Takings"),
        ("shops", {"x": "day", "y": "sales", "color": "region"}, "south"),
        ("shops", {"color": "sales", "group_by": ["grew", "region"]}, "grew = no, region = south"),
        ("shops", {"source": "region", "target": "grew", "weight": "staff"}, "staff"),
        ("predict('takings', 'shops')", {"actual": "staff", "group_by": "region"}, "staff minus prediction"),
    ],
)
def test_options(draw, source, options, word):
    assert word in draw(f"(FROM {source})", **options).texts


def test_the_area_under_the_roc_curve_is_the_models_auc(draw, sql):
    [(auc,)] = sql("SELECT value FROM evaluate('growth', 'shops') WHERE metric = 'auc'")
    assert f"Area under the curve {auc:.3f}." in draw("(FROM roc_curve('scored', 'grew'))").note


def test_gains_start_at_the_origin_and_mark_the_most_profit(marks, sql):
    bins = sql(f"SELECT gain, profit FROM gains({MONEY}) ORDER BY bin")
    _, gain, _, profit, _ = marks(f"FROM gains({MONEY})", "line")
    assert [(row["x"], row["y"]) for row in gain] == [(0, 0)] + [(n / 10, bins[n - 1][0]) for n in range(1, 11)]
    assert [row["y"] for row in profit] == [0, *(each for _, each in bins)]
    assert marks(f"FROM gains({MONEY})", "point", kind="profit")[-1][0]["y"] == max(each for _, each in bins)


def test_a_model_table_is_drawn_as_its_tree(con, draw, sql):
    [(nodes,)] = sql("SELECT count(*) FROM model_tree('growth')")
    drawn = draw("growth")
    assert drawn.svg == draw("(FROM model_tree('growth'))").svg == dbmine.chart(con.table("growth")).svg
    assert sum(text.endswith((" row", " rows")) and "%" in text for text in drawn.texts) == nodes
    assert "The 7 largest of" in draw("takings", top=7).note


@pytest.mark.parametrize("algorithm", ["cart", "chaid", "oblique"])
def test_conditions_lose_their_casts_and_guards(draw, algorithm):
    rows = "(SELECT staff::VARCHAR AS staff, rivals / 2 AS rivals, day, sales > 50 + id / 4 AS busy FROM shops)"
    tips = " ".join(draw(f"(FROM train('{rows}', 'busy', '{algorithm}'))").tips)
    assert "staff" in tips
    assert [word for word in ("CAST", "nullif", "CASE", "::", '"', "e0", "IS NULL") if word in tips] == []


def test_a_dendrogram_accounts_for_every_row(draw):
    few = draw(f"(FROM dendrogram('(FROM shops WHERE id < 5)', {FEATURES}, label := 'name'))")
    assert {f"shop {number}" for number in range(5)} <= set(few.texts)
    many = draw(f"(FROM dendrogram('shops', {FEATURES}))", top=6)
    sizes = [int(text[1:].split()[0]) for text in many.texts if text.endswith("rows)")]
    assert (len(sizes), sum(sizes), many.note) == (6, 240, "The last 5 of 239 merges.")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("gains('scored', 'grew')", {"kind": "roi"}, "roi is NULL in every row. Pass cost and revenue"),
        ("predict('takings', '(SELECT * EXCLUDE (sales) FROM shops)')", {}, "Set actual to the column of true"),
        ("train('shops', 'sales', 'linear', features := ['staff'])", {}, "tree"),
        ("shops", {"kind": "roc"}, "t has no column 'threshold'"),
        ("shops", {"kind": "pie"}, "kind must be one of 'network'"),
        ("shops", {"x": "sale"}, "Did you mean 'sales' for x"),
        ("shops", {"kind": "scatter", "x": "name"}, "column 'name' must be numeric"),
        ("shops LIMIT 0", {}, "t has no rows"),
        ("(SELECT NULL::DOUBLE AS x)", {}, "no row has all the values"),
    ],
)
def test_what_cannot_be_drawn_is_named(draw, source, options, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"^Invalid Input Error: chart: .*{message}"):
        draw(f"(FROM {source})", **options)
