"""How well points in the plane follow a graph."""

import networkx as nx
import numpy as np


def quality(xy, edges, samples=300):
    """Stress at the best scale, and the Jaccard overlap of the 2-hop neighbours with the nearest drawn ones.

    Both are measured on the largest connected part, from sampled nodes.
    """
    network = nx.Graph(edges.tolist())
    inside = np.array(sorted(max(nx.connected_components(network), key=len)))
    sources = np.random.default_rng(0).choice(inside, samples, replace=False)
    lengths = (nx.single_source_shortest_path_length(network, source) for source in sources.tolist())
    hops = np.array([list(map(found.__getitem__, inside.tolist())) for found in lengths])
    drawn = np.linalg.norm(xy[sources, None] - xy[inside], axis=2)
    ratio = drawn[hops > 0] / hops[hops > 0]
    stress = np.mean((ratio * ratio.sum() / (ratio * ratio).sum() - 1) ** 2)
    overlaps = []
    for near, distance in zip(hops, drawn, strict=True):
        wanted = set(np.flatnonzero((near > 0) & (near <= 2)))
        found = set(np.argsort(np.where(near > 0, distance, np.inf))[: len(wanted)])
        overlaps.append(len(wanted & found) / len(wanted | found))
    return stress, np.mean(overlaps)
