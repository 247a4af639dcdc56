import duckdb
import numpy as np
import pytest
from scipy.special import expit

ACTIVATIONS = {"relu": lambda sums: sums.clip(0), "tanh": np.tanh, "logistic": expit}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_learns_a_product_and_scores_by_its_stored_weights(table, train, predicted, random, activation):
    x = random.uniform(-1, 1, (1500, 2))
    y = 5000 + 1000 * x[:, 0] * x[:, 1]
    table("t", x, y=y)
    shape = train("mlp", hidden_layer_sizes=[16], activation=activation, learning_rate=0.02, max_iter=40, alpha=0)
    hidden, last = shape["layers"]
    units = ACTIVATIONS[activation]((x - x.mean(axis=0)) / x.std(axis=0) @ hidden["weights"] + hidden["biases"])
    assert units.shape == (1500, 16)
    assert predicted(rows="t") == pytest.approx((units @ last["weights"] + last["biases"])[:, 0])
    assert np.std(predicted(rows="t") - y) < 0.2 * y.std()


def test_early_stopping_keeps_it_from_learning_noise(table, train, predicted, random):
    y = random.random(400) < 0.5
    table("t", random.normal(size=(400, 12)), y=y)
    train("mlp")
    assert (predicted(rows="t") == y).mean() < 0.8
    train("mlp", validation_fraction=0, max_iter=80)
    assert (predicted(rows="t") == y).mean() > 0.95


def test_divergence_names_the_mend(table, train, random):
    table("t", random.normal(size=(50, 2)), y=random.normal(size=50))
    with pytest.raises(duckdb.Error, match=r"diverged\. Lower params\.learning_rate"):
        train("mlp", alpha=1e300)
