import duckdb
import pytest


@pytest.fixture(autouse=True)
def shops(sql):
    sql("""CREATE TABLE e AS FROM (VALUES ('x', 1, 1, 2), ('x', 2, 1, 2), ('y', 1, 3, 4), (NULL, 1, 1, 2))
           t(shop, year, source, target)""")


def test_another_relation_is_matched_by_the_group_columns_it_has(sql):
    sql("CREATE TABLE more AS FROM (VALUES ('x', 7), (NULL, 8), ('z', 9)) t(SHOP, node)")
    found = sql("SELECT shop, year, node FROM link_traps('e', nodes := 'more', group_by := ['shop', 'year'])")
    assert found == [("x", 1, 2), ("x", 1, 7), ("x", 2, 2), ("x", 2, 7), ("y", 1, 4), (None, 1, 2), (None, 1, 8)]


def test_an_error_names_its_group(sql):
    with pytest.raises(
        duckdb.InvalidInputException, match="pagerank: where shop = y and year = 1: no node of teleport"
    ):
        sql("FROM pagerank('e', teleport := '(SELECT 1 AS node)', group_by := ['shop', 'year'])")


def test_a_group_column_may_not_be_named_like_a_result_column(sql):
    with pytest.raises(duckdb.InvalidInputException, match="group_by column 'score' is also a result column"):
        sql("FROM pagerank('(SELECT *, 1 AS score FROM e)', group_by := ['score'])")


def test_many_small_groups(sql):
    sql("CREATE TABLE chains AS SELECT range // 3 AS chain, range source, range + 1 target FROM range(1500)")
    assert sql("SELECT chain, node FROM link_traps('chains', group_by := ['chain'])") == [
        (chain, 3 * chain + 3) for chain in range(500)
    ]
