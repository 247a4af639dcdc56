"""The metrics and resampling methods that arguments can name."""

from typing import Literal

Metric = Literal[
    "accuracy", "balanced_accuracy", "kappa", "precision", "recall", "f1", "auc", "ks", "log_loss", "brier",
    "rmse", "mae", "r2",
]  # fmt: skip
Method = Literal["kfold", "holdout", "subsample", "leave_one_out", "bootstrap"]

LOSSES = ("log_loss", "brier", "rmse", "mae")
"""Less is better."""

OF_REGRESSION = ("rmse", "mae", "r2")
RANKINGS = ("auc", "ks")
