-- From a decision table to its core, its shortest reducts, and rules that classify a new case.

-- Past loan decisions. Replace this with your own table: a column for each attribute, and one for the decision.
CREATE OR REPLACE TABLE applications AS
SELECT
    row_number() OVER (ORDER BY income, debts, history, home, region) AS id,
    income, debts, history, home, region,
    CASE income WHEN 'low' THEN 'A' WHEN 'middle' THEN 'B' ELSE 'C' END AS tax_band,
    CASE
        WHEN history = 'defaulted' OR (debts AND income = 'low') THEN 'refuse'
        WHEN income = 'high' OR (history = 'good' AND NOT debts) THEN 'approve'
        ELSE 'review'
    END AS outcome
FROM unnest(['low', 'middle', 'high']) a(income), unnest([false, true]) b(debts),
    unnest(['good', 'none', 'defaulted']) c(history), unnest(['owns', 'rents']) d(home),
    unnest(['north', 'south', 'west']) e(region);

-- Do the attributes settle the outcome? A dependency of 1 says so. The id would settle anything, so it is left out.
FROM approximations('applications', 'outcome', exclude := ['id']) ORDER BY decision;

-- The core: the attributes that no others can stand in for.
FROM core_attributes('applications', 'outcome', exclude := ['id']);

-- The fewest attributes that make the same decisions. Income and tax band stand in for each other.
CREATE OR REPLACE TABLE shortest AS FROM reducts('applications', 'outcome', exclude := ['id'], kind := 'shortest');
FROM shortest ORDER BY attributes;

-- Rules over the first of them.
SET VARIABLE reduct = (SELECT min(attributes) FROM shortest);
CREATE OR REPLACE TABLE rules AS FROM decision_rules('applications', 'outcome', attributes := getvariable('reduct'));
FROM rules ORDER BY decision, matches DESC, condition;

-- Each condition is SQL, so the rules join into one CASE expression, the most confident first.
SET VARIABLE classifier = (
    SELECT 'CASE ' || string_agg(
        format('WHEN {} THEN ''{}''', condition, replace(decision, '''', '''''')), ' '
        ORDER BY confidence DESC, matches DESC, condition) || ' END'
    FROM rules);

CREATE OR REPLACE TABLE new_applications AS FROM (VALUES
    (1001, 'high', true, 'none'), (1002, 'low', true, 'good'), (1003, 'middle', false, 'none')
) t(id, income, debts, history);

FROM query('SELECT *, ' || getvariable('classifier') || ' AS outcome FROM new_applications ORDER BY id');
