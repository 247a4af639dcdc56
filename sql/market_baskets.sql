-- Market baskets: what sells together, in which store, whether it lasts, and what to suggest.
-- Run it with: dbmine run shop.duckdb sql/market_baskets.sql
-- To use your own data, replace the first two tables.

CREATE OR REPLACE TABLE products AS FROM (VALUES
    ('whole milk', 'milk', 'dairy', 1.10), ('oat milk', 'milk', 'dairy', 1.80),
    ('cheddar', 'cheese', 'dairy', 3.50), ('parmesan', 'cheese', 'dairy', 4.90),
    ('rye loaf', 'bread', 'bakery', 2.40), ('baguette', 'bread', 'bakery', 1.30),
    ('muesli', 'cereal', 'pantry', 3.10), ('corn flakes', 'cereal', 'pantry', 2.20),
    ('spaghetti', 'pasta', 'pantry', 1.20), ('pesto', 'sauce', 'pantry', 2.60),
    ('lager', 'beer', 'drinks', 5.50), ('cola', 'soda', 'drinks', 1.60),
    ('charcoal', 'barbecue', 'garden', 6.00), ('firelighters', 'barbecue', 'garden', 2.00)
) t(sku, subcategory, category, price);

-- Made-up orders for half a year: a few products at random, and some habits.
CREATE OR REPLACE TABLE order_lines AS
WITH orders AS (
    SELECT
        range AS order_id,
        hash('customer', range) % 1500 AS customer_id,
        TIMESTAMP '2025-01-01' + to_minutes(range * 20) AS ordered_at,
        ['north', 'south'][range % 2 + 1] AS store,
        hash('habit' || range) % 100 AS habit
    FROM range(13000)
)
SELECT order_id, customer_id, ordered_at, store, sku, price AS amount
FROM orders, products
WHERE hash(order_id || sku) % 100 < 6
    OR habit < 12 AND sku IN ('spaghetti', 'pesto', 'parmesan')
    OR habit BETWEEN 12 AND 31 AND sku IN (['muesli', 'corn flakes'][habit::INT % 2 + 1], 'whole milk')
    OR habit BETWEEN 32 AND 45 AND store = 'south' AND sku IN ('charcoal', 'lager')
    OR habit BETWEEN 46 AND 60 AND month(ordered_at) <= 3 AND sku IN ('baguette', 'cola');  -- an offer that ended

CREATE OR REPLACE VIEW first_quarter AS FROM order_lines WHERE quarter(ordered_at) = 1;
CREATE OR REPLACE VIEW second_quarter AS FROM order_lines WHERE quarter(ordered_at) = 2;

-- The largest sets that are in 5% of the orders.
FROM frequent_itemsets('first_quarter', 'order_id', 'sku', min_support := 0.05, kind := 'maximal')
WHERE len(items) > 1 ORDER BY count DESC;

-- With the hierarchy, one rule about cereal stands for a rule about each brand.
SELECT antecedent, consequent, count, confidence, lift, value
FROM association_rules(
    'first_quarter', 'order_id', 'sku', taxonomy := 'products', levels := ['sku', 'subcategory', 'category'],
    consequents := ['whole milk'], min_support := 0.1, drop_redundant := true, value := 'amount'
) ORDER BY count DESC, antecedent;

-- Rules for each store. Only the south buys lager with its charcoal.
CREATE OR REPLACE TABLE store_rules AS
FROM association_rules(
    'first_quarter', 'order_id', 'sku', min_support := 0.05, min_lift := 2, drop_redundant := true, group_by := ['store']
);
SELECT store, antecedent, consequent, confidence, lift FROM store_rules ORDER BY store, lift DESC;

-- The same rules on the next quarter. The offer's rules fall away.
SELECT store, antecedent, consequent, before.lift AS lift_before, after.lift AS lift_after, after.p_value
FROM store_rules before
JOIN measure_rules('store_rules', 'second_quarter', 'order_id', 'sku', group_by := ['store']) after
    USING (store, antecedent, consequent)
ORDER BY lift_after / lift_before LIMIT 10;

-- Suggestions for the latest orders, from the rules that held up.
CREATE OR REPLACE TABLE lasting_rules AS
FROM measure_rules('store_rules', 'second_quarter', 'order_id', 'sku', group_by := ['store']) WHERE lift >= 2;
FROM recommend(
    'lasting_rules', '(FROM order_lines WHERE order_id >= 12950)', 'order_id', 'sku', top := 2, group_by := ['store']
) ORDER BY basket, confidence DESC;

-- What customers buy, and then buy within two weeks.
FROM frequent_sequences(
    'order_lines', 'customer_id', 'ordered_at', 'sku', min_support := 0.05, max_size := 3, max_gap := INTERVAL 14 DAY
) WHERE len(steps) > 1 ORDER BY count DESC, steps LIMIT 10;
