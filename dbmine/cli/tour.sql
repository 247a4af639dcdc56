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
