-- An alarm log: which alarms come together, which follow which, and what warns of an outage.
-- Run it with: dbmine run network.duckdb sql/alarm_log.sql
-- To use your own data, replace the first table.

-- A made-up month at two sites: noise, and 600 incidents. At the coast, a failed fan ends in a shutdown.
CREATE OR REPLACE TABLE alarms AS
WITH incidents AS (
    SELECT range AS incident, ['coast', 'hills'][range % 2 + 1] AS site, hash('start' || range) % 2592000 AS start
    FROM range(600)
), stages(site, alarm, delay, spread, percent) AS (VALUES
    ('coast', 'fan failure', 0, 1, 100), ('coast', 'overheating', 20, 40, 95),
    ('coast', 'bit errors', 20, 40, 90), ('coast', 'shutdown', 70, 30, 85),
    ('hills', 'power dip', 0, 1, 100), ('hills', 'link down', 5, 10, 90), ('hills', 'link up', 30, 60, 90)
), raised AS (
    SELECT site, alarm, start + delay + hash(incident || alarm) % spread AS second
    FROM incidents JOIN stages USING (site)
    WHERE hash(alarm || incident) % 100 < percent
    UNION ALL
    SELECT
        ['coast', 'hills'][range % 2 + 1],
        ['door open', 'login', 'bit errors', 'link up', 'clock drift'][range % 5 + 1],
        hash('noise' || range) % 2592000
    FROM range(4000)
)
SELECT site, TIMESTAMP '2025-03-01' + to_seconds(second::BIGINT) AS raised_at, alarm FROM raised;

-- Alarms that share five minutes, in any order.
FROM frequent_episodes(
    'alarms', INTERVAL 5 MINUTE, 'raised_at', 'alarm', kind := 'parallel', min_frequency := 0.015, group_by := ['site']
) WHERE len(steps[1]) > 2 ORDER BY site, windows DESC;

-- The order in which they come. Overheating and bit errors form one step, because either may be first.
FROM frequent_episodes(
    'alarms', INTERVAL 5 MINUTE, 'raised_at', 'alarm', kind := 'composite', min_frequency := 0.015, group_by := ['site']
) WHERE len(steps) > 2 ORDER BY site, len(flatten(steps)) DESC, windows DESC;

-- Early warnings: rules whose episode ends in a shutdown that the antecedent does not yet hold.
SELECT antecedent, episode, confidence
FROM episode_rules('(FROM alarms WHERE site = ''coast'')', INTERVAL 5 MINUTE, 'raised_at', 'alarm')
WHERE episode[-1] = ['shutdown'] AND antecedent = episode[:-2]
ORDER BY confidence DESC;

-- One suspected chain, counted at each site.
FROM episode_frequency(
    'alarms', INTERVAL 5 MINUTE, '(fan failure, {overheating, bit errors}, shutdown)', 'raised_at', 'alarm',
    group_by := ['site']
) ORDER BY site;
