import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dbmine.features.parsing import parse

PIECES = st.sampled_from([*"0159..+-e_ \t,x", "E", "inf", "Infinity", "nan", "12", "NA"])


@given(texts=st.lists(st.lists(PIECES, max_size=6).map("".join), min_size=40, max_size=40))
def test_text_is_the_number_that_duckdb_casts_it_to(sql, texts):
    expected = np.array(sql("SELECT TRY_CAST(unnest(?::VARCHAR[]) AS DOUBLE)", texts), float)[:, 0]
    found = parse(pa.array(texts), "number")
    assert [text for text, one, other in zip(texts, found, expected, strict=True) if str(one) != str(other)] == []
