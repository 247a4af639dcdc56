"""The peers of frequent_itemsets and association_rules, each with the fastest glue found. They write table `theirs`.

DuckDB numbers the frequent items and groups the lines, and Arrow turns the answers back into lists of text.
Unlike dbmine, they do not sort each list, and their rules have no leverage, conviction or p-value.
"""

from itertools import chain, pairwise

import fim
import numpy as np
import pyarrow as pa
from rusket import _rusket


def _encoded(con, min_count):
    """The baskets as offsets and codes, and each code's item. Codes rise with the items."""
    con.execute(
        "CREATE OR REPLACE TEMP TABLE codes AS SELECT item, (row_number() OVER (ORDER BY item) - 1)::INTEGER AS code "
        "FROM lines GROUP BY item HAVING count(*) >= ?",
        [min_count],
    )
    grouped = "SELECT list(code) FROM lines JOIN codes USING (item) GROUP BY basket"
    baskets = con.sql(grouped).to_arrow_table()[0].combine_chunks()
    names = con.sql("SELECT item FROM codes ORDER BY code").to_arrow_table()[0].combine_chunks()
    return baskets.offsets.to_numpy().astype(np.int32), baskets.values.to_numpy(), names


def _transactions(offsets, codes):
    codes = codes.tolist()
    return [codes[start:end] for start, end in pairwise(offsets.tolist())]


def _named(sets, names):
    offsets = np.cumsum([0, *map(len, sets)])
    return pa.LargeListArray.from_arrays(offsets, names.take(np.fromiter(chain.from_iterable(sets), np.int32)))


def _store(con, **columns):
    con.register("answer", pa.table(columns))
    con.execute("CREATE OR REPLACE TABLE theirs AS FROM answer")
    con.unregister("answer")


def pyfim_itemsets(con, min_count, method):
    offsets, codes, names = _encoded(con, min_count)
    # The extra, empty basket keeps it from leaving out an item that is in every basket.
    sets, counts = zip(*getattr(fim, method)([*_transactions(offsets, codes), []], supp=-min_count), strict=True)
    _store(con, items=_named(sets, names), count=np.array(counts), support=np.array(counts) / (len(offsets) - 1))


def pyfim_rules(con, min_count, confidence, method):
    offsets, codes, names = _encoded(con, min_count)
    options = {"target": "r", "supp": -min_count, "conf": 100 * confidence, "zmin": 2, "report": "acl", "mode": "o"}
    found = getattr(fim, method)(_transactions(offsets, codes), **options)
    heads, bodies, counts, confidences, lifts = zip(*found, strict=True)
    consequents = pa.LargeListArray.from_arrays(np.arange(len(heads) + 1), names.take(np.array(heads)))
    numbers = {"count": np.array(counts), "confidence": np.array(confidences), "lift": np.array(lifts)}
    _store(con, antecedent=_named(bodies, names), consequent=consequents, **numbers)


def _rusket_mine(con, min_count, method):
    offsets, codes, names = _encoded(con, min_count)
    counts, bounds, items = getattr(_rusket, f"{method}_from_csr")(offsets, codes, len(names), min_count, None)
    return counts, bounds.astype(np.int64), items, names, len(offsets) - 1


def rusket_itemsets(con, min_count, method):
    counts, bounds, items, names, total = _rusket_mine(con, min_count, method)
    _store(con, items=pa.LargeListArray.from_arrays(bounds, names.take(items)), count=counts, support=counts / total)


def rusket_rules(con, min_count, confidence, method):
    """It has no limit on the consequent, so the longer ones are dropped afterwards."""
    counts, bounds, items, names, total = _rusket_mine(con, min_count, method)
    sets, supports = list(map(sorted, _transactions(bounds, items))), (counts / total).tolist()
    wanted = ["support", "confidence", "lift"]
    bodies, heads, numbers = _rusket.association_rules_inner(
        sets, supports, total, "confidence", confidence - 1e-12, False, wanted
    )
    kept = [at for at, head in enumerate(heads) if len(head) == 1]
    support, confidences, lifts = np.array(numbers)[:, kept]
    bodies, heads = (_named([side[at] for at in kept], names) for side in (bodies, heads))
    counts = np.rint(support * total).astype(np.int64)
    _store(con, antecedent=bodies, consequent=heads, count=counts, confidence=confidences, lift=lifts)
