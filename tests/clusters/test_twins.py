"""Each method beside a slow, obvious twin, or beside scikit-learn."""

from itertools import combinations

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.ndimage import label
from scipy.spatial.distance import cdist, pdist
from sklearn import datasets, decomposition, manifold, metrics
from sklearn.cluster import KMeans

PLAIN = "exclude := ['id'], scale := false"


def same_partition(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


def squared_error(points, labels):
    return sum(((points[labels == own] - points[labels == own].mean(axis=0)) ** 2).sum() for own in set(labels))


@pytest.mark.parametrize(("rows", "columns", "k"), [(70, 1, 3), (300, 5, 7), (1000, 8, 20), (30000, 3, 6)])
def test_kmeans_rests_where_lloyd_would_and_no_worse_than_its_peer(rows, columns, k, load, labels):
    load(points := np.random.default_rng(rows).lognormal(size=(rows, columns)))
    found = labels(f"k := {k}, scale := false")
    centres = [points[found == own].mean(axis=0) for own in range(k)]
    assert (cdist(points, centres).argmin(axis=1) == found).all()
    assert squared_error(points, found) <= 1.02 * KMeans(k, n_init=3, random_state=0).fit(points).inertia_


def test_kmeans_finds_a_small_distant_group_that_a_plain_sample_would_miss(blobs, labels, sql):
    blobs(60000, 50000, 3)
    sql("UPDATE t SET x0 = x0 + 1000 WHERE id >= 110000")
    assert np.bincount(labels("k := 3, scale := false")).tolist() == [60000, 50000, 3]


def test_bisecting_splits_the_widest_cluster(load, labels):
    load([[0], [1], [2], [3], [100], [120], [1000], [1001], [1002]])
    assert labels("'bisecting', 3").tolist() == [0, 0, 0, 0, 2, 2, 1, 1, 1]
    assert len(set(labels("'bisecting', 4")[4:6])) == 2


def test_kmedoids_finds_the_best_rows(load, sql):
    load(points := np.random.default_rng(2).normal(size=(25, 3)))
    sql(f"CREATE TABLE model AS FROM train_clusters('t', 'kmedoids', 3, params := {{'p': 3}}, {PLAIN})")
    matrix = cdist(points, points, "minkowski", p=3)
    best = min(matrix[:, rows].min(axis=1).sum() for rows in combinations(range(25), 3))
    assert sql("SELECT sum(distance) FROM predict('model', 't')") == [(pytest.approx(best),)]


def slow_dbscan(matrix, eps, min_points):
    """Which points are cores, their clusters, and each point's distance to the cores within its reach."""
    is_core, groups = (matrix <= eps).sum(axis=1) >= min_points, np.arange(len(matrix))
    linked = (matrix <= eps) & is_core & is_core[:, None]
    while ((lower := np.minimum(groups, np.where(linked, groups, len(groups)).min(axis=1))) < groups).any():
        groups = lower[lower]
    return is_core, groups, np.where(is_core & (matrix <= eps), matrix, np.inf)


@pytest.mark.parametrize("seed", range(16))
def test_dbscan(seed, load, labels):
    random = np.random.default_rng(seed)
    columns, metric = [1, 2, 2, 3, 6, 2][seed % 6], ["euclidean", "cosine", "chebyshev"][max(seed % 8 - 5, 0)]
    points = random.normal(size=(700, columns)) * random.choice([1, 4, 12], (700, 1))
    points += 30 * random.integers(2, size=(700, 1))
    load(points := points.round() if seed % 2 else points)
    matrix, min_points = cdist(points, points, metric), int(random.choice([1, 3, 8, 70]))
    eps = max(float(np.quantile(np.sort(matrix)[:, min_points], random.uniform(0.2, 0.9))), 1e-6)
    eps *= 1 if seed % 2 else 1.0001
    found = labels("'dbscan', scale := false, params := ?", {"eps": eps, "min_points": min_points, "metric": metric})
    is_core, groups, reach = slow_dbscan(matrix, eps, min_points)
    assert same_partition(found[is_core], groups[is_core])
    assert ((found == -1) == np.isinf(reach.min(axis=1))).all()
    assert all(found[row] in found[reach[row] <= reach[row].min() + 1e-12] for row in np.flatnonzero(found >= 0))


def test_dbscan_links_clusters_across_threads(load, labels, sql):
    load(np.column_stack([np.arange(120000) % 40000, np.arange(120000) // 40000 * 2]))
    sql("SET threads = 3")
    found = labels("'dbscan', scale := false, params := {'eps': 1, 'min_points': 3}")
    assert same_partition(found, np.arange(120000) // 40000)


def test_grid_joins_the_cells_that_touch(load, labels):
    is_dense = np.random.default_rng(3).random((20, 20)) < 0.3
    is_dense[0, :3] = is_dense[-1, -3:] = is_dense[:3, 0] = is_dense[-3:, -1] = True
    load(np.argwhere(is_dense).repeat(3, axis=0))
    found = labels("'grid', params := {'bins': 20, 'min_points': 3}")
    assert same_partition(found, label(is_dense, np.ones((3, 3)))[0][is_dense].repeat(3))


@pytest.mark.parametrize("arguments", ["'spectral', 2", "'dbscan'", "'cure', 2", "'grid'"])
def test_shapes_that_kmeans_cannot_find(arguments, load, labels):
    points, truth = datasets.make_circles(600, noise=0.04, factor=0.4, random_state=0)
    load(points)
    assert metrics.adjusted_rand_score(labels(arguments), truth) > 0.95


@pytest.mark.parametrize("columns", [2, 5])
def test_spectral_cuts_a_connected_graph_at_its_waist(columns, load, labels):
    points = np.random.default_rng(4).normal(size=(900, columns))
    points[450:, 0] += 5
    load(points)
    assert metrics.adjusted_rand_score(labels("'spectral', 2, scale := false"), np.arange(900) // 450) > 0.9


def test_a_map_keeps_neighbours_together(load, sql):
    turns = np.linspace(0, 3, 400)
    load(np.column_stack([np.cos(turns), np.sin(turns)]))
    call = f"train_clusters('t', 'som', params := {{'rows': 1, 'columns': 12}}, {PLAIN})"
    [(clusters, units)] = sql(f"SELECT clusters, (model -> '$.parts[0].shape.points')::DOUBLE[][] FROM {call}")
    steps = np.diff(np.arctan2(*np.array(units).T[::-1]))
    assert clusters == 12
    assert (steps > 0).all() or (steps < 0).all()


@pytest.mark.parametrize("linkage", ["ward", "single", "complete", "average", "centroid"])
def test_dendrogram_is_scipys(linkage, load, labels, sql):
    load(points := np.random.default_rng(5).normal(size=(300, 3)))
    steps = hierarchy.linkage(pdist(points), linkage)
    call = f"dendrogram('t', '{linkage}', label := 'id', scale := false)"
    assert np.array(sql(f"SELECT first, second, distance, rows FROM {call}")) == pytest.approx(steps)
    if linkage != "centroid":
        found = labels(f"'hierarchical', 5, scale := false, params := {{'linkage': '{linkage}'}}")
        assert same_partition(found, hierarchy.fcluster(steps, 5, "maxclust"))


@pytest.mark.parametrize("seed", range(3))
def test_medoid_linkage_merges_the_nearest_medoids(seed, load, sql):
    load(points := np.random.default_rng(seed).normal(size=(25, 2)))
    matrix, members = cdist(points, points), {row: [row] for row in range(25)}

    def medoids(rows):
        sums = matrix[np.ix_(rows, rows)].sum(axis=1)
        return np.array(rows)[np.isclose(sums, sums.min())]

    for step, first, second, distance, *_ in sql("FROM dendrogram('t', 'medoid', label := 'id', scale := false)"):
        known = {number: medoids(rows) for number, rows in members.items()}
        gaps = {(one, other): matrix[np.ix_(known[one], known[other])] for one, other in combinations(known, 2)}
        assert np.isclose(gaps[first, second], distance).any()
        assert distance <= min(each.max() for each in gaps.values()) + 1e-12
        members[24 + step] = members.pop(first) + members.pop(second)


def test_cure_merges_by_shrunken_representatives(load, labels):
    load(points := np.random.default_rng(6).normal(size=(40, 2)))

    def representatives(rows):
        own = points[rows]
        chosen = [cdist([own.mean(axis=0)], own).argmax()]
        while len(chosen) < min(3, len(own)):
            chosen.append(cdist(own[chosen], own).min(axis=0).argmax())
        return own[chosen] * 0.6 + own.mean(axis=0) * 0.4

    clusters = [[row] for row in range(40)]
    while len(clusters) > 4:
        known = [representatives(rows) for rows in clusters]
        _, one, other = min((cdist(known[a], known[b]).min(), a, b) for a, b in combinations(range(len(known)), 2))
        clusters[one] += clusters.pop(other)
    expected = np.argmin([cdist(points, representatives(rows)).min(axis=1) for rows in clusters], axis=0)
    found = labels("'cure', 4, scale := false, params := {'representatives': 3, 'shrink': 0.4}")
    assert same_partition(found, expected)


def test_quality_and_choose_k(load, labels, sql):
    points = np.random.default_rng(7).normal(size=(200, 3)) * [1, 5, 100]
    load(points)
    found, scaled = labels("k := 4"), (points - points.mean(axis=0)) / points.std(axis=0)
    table = sql("FROM choose_k('t', 4, min_k := 1, exclude := ['id'])")
    assert table[0] == (1, pytest.approx(600), None)
    assert table[3] == pytest.approx((4, squared_error(scaled, found), metrics.silhouette_score(scaled, found)))
    found[0] = 4
    load(points, segment=found)
    links = np.zeros((200, 200))
    np.put_along_axis(links, cdist(scaled, scaled).argsort()[:, 1:11], 1, 1)
    links += links.T
    for own, *measures in sql("FROM cluster_quality('t', 'segment', exclude := ['id'])"):
        inside = found == own
        silhouette = metrics.silhouette_samples(scaled, found)[inside].mean()
        conductance = links[inside][:, ~inside].sum() / min(links[inside].sum(), links[~inside].sum())
        error = squared_error(scaled[inside], found[inside])
        assert measures == pytest.approx([inside.sum(), error, silhouette, conductance])


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine"])
def test_k_distances(metric, load, sql):
    load(points := np.random.default_rng(8).normal(size=(400, 3)))
    found = np.array(sql(f"FROM k_distances('t', 3, params := {{'metric': '{metric}'}}, {PLAIN})"))
    assert found[:, 0].tolist() == list(range(1, 401))
    assert found[:, 1] == pytest.approx(np.sort(np.sort(cdist(points, points, metric))[:, 3]))


@pytest.fixture
def embedded(sql):
    return lambda given: np.array(sql(f"SELECT coordinates FROM embed('t', {given}, {PLAIN}) ORDER BY id"))[:, 0]


def test_pca_and_factors(load, embedded):
    random = np.random.default_rng(9)
    loadings = np.array([[1.5, 1.4, 1.3, 0, 0, 0], [0, 0, 0, 0.9, 0.8, 0.7]])
    causes = random.normal(size=(500, 2))
    load(points := causes @ loadings + random.normal(size=(500, 6)) * 0.3 + 5)
    assert np.abs(embedded("'pca'")) == pytest.approx(np.abs(decomposition.PCA(2).fit_transform(points)))
    assert not embedded("'pca', 8")[:, 6:].any()
    peer = decomposition.FactorAnalysis(2, tol=1e-6, svd_method="lapack", rotation="varimax")
    expected = peer.fit_transform(points / points.std(axis=0))
    assert np.abs(embedded("'factor'")) == pytest.approx(np.abs(expected), abs=0.02)
    assert np.diag(np.corrcoef(embedded("'factor'").T, causes.T)[:2, 2:]).min() > 0.95


def test_mds_minimises_stress(load, embedded):
    load([[0, 0], [3, 0], [0, 4]])
    assert sorted(np.diff(np.sort(embedded("'mds', 1")[:, 0]))) == pytest.approx([7 / 3, 10 / 3])
    load(points := np.random.default_rng(10).normal(size=(60, 4)).repeat([1, 3] * 30, axis=0))
    start = decomposition.PCA(2).fit_transform(points)
    peer, _ = manifold.smacof(cdist(points, points), init=start, n_init=1, eps=1e-7)
    stresses = [((pdist(each) - pdist(points)) ** 2).sum() for each in (embedded("'mds'"), peer)]
    assert stresses[0] <= 1.02 * stresses[1]


@pytest.mark.parametrize("method", ["pca", "mds", "fastmap"])
def test_points_on_a_plane_keep_their_distances(method, load, embedded):
    random = np.random.default_rng(11)
    load(points := random.normal(size=(50, 2)) @ random.normal(size=(2, 5)))
    assert pdist(embedded(f"'{method}', 3")) == pytest.approx(pdist(points))
