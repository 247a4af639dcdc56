"""Models in SQL: training and exporting here, and the rest in the modules that this imports."""

from typing import Annotated, Literal

import numpy as np

from dbmine.bridge import (
    Call,
    Context,
    Feed,
    KeyList,
    KeyOf,
    Number,
    Reads,
    Result,
    Rows,
    scalar_function,
    table_function,
)
from dbmine.features.feeds import Exclude, Features, Seed
from dbmine.models import predict_functions as predict_functions
from dbmine.models.assessment import model_functions as model_functions
from dbmine.models.assessment import score_functions as score_functions
from dbmine.models.assessment import validation_functions as validation_functions
from dbmine.models.model_feeds import (
    ModelTable,
    leading_columns,
    model_columns,
    model_feeds,
    model_groups,
    model_row,
    only_model,
    trained_columns,
)
from dbmine.models.streams import functions as stream_functions  # noqa: F401
from dbmine.models.terms import functions as term_functions  # noqa: F401
from dbmine.models.training_feeds import (
    AlgorithmArgument,
    Params,
    Positive,
    Table,
    Target,
    TaskArgument,
    TextFeatures,
    Weight,
)
from dbmine.models.trees import functions as tree_functions  # noqa: F401
from dbmine.runtime import InputError


@table_function(trained_columns, parallel=True)
def train(
    context: Context,
    t: Table,
    target: Target,
    algorithm: AlgorithmArgument = "boosting",
    features: Features = None,
    exclude: Exclude = None,
    task: TaskArgument = None,
    positive: Positive = None,
    weight: Weight = None,
    params: Params = None,
    seed: Seed = 0,
    text_features: TextFeatures = None,
) -> Result:
    """A model that predicts the target, as one row: `algorithm, task, target, features, classes, rows, model`.

    `model` is JSON that holds all it needs. Store the row like any other, and pass it to `predict`.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, if(i % 50 > 5 * (i % 7), 'yes', 'no') AS repaid
            FROM range(400) r(i);
        SELECT algorithm, features, classes, rows FROM train('loans', 'repaid', 'logistic', task := 'classification');
    """
    from dbmine.models.examples import class_values, options_for, read_examples
    from dbmine.models.fitting import fit

    options = options_for(algorithm, params)
    problem, examples, _ = read_examples(context, t)
    model = fit(problem, examples, algorithm, options, context.work, monitored=True)
    return model_row(model, class_values(context, problem))


def _member_feeds(call: Call) -> dict[str, Feed]:
    if call.schemas["models"].find("clusters"):
        raise InputError("clustering models cannot be combined, since their clusters do not correspond")
    return {**model_feeds(call, "models"), "classes": KeyList("class", nullable=True), "weight": Number()}


@table_function(
    model_columns(KeyOf("class", 1)),
    implied_groups=lambda call: [each.name for each in leading_columns(call, "models")],
)
def combine_models(
    context: Context,
    models: Annotated[Rows, Reads(_member_feeds), "Models of one target, a row each."],
    method: Annotated[
        Literal["average", "vote"], "Average the probabilities or values, or give each classifier a vote."
    ] = "average",
    weight: Annotated[str | None, "A column that says how much each model counts."] = None,
) -> Result:
    """One model that averages or votes. Each member keeps its own features and encoding.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        CREATE TABLE members AS
            FROM train('loans', 'repaid', 'logistic') UNION ALL FROM train('loans', 'repaid', 'cart');
        SELECT algorithm, features, classes FROM combine_models('members');
    """
    from dbmine.models.combining import combine
    from dbmine.models.format import from_json

    if len(models) == 0:
        raise InputError("models has no rows")
    weights = np.ones(len(models)) if weight is None else models["weight"]
    if not ((weights > 1e-100) & (weights < 1e100)).all():
        raise InputError(f"weight '{weight}' must be a finite number above 0 for every model")
    texts, labels = models["json"].to_list(), np.split(models["classes"].values, models["classes"].offsets[1:-1])
    order = sorted(range(len(texts)), key=lambda row: (texts[row] or "", weights[row]))
    members = [from_json(texts[row]) for row in order]
    if any(len(set(labels[row])) != len(member.classes) for row, member in zip(order, members, strict=True)):
        raise InputError("a model's classes column does not fit its JSON. Keep the columns as they came")
    model = combine(members, [labels[row] for row in order], weights[order], method == "vote")
    return model_row(model, np.arange(len(model.classes)))


@table_function({"sql": "VARCHAR", "score_sql": "VARCHAR"}, implied_groups=model_groups)
def model_sql(context: Context, model: ModelTable) -> Result:
    """Expressions that give the model's prediction and score in DuckDB without dbmine.

    Trees, their ensembles, linear terms and rules have them. `score_sql` is NULL for regression.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        CREATE TABLE loan_model AS FROM train('loans', 'repaid', 'logistic');
        FROM model_sql('loan_model');
    """
    from dbmine.models.exporting import expressions

    if (found := only_model(context, model)) is None:
        return {}
    classes = context.call.schemas["model"].find("classes")
    prediction, score = expressions(found, classes.element_type if classes else "VARCHAR")
    return {"sql": [prediction], "score_sql": [score]}


@scalar_function("BOOLEAN")
def has_word(text: Annotated[str, "Any text."], word: Annotated[str, "One word, in any letter case."]) -> int:
    """Whether a text holds a word, as `text_features` cuts and folds words. The rules of such models use it.

    Example:
        SELECT has_word('Free DELIVERY today', 'delivery');
    """
    from dbmine.features.words import holds_word

    return int(holds_word(text, word))
