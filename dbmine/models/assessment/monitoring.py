"""What a trained model makes of other rows: which columns it leans on, and how far they have moved."""

from collections.abc import Iterator

import numpy as np

from dbmine.features.encoding import Encoded
from dbmine.features.raw import RawTable
from dbmine.features.shuffling import generator, rows_with_least
from dbmine.models.assessment.metrics import measure
from dbmine.models.assessment.names import LOSSES
from dbmine.models.fitting import Examples
from dbmine.models.model import Model
from dbmine.runtime import InputError, Work

IMPORTANCE_ROWS = 50_000
_SHUFFLED_ROWS = 10_000  # a smaller table is shuffled several times
_MOST_SHUFFLES = 20


def importances(model: Model, examples: Examples, metric: str, seed: int, work: Work) -> list[float]:
    """For each of the model's columns, how much worse the metric gets when its values are shuffled between rows."""
    sample = examples.take(rows_with_least(examples.with_keys(seed, work).keys, IMPORTANCE_ROWS))
    shuffles = min(-(-_SHUFFLED_ROWS // len(sample)), _MOST_SHUFFLES)

    def judge(raw: RawTable) -> float:
        return measure(model, sample.target, model.all_outputs(raw, work), sample.weights)[metric]

    def shuffled(column: str) -> float:
        orders = [generator(seed, number).permutation(len(sample)) for number in range(shuffles)]
        return float(np.mean([judge(sample.raw.replaced(sample.raw[column].take(order))) - whole for order in orders]))

    if np.isnan(whole := judge(sample.raw)):
        raise InputError(f"these rows have no {metric}, since their target never varies. Choose another metric")
    return [(1 if metric in LOSSES else -1) * change + 0.0 for change in work.map(shuffled, model.columns)]


def shifts(model: Model, raw: RawTable, work: Work) -> Iterator[tuple[str, float, float, float]]:
    """Name, stability index, and the shares of unseen and of missing values, for each feature and the prediction."""
    reported = set()
    for part in model.parts:
        rows = Encoded(part.encoding, raw)
        for index, feature in enumerate((*part.encoding.features, *part.encoding.bags)):
            work.check()
            if feature.name in reported:
                continue
            reported.add(feature.name)
            is_null = feature.is_null(raw[feature.column])
            if index >= len(part.distributions):
                yield feature.name, np.nan, np.nan, is_null.mean()
                continue
            values = rows.column(index)
            unseen = (np.isnan(values) & ~is_null).mean()
            yield feature.name, part.distributions[index].stability_index(values), unseen, is_null.mean()
    if model.predictions is None:
        yield "prediction", np.nan, np.nan, np.nan
        return
    outputs = model.all_outputs(raw, work)
    predictions = model.monitored(outputs)
    yield "prediction", model.predictions.stability_index(predictions), 0.0, np.isnan(predictions).mean()
