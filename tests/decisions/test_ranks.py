import itertools
import random
from fractions import Fraction
from pathlib import Path

import duckdb
import pytest
from pytest import approx

from dbmine.decisions import ballots

SAMPLE = Path(__file__).parents[2] / "fixtures" / "decisions" / "lunch.toi"


@pytest.mark.parametrize(
    ("method", "order", "scores"),
    [
        ("borda", "BCDA", [10, 8, 7, 5]),
        ("bernardo", "BDAC", [2, 2, 2, 1]),
        ("cook_seiford", "BCDA", [2, 3, 3, 2]),
        ("kohler", "BCDA", [2, 2, 2, 3]),
        ("reciprocal", "BCDA", [3 / 7, 4 / 7, 0.8, 12 / 11]),
    ],
)
def test_three_voters(sql, method, order, scores):
    sql("""CREATE TABLE t AS SELECT voter, voter[rank] AS option, rank
        FROM unnest(['BCAD', 'CDBA', 'BDAC']) v(voter), range(1, 5) r(rank)""")
    assert sql("FROM aggregate_ranks('t', ?)", method) == list(
        zip(order, range(1, 5), map(approx, scores), strict=True)
    )


class Election:
    """Seeded ballots with gaps, ties and weights, and the definitions in exact fractions."""

    def __init__(self, sql, seed, size, voters):
        draw = random.Random(seed)
        self.options, self.votes, rows = range(size), [], []
        for voter in range(voters):
            weight = Fraction(draw.randint(1, 3), 10)
            ranked = draw.sample(self.options, draw.randint(1, size) if voter else size)
            ranks = {option: draw.choice([None, *range(0, 10 * size, 10)]) for option in ranked}
            rows += [
                f"({voter}, {option}, {'NULL' if r is None else r}, {float(weight)})" for option, r in ranks.items()
            ]
            keys = [1e9 if ranks.get(option) is None else ranks[option] for option in self.options]
            stretches = [range(1 + sum(k < key for k in keys), 1 + sum(k <= key for k in keys)) for key in keys]
            self.votes.append((weight, stretches, [Fraction(sum(each), len(each)) for each in stretches]))
        draw.shuffle(rows)
        sql(f"CREATE TABLE t AS FROM (VALUES {', '.join(rows)}) t(voter, option, rank, weight)")
        self.sql = sql

    def found(self, method):
        rows = self.sql("SELECT place, score FROM aggregate_ranks('t', ?, weight := 'weight') ORDER BY option", method)
        return [list(column) for column in zip(*rows, strict=True)]

    def points(self, of_place):
        return [sum(weight * of_place(means[option]) for weight, _, means in self.votes) for option in self.options]

    def borda_order(self):
        totals = self.points(lambda place: place)
        return sorted(self.options, key=totals.__getitem__)

    def agreement(self, option, place):
        return sum(weight / len(spans[option]) for weight, spans, _ in self.votes if place in spans[option])

    def distance(self, option, place):
        return sum(weight * abs(means[option] - place) for weight, _, means in self.votes)

    def outranking(self, a, b):
        return sum(weight * (1 + (means[a] < means[b]) - (means[a] > means[b])) / 2 for weight, _, means in self.votes)


@pytest.mark.parametrize(
    ("seed", "size", "voters"), [*((seed, 5, 1 + seed) for seed in range(8)), (0, 1, 2), (1, 90, 9)]
)
def test_sums_and_kohler_match_their_definitions(sql, monkeypatch, seed, size, voters):
    monkeypatch.setattr(ballots, "PIECE_ROWS", 1)
    election = Election(sql, seed, size, voters)
    for method, of_place in ("borda", lambda place: size + 1 - place), ("reciprocal", lambda place: 1 / place):
        sums = election.points(of_place)
        scores = [float(each if method == "borda" else 1 / each) for each in sums]
        assert election.found(method) == [[1 + sum(other > each for other in sums) for each in sums], approx(scores)]

    matrix = [[election.outranking(a, b) for b in election.options] for a in election.options]
    left, places, scores = election.borda_order(), [0] * size, [0] * size
    for place in range(1, size + 1):
        worst = {a: min((matrix[a][b] for b in left if b != a), default=2 * matrix[a][a]) for a in left}
        left.remove(best := max(left, key=worst.get))
        places[best], scores[best] = place, float(worst[best])
    assert election.found("kohler") == [places, approx(scores)]


