"""Dead ends and spider traps: the strongly connected components that no link leaves."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from dbmine.links.graph import Links, successors
from dbmine.runtime import Array, Work


def stuck_nodes(links: Links, work: Work) -> tuple[Array, Array]:
    """The nodes in rising order, and each one's trap: 0 for a dead end, else from 1 by size, then by least node."""
    count = links.node_count
    outgoing = successors(links, work)
    work.need(24 * len(outgoing.nodes))
    offsets = outgoing.offsets.view(np.int64)
    matrix = csr_array((np.ones(len(outgoing.nodes)), outgoing.nodes.view(np.int32), offsets), shape=(count, count))
    component_count, components = connected_components(matrix, connection="strong")
    starts_in = components[links.sources]
    is_trap = np.zeros(component_count, bool)
    is_trap[starts_in] = component_count > 1
    is_trap[starts_in[starts_in != components[links.targets]]] = False
    _, least_nodes, sizes = np.unique(components, return_index=True, return_counts=True)
    traps = np.flatnonzero(is_trap)
    numbers = np.zeros(component_count, np.int32)
    numbers[traps[np.lexsort((least_nodes[traps], -sizes[traps]))]] = np.arange(1, len(traps) + 1)
    stuck = np.flatnonzero(is_trap[components] | (np.diff(offsets) == 0))
    return stuck, numbers[components[stuck]]
