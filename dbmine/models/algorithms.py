"""The algorithms that `train` knows. Each is a function from a `Training` and its `params` to a `Shape`."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from dbmine.models.shape import Shape

Task = Literal["classification", "regression"]
AlgorithmName = Literal[
    "boosting", "cart", "id3", "c45", "chaid", "quest", "oblique", "forest", "bagging", "adaboost", "linear",
    "logistic", "lda", "qda", "gam", "mars", "naive_bayes", "knn", "svm", "mlp", "rbf", "rules", "baseline",
]  # fmt: skip

PAST_MEMORY = "choose 'cart', which trains past memory"


@dataclass(frozen=True)
class Algorithm:
    """`path` names the function, whose module is imported on first use.

    Rows come in the order of their random keys, unless the algorithm takes `any_order`, which saves sorting a large
    table. One that `takes_bags` gets text features as sparse word counts, and any other a few words as numbers.
    `train` gives one that `spills` a large table's columns, target, weights and keys as `DiskArray`s. Any other
    is refused while rows arrive, once they do not fit with its `cell_bytes` for each feature and its `case_bytes`.
    """

    path: str
    only: Task | None = None
    any_order: bool = False
    takes_bags: bool = False
    spills: bool = False
    cell_bytes: int = 0
    case_bytes: int = 32  # drawing a row's key

    def row_bytes(self, features: int) -> int:
        """The least that it needs for a row, beside the row itself."""
        return self.case_bytes + features * max(self.cell_bytes, 0 if self.any_order else 8)

    @property
    def learn(self) -> Callable[..., "Shape"]:
        return resolve_name(f"dbmine.models.{self.path}")  # type: ignore[no-any-return]


ALGORITHMS = {
    "baseline": Algorithm("constant:baseline", any_order=True, spills=True),
    # Trees
    "boosting": Algorithm("trees.boosting:boosting", any_order=True, cell_bytes=6, case_bytes=64),
    "cart": Algorithm("trees.cart:cart", any_order=True, spills=True),
    "id3": Algorithm("trees.quinlan:id3", "classification", any_order=True, spills=True),
    "c45": Algorithm("trees.quinlan:c45", "classification", any_order=True, spills=True),
    "chaid": Algorithm("trees.chaid:chaid", "classification", any_order=True, spills=True),
    "quest": Algorithm("trees.quest:quest", "classification", any_order=True, spills=True),
    "oblique": Algorithm("trees.oblique:oblique", any_order=True, cell_bytes=10, case_bytes=100),
    "forest": Algorithm("trees.ensembles:forest", cell_bytes=10, case_bytes=64),
    "bagging": Algorithm("trees.ensembles:bagging", cell_bytes=10, case_bytes=64),
    "adaboost": Algorithm("trees.ensembles:adaboost", "classification", cell_bytes=18, case_bytes=100),
    # Linear terms
    "linear": Algorithm("terms.regression:linear", "regression", any_order=True, takes_bags=True),
    "logistic": Algorithm("terms.regression:logistic", "classification", any_order=True, takes_bags=True),
    "lda": Algorithm("terms.discriminant:lda", "classification", any_order=True),
    "qda": Algorithm("terms.discriminant:qda", "classification", any_order=True),
    "gam": Algorithm("terms.gam:gam", any_order=True),
    "mars": Algorithm("terms.mars:mars", any_order=True),
    "naive_bayes": Algorithm("terms.bayes:naive_bayes", "classification", any_order=True, takes_bags=True),
    # Cases, kernels, layers and rules
    "knn": Algorithm("cases:knn"),
    "svm": Algorithm("kernels.svm:svm"),
    "rbf": Algorithm("kernels.network:rbf"),
    "mlp": Algorithm("layers:mlp"),
    "rules": Algorithm("rules.induction:rules", only="classification", any_order=True),
}
