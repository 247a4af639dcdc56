"""Gradient boosting. LightGBM fits the trees to our bins, and they are then written over the features' own values."""

import math
from collections import defaultdict
from dataclasses import fields
from typing import Annotated, Any, Literal

import lightgbm
import numpy as np

from dbmine.models.algorithms import PAST_MEMORY
from dbmine.models.shape import Training
from dbmine.models.trees.bins import Bins, bin_rows
from dbmine.models.trees.nodes import MAX_DEPTH, Nodes
from dbmine.models.trees.pacing import Stalled, rounds_of
from dbmine.models.trees.sampling import folds_of, held_out
from dbmine.models.trees.shape import Link, Trees
from dbmine.runtime import Array, InputError, Range, Work

Loss = Literal["squared_error", "absolute_error", "quantile", "poisson"]

_OBJECTIVES = {"squared_error": "l2", "absolute_error": "l1", "quantile": "quantile", "poisson": "poisson"}
_CROSS_VALIDATED_ROWS = 5000
_PATIENCE = 15
_CELLS_A_THREAD = 150_000
_BLOCK_ROWS = 8192


def boosting(
    training: Training,
    *,
    n_estimators: Annotated[int | None, Range(1, 100_000), "Rounds; by default as many as help on unseen rows."] = None,
    learning_rate: Annotated[
        float | None, Range(above=0, most=1), "How much of each tree counts; by default 0.1 to 0.2, by size."
    ] = None,
    num_leaves: Annotated[int | None, Range(2, 100_000), "The most leaves a tree; by default 4 to 31, by size."] = None,
    max_depth: Annotated[int, Range(1, MAX_DEPTH), "The most splits from root to leaf."] = MAX_DEPTH,
    min_samples_leaf: Annotated[int | None, Range(1, 10**9), "The fewest rows a leaf; by default 1 to 20."] = None,
    l2_regularization: Annotated[float, Range(0), "Shrinks the values of small leaves."] = 1.0,
    subsample: Annotated[float, Range(above=0, most=1), "The share of rows that each round sees."] = 1.0,
    max_features: Annotated[float, Range(above=0, most=1), "The share of features that each tree sees."] = 1.0,
    max_bins: Annotated[int, Range(2, 60_000), "The most ranges that a number is cut into."] = 254,
    loss: Annotated[Loss | None, "For regression; by default 'squared_error'."] = None,
    quantile: Annotated[float, Range(above=0, below=1), "What the 'quantile' loss aims at."] = 0.5,
) -> Trees:
    """Gradient-boosted trees, fitted by LightGBM. Each round adds a small tree that corrects those before it. The
    number of rounds is chosen by cross-validation, or by a hold-out above 5,000 rows."""
    if loss and training.classes:
        raise InputError("params.loss is for regression. Leave it out")
    count, work, width = len(training), training.work, training.classes if training.classes > 2 else 1
    work.need(count * (6 * len(training.encoding.features) + 24 * width + 40), PAST_MEMORY)
    if count * width > 2e8:
        raise InputError(f"boosting {width:,} classes of {count:,} rows would take hours. Choose 'cart', or fewer rows")
    most_rounds = int(np.clip(25e6 / (count * width), 100 if width < 100 else 30, 500))
    settings = {
        "objective": _objective(training.classes, loss),
        "num_class": width,
        "alpha": quantile,
        "learning_rate": learning_rate or (0.1 if n_estimators else float(np.clip(20 / most_rounds, 0.1, 0.2))),
        "num_leaves": num_leaves or int(np.clip(math.sqrt(count) / 5, 4, 31)),
        "max_depth": max_depth,
        "min_data_in_leaf": min_samples_leaf or int(np.clip(count // (20 * max(width // 2, 1)), 1, 20)),
        "lambda_l2": l2_regularization,
        "bagging_fraction": max(subsample, min(4 / count, 1)),
        "bagging_freq": int(subsample < 1),
        "feature_fraction": max_features,
        **_fixed_settings(training, max_bins),
    }
    bins, order = bin_rows(training, max_bins), np.argsort(training.keys)
    labels, origin, scale = _labels(training, loss)
    weights = None if training.weights is None else np.maximum(training.weights / training.weights.mean(), 1e-30)[order]
    categories = np.flatnonzero(bins.is_category).tolist()
    rows = lightgbm.Dataset(
        _matrix(bins, order, work), labels[order], weight=weights, categorical_feature=categories, params=settings
    )
    try:
        booster, rounds = _boosted(rows, settings, training, order, n_estimators, most_rounds)
    except Stalled:
        booster, rounds = _boosted(rows, {**settings, "num_threads": 1}, training, order, n_estimators, most_rounds)
    nodes, values = converted(booster.dump_model(rounds)["tree_info"], bins)
    values *= scale
    values[nodes.leaves < nodes.sizes[0]] += origin
    link: Link = (
        "exp" if loss == "poisson" else "softmax" if width > 1 else "logistic" if training.classes else "identity"
    )
    return Trees(nodes, values[:, None], np.ones(len(nodes.sizes)), training.classes, link)


def _objective(classes: int, loss: Loss | None) -> str:
    return "multiclass" if classes > 2 else "binary" if classes else _OBJECTIVES[loss or "squared_error"]


def _fixed_settings(training: Training, max_bins: int) -> dict[str, Any]:
    count, cells = len(training), len(training) * len(training.encoding.features)
    return {
        "max_bin": max_bins + 2,
        "min_data_in_bin": 1,
        "bin_construct_sample_cnt": 100_000,
        "feature_pre_filter": False,
        "min_data_per_group": int(np.clip(count // 50, 3, 100)),
        "cat_smooth": float(np.clip(count // 100, 3, 10)),
        "seed": training.seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,  # sums by row depend on the number of threads
        "num_threads": int(np.clip(cells // _CELLS_A_THREAD, 1, training.work.threads)),
        "verbosity": -1,
    }


def _labels(training: Training, loss: Loss | None) -> tuple[Array, float, float]:
    """LightGBM keeps labels as float32, so values are standardised. Also gives how to turn its sums back."""
    target = training.target
    if training.classes:
        return target, 0.0, 1.0
    if loss == "poisson":
        if target.min() < 0:
            raise InputError("params.loss 'poisson' needs a target of 0 or more")
        return target / target.max() * 16, math.log(target.max() / 16), 1.0
    middle = float(np.median(target))
    scale = float(np.abs(target - middle).max())
    return (target - middle) / scale * 1024, middle, scale / 1024


def _matrix(bins: Bins, order: Array, work: Work) -> Array:
    by_row, matrix = np.ascontiguousarray(bins.codes.T), np.empty(bins.codes.shape[::-1], np.float32)

    def fill(start: int) -> None:
        block = matrix[start : start + _BLOCK_ROWS]
        block[:] = by_row.take(order[start : start + _BLOCK_ROWS], axis=0)
        block[block == bins.counts.astype(np.float32)] = np.nan

    work.map(fill, range(0, len(order), _BLOCK_ROWS))
    return matrix


def _boosted(
    rows: Any, settings: dict[str, Any], training: Training, order: Array, given: int | None, most: int
) -> tuple[Any, int]:
    """A booster, and how many of its rounds to keep."""
    is_large = len(training) * max(settings["num_class"] // 8, 1) > _CROSS_VALIDATED_ROWS
    if given is None and is_large and (is_held := held_out(training)).any():
        [booster], rounds = _stopped_early(rows, settings, [is_held[order]], most, training.work)
        return booster, rounds
    rounds = given or _cross_validated_rounds(rows, settings, training, order, most)
    booster = lightgbm.Booster(settings, rows)
    return booster, max(rounds_of([booster], settings["num_threads"], rounds, training.work))


def _cross_validated_rounds(rows: Any, settings: dict[str, Any], training: Training, order: Array, most: int) -> int:
    folds = folds_of(training, 4)[order]
    held = [folds == fold for fold in range(4) if (folds == fold).any()]
    if len(training) < 20 or not held:  # too few to judge by
        return 50
    return max(_stopped_early(rows, settings, held, most, training.work)[1] * 5 // 4, 5)


def _stopped_early(rows: Any, settings: dict[str, Any], held: list[Array], most: int, work: Work) -> tuple[Any, int]:
    """A booster for each set of held rows, and after how many rounds their loss on those rows was least."""
    boosters = [
        lightgbm.Booster(settings, rows.subset(np.flatnonzero(~is_held), settings)).add_valid(
            rows.subset(np.flatnonzero(is_held), settings), "held"
        )
        for is_held in held
    ]
    least, best = math.inf, 1
    for done in rounds_of(boosters, settings["num_threads"], most, work):
        loss = sum(booster.eval_valid()[0][2] for booster in boosters)
        if loss < least * (1 - math.copysign(1e-5, least)):
            least, best = loss, done
        if done - best >= _PATIENCE:
            break
    return boosters, best


def converted(dumped: list[dict[str, Any]], bins: Bins) -> tuple[Nodes, Array]:
    """LightGBM's trees over bins as ours over values, and their leaves' values."""
    lists: dict[str, list[Any]] = defaultdict(list)
    for tree in dumped:
        waiting = [tree["tree_structure"]]
        for node in waiting:
            lists["branches"].append(0 if "leaf_value" in node else 2)
            if "leaf_value" in node:
                lists["values"].append(node["leaf_value"])
                continue
            waiting += (children := [node["left_child"], node["right_child"]])
            feature, levels = node["split_feature"], []
            if node["decision_type"] == "==":
                levels, otherwise = sorted(map(int, str(node["threshold"]).split("||"))), 1
            else:
                lists["cuts"].append(
                    bins.cuts[bins.starts[feature] + int(min(node["threshold"], bins.counts[feature]))]
                )
                # LightGBM reads a missing value as 0 if it saw none. The larger branch is the better guess.
                left, right = (child.get("internal_count", child.get("leaf_count")) for child in children)
                otherwise = int(not node["default_left"] if node["missing_type"] == "NaN" else right > left)
            for key, value in ("features", feature), ("otherwise", otherwise), ("level_counts", len(levels)):
                lists[key].append(value)
            lists["levels"] += levels
        lists["sizes"].append(len(waiting))
    lists["routes"], lists["term_counts"] = [0] * len(lists["levels"]), [0] * len(lists["features"])
    floats = ("cuts", "coefficients")
    arrays = (np.array(lists[each.name], float if each.name in floats else np.int32) for each in fields(Nodes))
    return Nodes(*arrays), np.array(lists["values"], float)
