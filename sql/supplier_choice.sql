-- A group picks a supplier: it weighs its criteria, scores the offers, votes on a short list, and checks the risk.

-- The offers. Replace these made-up tables with your own.
CREATE OR REPLACE TABLE offers AS FROM (VALUES
    ('Alder', 'domestic', 41.5, 12, 0.8, 7),
    ('Birch', 'overseas', 33.0, 35, 2.4, 5),
    ('Cedar', 'domestic', 45.0, 7, 0.4, 9),
    ('Larch', 'overseas', 36.5, 21, 1.1, 8),
    ('Rowan', 'domestic', 47.0, 18, 1.9, 4)
) t(supplier, origin, price, lead_days, defects, support);

-- Each department compares the criteria in pairs: the first matters `ratio` times as much. Pairs may be skipped.
CREATE OR REPLACE TABLE comparisons AS FROM (VALUES
    ('finance', 'supplier', 'price', 'quality', 3), ('finance', 'supplier', 'price', 'lead_days', 5),
    ('finance', 'supplier', 'quality', 'lead_days', 2), ('finance', 'quality', 'defects', 'support', 2),
    ('production', 'supplier', 'lead_days', 'price', 2), ('production', 'supplier', 'quality', 'price', 3),
    ('production', 'quality', 'defects', 'support', 5),
    ('service', 'supplier', 'quality', 'price', 4), ('service', 'supplier', 'quality', 'lead_days', 3),
    ('service', 'supplier', 'price', 'lead_days', 1), ('service', 'quality', 'support', 'defects', 2)
) t(department, under, first, second, ratio);

-- Does each department agree with itself? Above 0.1, ask it to look again.
SELECT department, max(consistency_ratio) AS consistency_ratio
FROM ahp('comparisons', parent := 'under', group_by := ['department']) GROUP BY department ORDER BY department;

-- The group's weights, and each offer's utility under them.
CREATE OR REPLACE TABLE group_weights AS FROM ahp('comparisons', parent := 'under', voter := 'department');
SELECT item, round(weight, 3) AS weight FROM group_weights WHERE parent IS NULL ORDER BY weight DESC;

CREATE OR REPLACE TABLE scored AS
FROM maut('offers', weights := 'group_weights', minimize := ['price', 'lead_days', 'defects']);
SELECT place, supplier, round(utility, 3) AS utility FROM scored ORDER BY place;

-- A sum can hide a weakness, so grade each criterion too. Only offers with no poor grade go on.
CREATE OR REPLACE TABLE graded AS FROM polano('scored', thresholds := {
    'price': [46, 37], 'lead_days': [30, 14], 'defects': [2, 1], 'support': [4, 8]});
SELECT supplier, unnest(grades) FROM graded ORDER BY place;

CREATE OR REPLACE TABLE short_list AS SELECT * EXCLUDE (utility, place, grades) FROM graded
WHERE 'poor' NOT IN (grades.price, grades.lead_days, grades.defects, grades.support);

-- Each department ranks the short list by its own weights.
CREATE OR REPLACE TABLE own_weights AS FROM ahp('comparisons', parent := 'under', group_by := ['department']);
CREATE OR REPLACE TABLE ballots AS
WITH options AS (FROM short_list, (SELECT DISTINCT department FROM comparisons))
SELECT department AS voter, supplier AS option, place AS rank
FROM maut('options', 'own_weights', minimize := ['price', 'lead_days', 'defects'], group_by := ['department']);

-- The group's order. A winner under every method does not owe its place to one of them.
CREATE OR REPLACE TABLE orders AS
SELECT 'borda' AS method, * FROM aggregate_ranks('ballots', 'borda')
UNION ALL SELECT 'cook_seiford', * FROM aggregate_ranks('ballots', 'cook_seiford')
UNION ALL SELECT 'kohler', * FROM aggregate_ranks('ballots', 'kohler');
SELECT method, list(option ORDER BY place, option) AS best_first FROM orders GROUP BY method ORDER BY method;

-- A year's cost, in thousands, if shipping is calm, slow or blocked. Which choice would the group regret least?
CREATE OR REPLACE TABLE costs AS
SELECT supplier AS option, state, chance, 10 * price + delay * lead_days * if(origin = 'overseas', 3, 1) AS payoff
FROM short_list, (VALUES ('calm', 0.7, 0), ('slow', 0.25, 1), ('blocked', 0.05, 4)) s(state, chance, delay);
SELECT criterion, option, value FROM decide('costs', probability := 'chance', minimize := true) WHERE chosen;
SELECT option, state, regret FROM regrets('costs', minimize := true) WHERE regret > 0 ORDER BY regret DESC;

-- How did past contracts like these turn out? Add each new one with INSERT, once its outcome is known.
CREATE OR REPLACE TABLE contracts AS FROM (VALUES
    (2019, 'overseas', 31.0, 40, 2.9, 'ended early'), (2020, 'domestic', 43.0, 10, 0.6, 'renewed'),
    (2021, 'overseas', 37.0, 24, 1.2, 'renewed after delays'), (2022, 'domestic', 48.0, 16, 2.1, 'ended early'),
    (2023, 'domestic', 46.0, 6, NULL, 'renewed')
) t(year, origin, price, lead_days, defects, outcome);
SELECT supplier, match.year, match.outcome, round(similarity, 2) AS similarity
FROM similar_cases('contracts', 'short_list', k := 2, weights := {'origin': 2}) ORDER BY supplier, place;
