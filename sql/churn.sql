-- From a raw customer table to a churn model, the cut-off for a retention offer, and monthly monitoring.

-- A made-up export with the usual flaws: an id, NULLs, and a blank among numbers. Replace it with your own table.
CREATE OR REPLACE TEMP MACRO chance(i, salt) AS md5_number(concat(i, ' ', salt)) % 10000 / 10000;
CREATE OR REPLACE TEMP MACRO made_up_customers(first_id, how_many, price_rise) AS TABLE
SELECT
    printf('C%06d', i) AS customer_id,
    (chance(i, 1) * 60)::INTEGER AS tenure,
    ['monthly', 'monthly', 'one year', 'two years'][1 + floor(chance(i, 2) * 4)::INTEGER] AS contract,
    CASE WHEN chance(i, 3) > 0.05 THEN ['card', 'transfer', 'cheque'][1 + i % 3] END AS payment,
    (20 + price_rise + chance(i, 4) * 80)::DECIMAL(6, 2) AS monthly_charge,
    if(tenure = 0, ' ', (tenure * monthly_charge)::VARCHAR) AS total_charges,
    floor(chance(i, 5) ^ 3 * 6)::INTEGER AS complaints,
    if(chance(i, 6) < 1 / (1 + exp(2.6 + tenure / 25 - monthly_charge / 50 - complaints / 2 - 1.5 * (contract = 'monthly')::INTEGER)),
        'Yes', 'No') AS churned
FROM range(first_id, first_id + how_many) numbers(i);
CREATE OR REPLACE TABLE customers AS FROM made_up_customers(0, 3000, 0);

-- Which algorithm does best on rows that it has not seen? The baseline shows what guessing scores.
FROM compare_models('customers', 'churned', ['boosting', 'logistic', 'cart'], folds := 5)
WHERE metric = 'auc' ORDER BY value DESC;

-- A small tree says who leaves, in conditions that you can paste into a WHERE clause.
CREATE OR REPLACE TABLE churn_tree AS FROM train('customers', 'churned', 'cart', params := {'max_depth': 3});
FROM model_rules('churn_tree') ORDER BY prediction DESC, rows DESC;

-- Scores from models that never saw the row. Scores of training rows would promise too much.
CREATE OR REPLACE TABLE scored AS
SELECT *, monthly_charge * 12 * 0.2 AS worth_keeping  -- the offer keeps one leaver in five for another year
FROM cross_predict('customers', 'churned', 'logistic', folds := 5);

-- Lift and profit by decile, when an offer costs 40.
FROM gains('scored', 'churned', cost := 40, revenue := 'worth_keeping');

-- The cut-off with the most profit.
CREATE OR REPLACE TABLE cut_off AS
FROM roc_curve('scored', 'churned', cost := 40, revenue := 'worth_keeping') ORDER BY profit DESC LIMIT 1;
FROM cut_off;
SET VARIABLE cut_off = (SELECT threshold FROM cut_off);

-- The model to use, learned from all rows.
CREATE OR REPLACE TABLE churn_model AS FROM train('customers', 'churned', 'logistic');
FROM coefficients('churn_model') ORDER BY p_value LIMIT 8;

-- The following months. Prices rise in March.
CREATE OR REPLACE TABLE later AS
SELECT DATE '2026-01-01' AS month, * FROM made_up_customers(10000, 1000, 0)
UNION ALL SELECT DATE '2026-02-01', * FROM made_up_customers(20000, 1000, 0)
UNION ALL SELECT DATE '2026-03-01', * FROM made_up_customers(30000, 1000, 25);

FROM feature_importance('churn_model', 'later');

-- Who gets the offer in January?
SELECT customer_id, score
FROM predict('churn_model', '(FROM later WHERE month = ''2026-01-01'')', threshold := getvariable('cut_off'))
WHERE prediction = 'Yes' ORDER BY score DESC LIMIT 10;

-- Has the population moved? This needs no outcomes, so it warns first.
FROM drift('churn_model', 'later', group_by := ['month']) WHERE psi > 0.1 ORDER BY month, psi DESC;

-- Once the outcomes are in: is the model still good?
FROM evaluate('churn_model', 'later', threshold := getvariable('cut_off'), group_by := ['month'])
WHERE metric IN ('auc', 'precision', 'recall') ORDER BY metric, month;
