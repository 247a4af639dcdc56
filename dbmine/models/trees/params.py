"""Settings that several tree algorithms take."""

from typing import Annotated, Literal

from dbmine.models.trees.bins import MAX_BINS
from dbmine.models.trees.nodes import MAX_DEPTH
from dbmine.runtime import Range

MaxDepth = Annotated[int, Range(1, MAX_DEPTH), "The most splits from root to leaf."]
MinSamplesLeaf = Annotated[
    int | None, Range(1, 10**9), "The fewest rows in a leaf; by default it grows with the table."
]
MinSamplesSplit = Annotated[
    int | None, Range(2, 10**9), "The fewest rows in a node that is split; by default it grows with the table."
]
MaxBins = Annotated[
    int | None,
    Range(2, MAX_BINS),
    "The most ranges that a number is cut into; by default every value of up to 20,000 rows has its own.",
]
CcpAlpha = Annotated[
    float | None,
    Range(0),
    "What a leaf must save in Gini impurity or mean squared error; by default chosen on unseen rows. 0 prunes nothing.",
]
Impurity = Annotated[Literal["gini", "entropy"], "What a split of classes lowers. For numbers it is the variance."]
Estimators = Annotated[int, Range(1, 100_000), "How many trees."]


def least_weight(rows: int) -> float:
    """The weight that a leaf of at least so many rows needs. Any row is a row, however light."""
    return 0.0 if rows == 1 else float(rows)
