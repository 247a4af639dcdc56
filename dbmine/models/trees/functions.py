"""Reading trees and rules in SQL."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from dbmine.bridge import Call, Context, Feed, KeyList, KeyOf, Reads, Result, Rows, literal, table_function
from dbmine.features.feeds import Exclude, Features
from dbmine.models.algorithms import Task
from dbmine.models.model_feeds import model_feeds, model_groups, only_model
from dbmine.models.predict_functions import has_classes, planned_model
from dbmine.models.training_feeds import Table, Target, Weight
from dbmine.runtime import InputError
from dbmine.runtime.arrays import nulls_for_nan

if TYPE_CHECKING:
    from dbmine.models.model import Model
    from dbmine.models.shape import Rule

_OTHER_VIEW = "or read this model with feature_importance"


def _has_labels(call: Call) -> bool:
    """Any other model's predictions are DOUBLEs."""
    return planned_model(call) == "classification"


def _labelled_feeds(call: Call) -> dict[str, Feed]:
    return model_feeds(call) | ({"classes": KeyList("class", nullable=True)} if has_classes(call) else {})


def _rule_columns(call: Call) -> dict[str, str | KeyOf]:
    prediction = KeyOf("class") if _has_labels(call) else "DOUBLE"
    return {"condition": "VARCHAR", "prediction": prediction, "rows": "DOUBLE", "confidence": "DOUBLE"}


LabelledModel = Annotated[Rows, Reads(_labelled_feeds), "A model table, as `train` returns it."]


@table_function(_rule_columns, implied_groups=model_groups)
def model_rules(context: Context, model: LabelledModel) -> Result:
    """The leaves of one tree, or the rules of 'rules', each with its `condition` as a SQL predicate.

    `rows` is the weight of the training rows that match, and `confidence` the share of them in the predicted class;
    it is NULL for regression. Exactly one rule of a tree holds on any row, unless 'c45' splits that row in fractions.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 20 AND i % 7 < 5 AS repaid
            FROM range(350) r(i);
        CREATE TABLE loan_tree AS FROM train('loans', 'repaid', 'cart');
        FROM model_rules('loan_tree');
    """
    from dbmine.models.trees.describing import rules_of

    if (found := only_model(context, model)) is None:
        return {}
    if (rules := rules_of(found)) is None:
        raise InputError(f"{_kind(found)} is not one tree or a list of rules. Train 'cart' or 'rules', {_OTHER_VIEW}")
    return _rule_rows(context, model, found, rules)


@table_function(
    lambda call: {"node": "INTEGER", "parent": "INTEGER", **_rule_columns(call)}, implied_groups=model_groups
)
def model_tree(context: Context, model: LabelledModel) -> Result:
    """Each node of one tree, level by level from the root, which is node 0 and has no `parent`.

    `condition` leads to the node from its parent. The other columns are as in `model_rules`, were the node a leaf.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 20 AND i % 7 < 5 AS repaid
            FROM range(350) r(i);
        CREATE TABLE loan_tree AS FROM train('loans', 'repaid', 'cart');
        FROM model_tree('loan_tree');
    """
    import pyarrow as pa

    from dbmine.models.trees.describing import node_rules, tree_of

    if (found := only_model(context, model)) is None:
        return {}
    if (tree := tree_of(found)) is None:
        raise InputError(f"{_kind(found)} is not one tree. Train 'cart' or 'c45', {_OTHER_VIEW}")
    parents, rules = tree.nodes.parents, node_rules(tree, found.parts[0].encoding)
    links = {"node": np.arange(len(parents)), "parent": pa.array(parents, mask=parents < 0)}
    return {**links, **_rule_rows(context, model, found, rules)}


@table_function({"feature": "VARCHAR", "gain": "DOUBLE"}, parallel=True)
def split_gains(
    context: Context,
    t: Table,
    target: Target,
    criterion: Annotated[
        Literal["entropy", "gini", "error"], "The impurity: entropy in bits, Gini's, or the share of wrong answers."
    ] = "entropy",
    features: Features = None,
    exclude: Exclude = None,
    weight: Weight = None,
    task: Annotated[Task, "For 'regression' the impurity is the variance."] = "classification",
) -> Result:
    """How far one split on each feature lowers the target's impurity, best first.

    A category splits into all its levels, and a number at its best cut, with missing values on the better side.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 20 AND i % 7 < 5 AS repaid
            FROM range(350) r(i);
        FROM split_gains('loans', 'repaid');
    """
    from dbmine.models.examples import read_examples
    from dbmine.models.fitting import prepare
    from dbmine.models.trees.ranking import root_gains

    problem, examples, _ = read_examples(context, t)
    training, _ = prepare(problem, examples, False, context.work)
    gains = root_gains(training, criterion)
    order = np.argsort(-(gains / max(gains.max(initial=0), 1e-300)).round(12), kind="stable")
    return {"feature": [training.encoding.features[index].name for index in order], "gain": gains[order]}


def _kind(model: "Model") -> str:
    return "a combined model" if len(model.parts) > 1 else f"this {literal(model.algorithm)} model"


def _rule_rows(context: Context, row: Rows, model: "Model", rules: list["Rule"]) -> Result:
    import pyarrow as pa

    predictions, rows, confidences = (
        np.array([getattr(rule, name) for rule in rules], np.float64) for name in ("prediction", "rows", "confidence")
    )
    labels: Any = row["classes"].values if has_classes(context.call) else np.empty(0)
    if len(labels) and not _has_labels(context.call):
        labels = np.array(context.keys["class"].texts().to_pylist(), np.float64)[labels]
    if len(labels) != len(model.classes) or (_has_labels(context.call) and not model.classes):
        raise InputError("the model's classes column does not fit its JSON. Keep the columns as they came")
    return {
        "condition": pa.array([rule.condition for rule in rules], pa.large_string()),
        "prediction": labels[np.array(model.parts[0].classes)[predictions.astype(int)]]
        if model.classes
        else predictions,
        "rows": rows,
        "confidence": nulls_for_nan(confidences),
    }
