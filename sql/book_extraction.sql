-- Grow a table of books from a crawl and five examples.
-- Put your own site and books in their place, then: dbmine run books.duckdb sql/book_extraction.sql

CALL crawl('http://127.0.0.1:8000/');

CREATE OR REPLACE TABLE seeds AS FROM (VALUES
    ('Emma', 'Jane Austen'),
    ('Middlemarch', 'George Eliot'),
    ('Dracula', 'Bram Stoker'),
    ('The Time Machine', 'H. G. Wells'),
    ('Ulysses', 'James Joyce')
) t(title, author);

-- Insert wrong tuples here and run again: they go, with all that was learned from them.
CREATE TABLE IF NOT EXISTS wrong (title VARCHAR, author VARCHAR);

CREATE OR REPLACE TABLE books AS FROM dipre('web.pages', 'seeds', reject := 'wrong');
CREATE OR REPLACE TABLE layouts AS FROM dipre_patterns('web.pages', 'seeds', reject := 'wrong');

-- How many books each round added.
SELECT round, count(*) AS books FROM books GROUP BY round ORDER BY round;

-- The books to check first: those with the least evidence.
FROM books WHERE round > 0 ORDER BY confidence, pages, title LIMIT 20;

-- Seeds that no page has. Check their spelling, or replace them.
SELECT title, author FROM books WHERE round = 0 AND pages = 0;

-- The layouts that were learned.
SELECT round, url_prefix, prefix, middles, suffix, field_order, tuples, confidence FROM layouts WHERE accepted;

-- Why the others were refused.
SELECT reason, count(*) AS patterns FROM layouts WHERE NOT accepted GROUP BY reason ORDER BY patterns DESC;

-- Stored layouts read a later crawl without seeds, and tell which page lists which book.
SELECT url, count(*) AS books FROM apply_patterns('web.pages', 'layouts') GROUP BY url ORDER BY books DESC, url;
