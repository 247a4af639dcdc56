"""One order of the options from many ballots. Each method gives every option's place, from 1, and its score."""

from collections.abc import Callable

import numpy as np

from dbmine.decisions.ballots import Ballots
from dbmine.runtime import Array, Work
from dbmine.runtime.kernel import kernel

Ranking = tuple[Array, Array]

_ROUNDING = 1e-12  # sums that differ by a smaller share are tied
_ADVICE = "use method := 'borda', which needs no matrix of the options"


def borda(ballots: Ballots, work: Work) -> Ranking:
    count = ballots.option_count
    return _by_points(ballots, count + 1 - _half_places(count), work)


def reciprocal(ballots: Ballots, work: Work) -> Ranking:
    places, sums = _by_points(ballots, 1 / _half_places(ballots.option_count).clip(1), work)
    return places, 1 / sums


def bernardo(ballots: Ballots, work: Work) -> Ranking:
    """An option that shares several places on a ballot agrees with each of them by an equal part."""
    count = ballots.option_count
    work.need(40 * count**2, _ADVICE)
    steps = np.zeros((count + 1, count + 2))
    _add_stretches(ballots, steps)
    agreement = (steps[:count] + steps[count]).cumsum(1)[:, 1:-1]
    agreement[agreement < _ROUNDING * ballots.weights.sum()] = 0
    return _by_assignment(-agreement, agreement, ballots, work)


def cook_seiford(ballots: Ballots, work: Work) -> Ranking:
    count = ballots.option_count
    work.need(72 * count**2, _ADVICE)
    votes = np.zeros((count + 1, 2 * count + 2))
    _add_mean_places(ballots, votes)
    votes = votes[:count] + votes[count]
    # With the votes and their moment up to each place, all distances to it follow without a third loop.
    weight, moment = votes.cumsum(1), (votes * _half_places(count)).cumsum(1)
    places = np.arange(1, count + 1)
    distance = places * (2 * weight[:, 2::2] - weight[:, -1:]) - (2 * moment[:, 2::2] - moment[:, -1:])
    del votes, weight, moment
    return _by_assignment(distance, distance.clip(0), ballots, work)


def kohler(ballots: Ballots, work: Work) -> Ranking:
    """A voter who ties two options counts half for each."""
    count, total = ballots.option_count, ballots.weights.sum()
    work.need(40 * count**2, _ADVICE)
    above, ranked = np.zeros((count, count)), np.zeros(count)
    _add_pairs(ballots, above, ranked, work.stop)
    work.check()
    outranking = (total + ranked[:, None] - ranked + above - above.T) / 2
    np.fill_diagonal(outranking, total)  # what the last option scores, since no rival is left
    rivals, weakest = outranking.argsort(1), np.zeros(count, int)
    left, is_taken = _borda_order(ballots, work), np.zeros(count, bool)
    places, scores = np.empty(count, int), np.empty(count)
    for place in range(1, count + 1):
        work.progress(place, count, "places")
        _skip_taken(rivals, weakest, left, is_taken)
        worst = outranking[left, rivals[left, weakest[left]]]
        best = np.argmax(worst >= worst.max() - _ROUNDING * total)
        places[left[best]], scores[left[best]], is_taken[left[best]] = place, worst[best], True
        left = np.delete(left, best)
    return places, scores


METHODS: dict[str, Callable[[Ballots, Work], Ranking]] = {
    method.__name__: method for method in (borda, bernardo, cook_seiford, kohler, reciprocal)
}


def _half_places(count: int) -> Array:
    """Each mean place, at the index of its first and last place's sum."""
    return np.arange(2 * count + 2) / 2


def _by_points(ballots: Ballots, points: Array, work: Work) -> Ranking:
    """Every option gets what one that is left out would, and then its gain on the ballots that rank it."""
    sums = sum(work.map(lambda piece: _sum_gains(ballots, points, *piece), ballots.pieces()), np.zeros(1))
    gains, base = sums[:-1], sums[-1]
    rising = np.sort(gains)
    return 1 + len(gains) - np.searchsorted(rising, gains * (1 + _ROUNDING), "right"), base + gains


def _borda_order(ballots: Ballots, work: Work) -> Array:
    return np.argsort(borda(ballots, work)[0], kind="stable")


