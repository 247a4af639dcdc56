"""Models in SQL: training and exporting here, and the rest in the modules that this imports."""

from typing import Annotated

from dbmine.bridge import Context, Result, scalar_function, table_function
from dbmine.features.feeds import Exclude, Features, Seed
from dbmine.models import predict_functions as predict_functions
from dbmine.models.model_feeds import ModelTable, model_groups, model_row, only_model, trained_columns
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
        SELECT algorithm, features, classes, rows FROM train('loans', 'repaid', 'baseline', task := 'classification');
    """
    from dbmine.models.examples import class_values, options_for, read_examples
    from dbmine.models.fitting import fit

    options = options_for(algorithm, params)
    problem, examples, _ = read_examples(context, t)
    model = fit(problem, examples, algorithm, options, context.work, monitored=True)
    return model_row(model, class_values(context, problem))


@table_function({"sql": "VARCHAR", "score_sql": "VARCHAR"}, implied_groups=model_groups)
def model_sql(context: Context, model: ModelTable) -> Result:
    """Expressions that give the model's prediction and score in DuckDB without dbmine.

    Trees, their ensembles, linear terms and rules have them. `score_sql` is NULL for regression.

    Example:
        CREATE TABLE loans AS SELECT i % 50 AS income, i % 7 AS debts, i % 50 > 5 * (i % 7) AS repaid
            FROM range(400) r(i);
        CREATE TABLE loan_model AS FROM train('loans', 'repaid', 'baseline');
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
