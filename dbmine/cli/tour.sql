-- Crawl the site into the schema web.
CALL crawl('http://127.0.0.1:8000/');

-- Which pages matter most? A site-wide menu and a spider trap both inflate a score.
SELECT title, round(score, 4) AS score
FROM pagerank('web.graph') JOIN web.pages ON url = node
ORDER BY score DESC, title LIMIT 5;

-- Where does a surfer get stuck?
SELECT title, kind, trap
FROM link_traps('web.graph') JOIN web.pages ON url = node
ORDER BY kind, title;

-- Without the menu: hubs link to good pages, and authorities are linked to by good hubs.
SELECT title, round(hub, 3) AS hub, round(authority, 3) AS authority
FROM hits('web.content_graph') JOIN web.pages ON url = node
ORDER BY authority DESC, title LIMIT 5;

-- Which links are broken?
SELECT holder.title, anchor, page.status
FROM web.links JOIN web.pages page ON page.url = target JOIN web.pages holder ON holder.url = source
WHERE page.status >= 400;

-- Search the pages, with no index to build.
SELECT title, snippet FROM search_pages('buried treasure', top := 3);

-- Which words occur together far more often than chance would have it?
SELECT words, documents, round(interest, 2) AS interest
FROM unusual_word_sets('web.pages', min_docs := 3, max_size := 2, top := 6, max_shared := 0);

-- Name two books, and DIPRE finds the rest, learning a layout from the books that it knows.
CREATE TABLE seeds AS FROM (VALUES ('Emma', 'Jane Austen'), ('Middlemarch', 'George Eliot')) t(title, author);
SELECT round, count(*) AS books, min(title) AS example
FROM dipre('web.pages', 'seeds') GROUP BY round ORDER BY round;

-- These are the layouts.
SELECT round, prefix, middles, suffix FROM dipre_patterns('web.pages', 'seeds') WHERE accepted;

-- Tables need no crawl. What sells together?
CREATE TABLE order_lines AS SELECT order_id, unnest(skus) AS sku FROM (VALUES
    (1, ['pasta', 'pesto', 'wine']), (2, ['pasta', 'pesto']), (3, ['muesli', 'milk']),
    (4, ['pasta', 'pesto', 'milk']), (5, ['muesli', 'milk', 'wine']), (6, ['pasta', 'wine'])) t(order_id, skus);
SELECT antecedent, consequent, count, confidence, lift
FROM association_rules('order_lines', 'order_id', 'sku', min_count := 2, min_confidence := 0.7)
ORDER BY lift DESC, antecedent;

-- Which columns are enough to decide on a loan?
CREATE TABLE loans AS FROM (VALUES
    ('young', 'low', 'rents', 'no'), ('young', 'high', 'owns', 'yes'), ('older', 'low', 'owns', 'no'),
    ('older', 'high', 'rents', 'yes'), ('middle', 'low', 'rents', 'no')) t(age, savings, home, loan);
FROM reducts('loans', 'loan') ORDER BY size;

-- Train a model on half of the customers, and judge it on the others.
CREATE TABLE customers AS SELECT i AS id, i * 7 % 72 AS months, i * 13 % 9 AS complaints,
    months + hash(i) % 23 < 8 * complaints AS churned FROM range(1000) r(i);
CREATE TABLE churn_model AS FROM train('(FROM customers WHERE id < 500)', 'churned', exclude := ['id']);
SELECT metric, round(value, 3) AS value FROM evaluate('churn_model', '(FROM customers WHERE id >= 500)')
WHERE metric IN ('accuracy', 'auc');
