-- Audit a site: its important pages, broken links, dead ends and traps.
-- Put your own site in place of the URL, then: dbmine run site.duckdb sql/site_audit.sql

CALL crawl('http://127.0.0.1:8000/');

-- Without the menus, which link to the same pages everywhere and so hide what the content points to.
CREATE OR REPLACE TEMP TABLE importance AS
SELECT node AS url, score FROM pagerank('web.content_graph', nodes := '(SELECT target AS node FROM web.graph)');

-- The most important pages.
SELECT title, round(score, 4) AS score, depth, url
FROM importance JOIN web.pages USING (url)
ORDER BY importance.score DESC, url LIMIT 20;

-- Broken links, first those on the most important pages.
SELECT link.target, page.status, page.error, count(DISTINCT link.source) AS linking_pages,
    arg_max(link.source, coalesce(score, 0)) AS mend_first
FROM web.links link
JOIN web.pages page ON page.url = link.target
LEFT JOIN importance ON importance.url = link.source
WHERE page.status >= 400 OR (page.status IS NULL AND page.error NOT LIKE '%robots.txt%')
GROUP BY ALL ORDER BY sum(score) DESC, link.target;

CREATE OR REPLACE TEMP TABLE stuck AS
SELECT node AS url, kind, trap FROM link_traps('web.graph');

-- Dead ends: pages that link to no other page of the crawl.
SELECT title, round(score, 4) AS score, url
FROM stuck JOIN web.pages USING (url) LEFT JOIN importance USING (url)
WHERE kind = 'dead end' ORDER BY importance.score DESC, url;

-- Spider traps: groups of pages that link only to each other, and the share of all importance that they soak up.
SELECT trap, count(*) AS pages, round(sum(score), 4) AS score, min(url, 3) AS examples
FROM stuck LEFT JOIN importance USING (url)
WHERE kind = 'spider trap' GROUP BY trap ORDER BY trap;
