-- Granting loans when the two mistakes cost different amounts.

-- Made-up past loans. Replace this with your own table.
CREATE OR REPLACE TEMP MACRO chance(i, salt) AS md5_number(concat(i, ' ', salt)) % 10000 / 10000;
CREATE OR REPLACE TABLE loans AS
SELECT
    i AS loan_id,
    DATE '2023-01-01' + (i // 4)::INTEGER AS granted,
    (500 + chance(i, 1) ^ 2 * 15000)::DECIMAL(9, 2) AS amount,
    6 * (1 + floor(chance(i, 2) * 8))::INTEGER AS months,
    CASE WHEN chance(i, 3) > 0.1 THEN round(1200 + chance(i, 4) * 4000) END AS income,
    ['none', 'good', 'good', 'late'][1 + floor(chance(i, 5) * 4)::INTEGER] AS history,
    ['car', 'furniture', 'study', 'business'][1 + i % 4] AS purpose,
    if(chance(i, 6) < 1 / (1 + exp(2.4 - 4 * amount / months / coalesce(income, 2000) - months / 40
        - CASE history WHEN 'late' THEN 1.3 WHEN 'good' THEN -0.7 ELSE 0 END)), 'bad', 'good') AS outcome
FROM range(4000) numbers(i);

-- What each decision is worth. A cost is negative, and refusing a loan is worth nothing.
CREATE OR REPLACE TABLE costs AS FROM (VALUES ('good', 'good', 300), ('bad', 'good', -1500)) t(actual, predicted, value);

-- Learn from the older loans, and keep the newest aside as the future.
CREATE OR REPLACE VIEW older AS SELECT * EXCLUDE (loan_id, granted) FROM loans WHERE granted < '2025-01-01';
CREATE OR REPLACE VIEW newer AS FROM loans WHERE granted >= '2025-01-01';

FROM split_gains('older', 'outcome');

-- Expected values need sound probabilities, so tune for log loss.
CREATE OR REPLACE TABLE trials AS
FROM tune('older', 'outcome', 'boosting', {'max_depth': [1, 2, 4], 'learning_rate': {'min': 0.03, 'max': 0.3, 'log': true}},
    metric := 'log_loss', trials := 6, folds := 3);
FROM trials;
SET VARIABLE best = (SELECT params FROM trials ORDER BY value LIMIT 1);

-- Average the tuned model with a logistic one.
CREATE OR REPLACE TABLE members AS
FROM train('older', 'outcome', 'boosting', positive := 'bad', params := getvariable('best'))
UNION ALL FROM train('older', 'outcome', 'logistic', positive := 'bad');
CREATE OR REPLACE TABLE credit_model AS FROM combine_models('members');
FROM evaluate('credit_model', 'newer') WHERE metric IN ('auc', 'ks', 'brier');

-- Three policies: grant everything, go by the likelier outcome, or go by the best expected value.
CREATE OR REPLACE TABLE decisions AS
SELECT 'grant all' AS policy, outcome, 'good' AS prediction FROM newer
UNION ALL SELECT 'likelier outcome', outcome, prediction FROM predict('credit_model', 'newer')
UNION ALL SELECT 'expected value', outcome, prediction FROM predict('credit_model', 'newer', costs := 'costs');

CREATE OR REPLACE TABLE matrices AS FROM confusion_matrix('decisions', 'outcome', costs := 'costs', group_by := ['policy']);
FROM matrices;

-- The most accurate policy is not the most profitable one.
SELECT policy, sum(count) FILTER (actual = predicted) / sum(count) AS accuracy, sum(value) AS profit
FROM matrices GROUP BY policy ORDER BY profit DESC;

-- The logistic member as plain SQL, for a system that has DuckDB and no dbmine.
SET VARIABLE risk = (SELECT score_sql FROM model_sql('(FROM members WHERE algorithm = ''logistic'')'));
FROM query('SELECT loan_id, ' || getvariable('risk') || ' AS risk FROM newer') ORDER BY risk DESC LIMIT 5;