@pytest.mark.parametrize("seed", range(12))
def test_assignments_match_a_search_of_all_permutations(sql, seed):
    size = 1 + seed % 6
    election = Election(sql, seed, size, 1 + seed % 5)
    borda = election.borda_order()
    for method, score, sign in ("bernardo", election.agreement, -1), ("cook_seiford", election.distance, 1):
        table = {(option, place): score(option, place) for option in range(size) for place in range(1, size + 1)}
        merits = {
            places: (
                sign * sum(table[cell] for cell in enumerate(places)),
                sum((places[option] - place) ** 2 for place, option in enumerate(borda, 1)),
            )
            for places in itertools.permutations(range(1, size + 1))
        }
        places, scores = election.found(method)
        assert merits[tuple(places)] == min(merits.values())
        assert scores == approx([float(table[cell]) for cell in enumerate(places)])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("('ann', 'x', 1, 1), ('ann', 'y', 2, 1), ('ann', 'x', 3, 1)", "voter 'ann' ranks option 'x' twice"),
        ("('ann', 'x', 1, 1), ('ann', 'y', 2, 2)", "voter 'ann' has more than one weight"),
        ("('ann', 'x', 1, -1)", "voter 'ann' has the weight -1"),
        ("('ann', 'x', 1, NULL)", "voter 'ann' has the weight NULL"),
        ("('ann', 'x', 1, 0)", "every weight is 0"),
        ("('ann', 'x', 'first', 1)", "column 'rank' must be numeric"),
    ],
)
def test_bad_ballots_are_named(sql, rows, message):
    with pytest.raises(duckdb.InvalidInputException, match=f"aggregate_ranks: {message}"):
        sql("FROM aggregate_ranks(?, weight := 'w')", f"(FROM (VALUES {rows}) t(voter, option, rank, w))")


@pytest.mark.parametrize("method", ["bernardo", "cook_seiford", "kohler"])
def test_a_matrix_past_memory_is_refused(sql, method):
    sql("SET memory_limit = '500MB'")
    with pytest.raises(duckdb.InvalidInputException, match="method := 'borda'"):
        sql("FROM aggregate_ranks('(SELECT 1 AS voter, i AS option, i AS rank FROM range(9999) r(i))', ?)", method)


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"), lambda text: text.replace(",", ", ")]
)
def test_preflib_ballots_keep_ties_counts_and_options_that_nobody_ranks(sql, tmp_path, save):
    (tmp_path / "lunch").write_bytes(save(SAMPLE.read_text("utf-8")).encode())
    assert sql("FROM read_preflib(?)", str(tmp_path / "lunch")) == [
        (1, "soup", 1, 4),
        (1, "crêpes", 2, 4),
        (2, "salad: Greek", 1, 2),
        (2, "crêpes", 1, 2),
        (2, "soup", 3, 2),
        (3, "crêpes", 1, 1),
        (3, "tripe", None, 1),
    ]


def test_preflib_names_are_optional_and_stay_distinct(sql, tmp_path):
    path = tmp_path / "votes.soi"
    for text, names in (
        ("2: 7,3", ["7", "3"]),
        ("#ALTERNATIVE NAME 1: a\n#ALTERNATIVE NAME 2: a\n1: 1,2", ["a (1)", "a (2)"]),
    ):
        path.write_text(text)
        assert sql("SELECT list(option) FROM read_preflib(?)", str(path)) == [(names,)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4: 1,3", "4: 1,1", "line 11 of .*ranks an option twice"),
        ("4: 1,3", "4: 1,9", "line 11 of .*has option 9, which the header does not name"),
        ("{2,3}", "{2,3", "line 12 of .*nor a ballot"),
        ("\n1: 3\n", "\n", "gives NUMBER VOTERS as 7, but has 6"),
        ("TYPE: toi", "TYPE: wmd", "holds 'wmd' data, not orders"),
    ],
)
def test_a_damaged_preflib_file_is_refused(sql, tmp_path, old, new, message):
    (tmp_path / "lunch").write_text(SAMPLE.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(duckdb.InvalidInputException, match=f"read_preflib: .*{message}"):
        sql("FROM read_preflib(?)", str(tmp_path / "lunch"))


def test_a_weight_column_counts_unless_it_is_declined_or_has_another_role(sql):
    sql("CREATE TABLE t AS FROM (VALUES (1, 'a', 1, 1), (2, 'a', 1, 1), (3, 'b', 1, 5)) t(voter, option, rank, Weight)")
    winner = "SELECT option FROM aggregate_ranks('t' {}) WHERE place = 1"
    assert sql(winner.format("")) == [("b",)]
    assert sql(winner.format(", weight := false")) == [("a",)]
    assert sql(winner.format(", rank := 'weight'")) == [("a",)]
    with pytest.raises(duckdb.InvalidInputException, match="people"):
        sql(winner.format(", weight := 'people'"))
