"""One tree for people to read: as rules, and node by node."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dbmine.features.encoding import Encoding
from dbmine.models.constant import Constant
from dbmine.models.model import Model, likeliest
from dbmine.models.shape import Rule
from dbmine.models.trees.conditions import Condition, branch_conditions
from dbmine.models.trees.nodes import Nodes
from dbmine.models.trees.shape import Trees
from dbmine.runtime import Array


def tree_of(model: Model) -> Trees | None:
    """A model that had nothing to learn from, as one group of many may, is a lone leaf."""
    shape = model.parts[0].shape if len(model.parts) == 1 else None
    if isinstance(shape, Constant):
        leaf = Nodes(np.ones(1, int), np.zeros(1, int), *np.empty((4, 0), int))
        return Trees(
            leaf, shape.values[None], np.ones(1), len(model.parts[0].classes), rows=np.array([model.rows or 1])
        )
    return shape if isinstance(shape, Trees) and shape.is_one_tree else None


def rules_of(model: Model) -> list[Rule] | None:
    return (tree_of(model) or model.parts[0].shape).rules(model.parts[0].encoding) if len(model.parts) == 1 else None


def leaf_rules(tree: Trees, encoding: Encoding) -> list[Rule]:
    """A rule for each leaf, from left to right."""
    nodes, summaries = tree.nodes, _summaries(tree)

    def below(node: int, path: dict[int, Any]) -> Iterator[Rule]:
        if not nodes.branches[node]:
            tests = [text for text in map(str, path.values()) if text != "true"]
            yield Rule(" AND ".join(tests) or "true", *summaries[node].tolist())
            return
        for child, condition in _children(nodes, node, encoding):
            key = ~node if isinstance(condition, str) else int(nodes.features[nodes.places[node]])
            yield from below(child, {**path, key: path[key] & condition if key in path else condition})

    return list(below(0, {}))


def node_rules(tree: Trees, encoding: Encoding) -> list[Rule]:
    """For each node, what leads to it from its parent, and what it would predict as a leaf."""
    tests = ["true", *(str(test) for node in tree.nodes.splits for _, test in _children(tree.nodes, node, encoding))]
    return [Rule(test, *summary) for test, summary in zip(tests, _summaries(tree).tolist(), strict=True)]


def _children(nodes: Nodes, node: int, encoding: Encoding) -> Iterator[tuple[int, Condition]]:
    return enumerate(branch_conditions(nodes, nodes.places[node], encoding), int(nodes.firsts[node]))


def _summaries(tree: Trees) -> Array:
    """Each node's prediction, rows and confidence."""
    assert tree.rows is not None
    rows = tree.nodes.totals(tree.rows)
    values = tree.nodes.totals(tree.values * tree.rows[:, None]) / rows[:, None]
    values[tree.nodes.leaves] = tree.values
    if not tree.classes:
        return np.column_stack([values[:, 0], rows, np.full(len(rows), np.nan)])
    return np.column_stack([likeliest(values), rows, values.max(axis=1)])
