import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dbmine.features.shuffling import row_keys, rows_with_least
from dbmine.runtime import Work

WORK = Work("test", 2, 2**40)
ROWS = st.lists(
    st.tuples(*[st.sampled_from([0.0, -0.0, 1.0, 2.5, np.nan, -np.nan, np.inf])] * 2), min_size=1, max_size=50
)


@given(rows=ROWS, seed=st.integers(-5, 5), shuffler=st.randoms())
def test_sorting_by_keys_forgets_the_order_of_arrival(rows, seed, shuffler):
    arranged = []
    for table in np.array(rows), np.array(shuffler.sample(rows, len(rows))):
        keys = row_keys(len(table), list(table.T), seed, WORK)
        assert len(set(keys)) == len(keys)
        assert rows_with_least(keys, 7).tolist() == np.argsort(keys)[:7].tolist()
        arranged.append(table[np.argsort(keys)])
    np.testing.assert_array_equal(*arranged)


def test_a_sample_of_repeated_rows_is_fair():
    column = np.repeat([0.0, 1.0], [90_000, 10_000])
    shares = [column[rows_with_least(row_keys(len(column), [column], seed, WORK), 5000)].mean() for seed in range(5)]
    assert len(set(shares)) > 1
    assert all(0.085 < share < 0.115 for share in shares)
