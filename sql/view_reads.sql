-- Views through every read function: one row a key, many rows, and no key.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE posts (id int, author int, title text);
INSERT INTO posts VALUES (1, 1, 'b'), (2, 1, 'c'), (3, 1, 'a'), (4, 2, 'd'), (5, NULL, 'e');
CREATE VIEW authors AS SELECT author, count(*) FROM posts GROUP BY author;
CREATE VIEW titles AS SELECT author, title FROM posts ORDER BY title DESC;
CREATE VIEW totals AS SELECT count(*), max(title) FROM posts;
CREATE VIEW latest AS SELECT id FROM posts ORDER BY id DESC LIMIT 3;

-- A view has no primary key to default to.
SELECT state_of($$SELECT cache_create('authors')$$),
	state_of($$SELECT cache_create('authors', key => 'id')$$);
SELECT FROM cache_create('authors', key => 'author');
SELECT FROM cache_create('titles', key => 'author');
SELECT FROM cache_create('totals', key => '');
SELECT FROM cache_create('latest', key => '');

CREATE VIEW reads (what, result) AS VALUES
	('json', cache_get('authors', 1)::text),
	('row', cache_get(NULL::authors, 2)::text),
	('absent', cache_get('authors', 3)::text),
	('json batch', cache_get_many('authors', ARRAY[2, 3, 1, 2])::text),
	('rows', ARRAY(SELECT title FROM cache_rows(NULL::titles, 1))::text),
	('row batch', ARRAY(SELECT title FROM cache_get_many(NULL::titles, ARRAY[2, 3, 1]))::text),
	('keyless json', cache_get('totals')::text),
	('keyless row', cache_get(NULL::totals)::text),
	('keyless rows', ARRAY(SELECT id FROM cache_rows(NULL::latest))::text);
CREATE VIEW counters AS
	SELECT source::text, hits + negative_hits, misses, bypasses, loads FROM cache_stats ORDER BY 1;
TABLE reads;
TABLE counters;
TABLE reads;
TABLE counters;
INSERT INTO posts VALUES (6, 1, 'bb');
TABLE reads;
TABLE counters;

-- A NULL key equals nothing, not even the NULL group.
SELECT cache_get('authors', NULL::int) IS NULL, cache_get_many('authors', ARRAY[NULL, 2]);

-- Several rows are an error where one is expected, on a hit too.
SELECT outcome, row_count FROM cache_explain('titles', 1);
SELECT state_of($$SELECT cache_get('titles', 1)$$),
	state_of($$SELECT cache_get(NULL::titles, 1)$$),
	state_of($$SELECT cache_get_many('titles', ARRAY[1, 2])$$),
	state_of($$SELECT cache_get('latest')$$);
SELECT state_of($$SELECT cache_get('totals', 1)$$), state_of($$SELECT cache_get('authors')$$);

-- All the misses of a batch load in one query, which reads only their rows.
CREATE TABLE orders AS SELECT i % 1000 AS user_id, i AS total FROM generate_series(1, 10000) i;
CREATE TABLE users AS SELECT generate_series(0, 999) AS id;
CREATE INDEX ON orders (user_id);
CREATE INDEX ON users (id);
ANALYZE orders, users;
CREATE VIEW spend AS SELECT id, sum FROM users LEFT JOIN
	(SELECT user_id, sum(total) FROM orders GROUP BY user_id) o ON user_id = id;
SELECT FROM cache_create('spend', key => 'id');
SELECT cache_get('spend', 5);
CREATE VIEW rows_read AS SELECT seq_tup_read + idx_tup_fetch AS count
	FROM pg_stat_xact_user_tables WHERE relid = 'orders'::regclass;
BEGIN;
SELECT count AS before FROM rows_read \gset
SELECT cache_get_many('spend', ARRAY[7, 5, 2000, 6, 7]);
SELECT count - :before FROM rows_read;
COMMIT;
SELECT loads, hits FROM cache_stats WHERE source = 'spend'::regclass;
SELECT count(*), sum(sum) FROM cache_get_many(NULL::spend, ARRAY(SELECT id FROM users));
SELECT loads, hits FROM cache_stats WHERE source = 'spend'::regclass;
SELECT count(*), sum(sum) FROM cache_get_many(NULL::spend, ARRAY(SELECT id FROM users));
SELECT loads, hits FROM cache_stats WHERE source = 'spend'::regclass;

-- cache_verify finds nothing in an exact cache, and loads and counts nothing.
UPDATE orders SET total = 0 WHERE user_id = 5;
SELECT * FROM cache_verify('spend') UNION ALL SELECT * FROM cache_verify('titles')
	UNION ALL SELECT * FROM cache_verify('totals');
SELECT loads, hits FROM cache_stats WHERE source = 'spend'::regclass;

:clean_up;