def _by_assignment(costs: Array, scores: Array, ballots: Ballots, work: Work) -> Ranking:
    """Of the assignments of places with the least cost, the one nearest to Borda's order."""
    from scipy.optimize import linear_sum_assignment

    order, count = _borda_order(ballots, work), len(costs)
    costs = costs[order]
    # Costs relative to each option's best and each place's best give the same answer, and shorter searches.
    rounding = _ROUNDING * np.abs(costs).max()
    costs -= costs.min(1, keepdims=True)
    costs -= costs.min(0)
    work.check()
    everyone, places = linear_sum_assignment(costs)
    is_optimal = _slack(costs, places, rounding, work) <= 2 * rounding
    places = linear_sum_assignment(np.where(is_optimal, (everyone[:, None] - everyone) ** 2, np.inf))[1]
    found = np.empty(count, int)
    found[order] = places
    return found + 1, scores[everyone, found]


def _slack(costs: Array, places: Array, rounding: float, work: Work) -> Array:
    """Reduced costs, given one best assignment. An assignment is best if and only if it has none above 0."""
    moves: Array = costs - costs[np.arange(len(costs)), places][:, None]
    prices, changed = np.zeros(len(costs)), np.arange(len(costs))
    while len(changed):  # Bellman and Ford's shortest paths, over the moves of an option to another place
        work.check()
        offers = (moves[changed] + prices[places[changed], None]).min(0)
        is_lower = offers < prices - rounding
        prices[is_lower] = offers[is_lower]
        changed = np.flatnonzero(is_lower[places])
    moves += prices[places, None] - prices
    return moves


@kernel
def _sum_gains(ballots: Ballots, points: Array, first_voter: int, end_voter: int) -> Array:
    count, starts, lengths, weights, options, first_places, last_places = ballots
    sums, base = np.zeros(count + 1), 0.0
    for voter in range(first_voter, end_voter):
        left_out = points[min(lengths[voter] + 1 + count, 2 * count)]
        base += weights[voter] * left_out
        for at in range(starts[voter], starts[voter] + lengths[voter]):
            sums[options[at]] += weights[voter] * (points[first_places[at] + last_places[at]] - left_out)
    sums[count] = base
    return sums


@kernel
def _add_stretches(ballots: Ballots, steps: Array) -> None:
    """Where each option's agreement rises and falls along the places. The last row holds what all options get."""
    count, starts, lengths, weights, options, first_places, last_places = ballots
    for voter in range(len(lengths)):
        length = lengths[voter]
        left_out = weights[voter] / (count - length) if length < count else 0.0
        steps[count, length + 1] += left_out
        for at in range(starts[voter], starts[voter] + length):
            part = weights[voter] / (last_places[at] - first_places[at] + 1)
            steps[options[at], first_places[at]] += part
            steps[options[at], last_places[at] + 1] -= part
            steps[options[at], length + 1] -= left_out


@kernel
def _add_mean_places(ballots: Ballots, votes: Array) -> None:
    """The weight that puts each option at each half place. The last row holds what all options get."""
    count, starts, lengths, weights, options, first_places, last_places = ballots
    for voter in range(len(lengths)):
        left_out = lengths[voter] + 1 + count
        votes[count, left_out] += weights[voter]
        for at in range(starts[voter], starts[voter] + lengths[voter]):
            votes[options[at], first_places[at] + last_places[at]] += weights[voter]
            votes[options[at], left_out] -= weights[voter]


@kernel
def _add_pairs(ballots: Ballots, above: Array, ranked: Array, stop: Array) -> None:
    """The weight that ranks each option at all, and that ranks both of a pair with the first one higher."""
    _, starts, lengths, weights, options, _, last_places = ballots
    for voter in range(len(lengths)):
        for at in range(starts[voter], starts[voter] + lengths[voter]):
            if stop[0]:
                return
            option, weight = options[at], weights[voter]
            ranked[option] += weight
            for lower in range(starts[voter] + last_places[at], starts[voter] + lengths[voter]):
                above[option, options[lower]] += weight


@kernel
def _skip_taken(rivals: Array, weakest: Array, left: Array, is_taken: Array) -> None:
    for option in left:
        while is_taken[rivals[option, weakest[option]]]:
            weakest[option] += 1
