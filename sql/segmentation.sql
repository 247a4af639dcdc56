-- From order lines to named, profiled customer segments, and new customers placed in them.

-- Order lines. Replace this with your own table. The 600 customers here follow four habits.
CREATE OR REPLACE TABLE order_lines AS
WITH habits AS (
    FROM (VALUES (0, 24, 14, 0, 6, 'shop'), (1, 3, 90, 10, 80, 'web'), (2, 2, 30, 280, 9, 'shop'), (3, 8, 30, 5, 14, 'app'))
        t(habit, orders, days_apart, days_idle, price, channel)
)
SELECT
    customer AS customer_id,
    customer * 100 + visit AS order_id,
    DATE '2025-12-31' - (days_idle + hash(customer) % 30 + visit * days_apart)::INTEGER AS ordered_on,
    if(hash(customer, visit) % 8 = 0, 'web', channel) AS channel,
    (price * (0.5 + hash(customer, visit, line) % 100 / 100))::DECIMAL(9, 2) AS amount
FROM range(600) c(customer) JOIN habits ON habit = customer % 7 % 4,
    range(orders + (hash(customer, 1) % 3)::INTEGER) v(visit), range(3) l(line);

-- One row a customer. A macro, so that new customers are described in just the same way.
CREATE OR REPLACE TEMP MACRO customers_of(lines) AS TABLE
SELECT
    customer_id,
    DATE '2025-12-31' - max(ordered_on) AS days_idle,
    count(DISTINCT order_id) AS orders,
    (sum(amount) / count(DISTINCT order_id))::DOUBLE AS order_value,
    avg((channel <> 'shop')::INTEGER) AS online_share
FROM query_table(lines)
GROUP BY customer_id;

CREATE OR REPLACE TABLE customers AS FROM customers_of('order_lines');

-- How many segments? Take the best silhouette, or the k after which the squared error falls slowly.
CREATE OR REPLACE TABLE choices AS FROM choose_k('customers', max_k := 8, exclude := ['customer_id']);
FROM choices ORDER BY k;
SET VARIABLE k = (SELECT arg_max(k, silhouette) FROM choices);

-- The model keeps the scales and the centres, so a segment's number means the same next month.
CREATE OR REPLACE TABLE segment_model AS
FROM train_clusters('customers', k := getvariable('k'), exclude := ['customer_id']);
CREATE OR REPLACE TABLE segmented AS FROM predict('segment_model', 'customers');

-- Are they real? Each should have a silhouette well above 0 and a conductance near 0.
FROM cluster_quality('segmented', exclude := ['customer_id', 'distance']) ORDER BY cluster;

-- What each is like, in days, orders and money.
CREATE OR REPLACE TABLE profiles AS FROM cluster_profile('segmented', exclude := ['customer_id', 'distance']);
PIVOT profiles ON feature IN ('days_idle', 'orders', 'order_value', 'online_share') USING round(first(value), 2)
GROUP BY cluster ORDER BY cluster;

-- Name each after the feature in which it most exceeds the average customer, or else most falls short.
CREATE OR REPLACE TABLE segments AS
WITH words AS (
    FROM (VALUES
        ('days_idle', 'Lapsed', 'Recent buyers'), ('orders', 'Regulars', 'Occasional buyers'),
        ('order_value', 'Big spenders', 'Small spenders'), ('online_share', 'Online buyers', 'Shop visitors')
    ) t(feature, above, below)
), named AS (
    SELECT cluster, arg_max(if(difference > 0, above, below), (difference > 0, abs(difference / overall))) AS name
    FROM profiles JOIN words USING (feature)
    GROUP BY cluster
)
SELECT cluster, name || if(count(*) OVER (PARTITION BY name) > 1, ' ' || cluster, '') AS segment FROM named;

SELECT segment, count(*) AS customers, round(sum(orders * order_value)) AS revenue
FROM segmented JOIN segments USING (cluster)
GROUP BY segment ORDER BY revenue DESC;

-- New customers. One who is twice as far from the centre as nearly all its members fits no segment well.
CREATE OR REPLACE TABLE new_order_lines AS FROM (VALUES
    (901, 1, DATE '2025-12-20', 'web', 260.00), (901, 2, DATE '2025-10-02', 'web', 231.50),
    (902, 3, DATE '2025-03-01', 'shop', 25.00), (903, 4, DATE '2025-12-30', 'app', 4000.00)
) t(customer_id, order_id, ordered_on, channel, amount);

WITH newcomers AS (FROM customers_of('new_order_lines')),
    usual AS (SELECT cluster, quantile_cont(distance, 0.99) AS reach FROM segmented GROUP BY cluster)
SELECT customer_id, segment, round(distance, 2) AS distance, distance <= 2 * reach AS fits
FROM predict('segment_model', 'newcomers') JOIN segments USING (cluster) JOIN usual USING (cluster)
ORDER BY customer_id;
