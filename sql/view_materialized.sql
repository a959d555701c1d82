-- Materialized views, as sources and beneath views.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE users (id int PRIMARY KEY, name text);
CREATE TABLE orders (user_id int, total int);
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bob'), (3, 'Cy');
INSERT INTO orders VALUES (1, 5), (2, 7);

-- What a materialized view was computed from does not matter.
CREATE MATERIALIZED VIEW spend AS
	SELECT user_id, sum(total) FROM orders WHERE now() IS NOT NULL GROUP BY 1;
CREATE UNIQUE INDEX ON spend (user_id);
CREATE VIEW report AS SELECT id, name, sum FROM users LEFT JOIN spend ON user_id = id;
SELECT FROM cache_create('spend', key => 'user_id', bloom => false);
SELECT FROM cache_create('report', key => 'id');
SELECT scopes('spend'), scopes('report');
TABLE triggers;
CREATE VIEW both_outcomes AS SELECT outcomes('spend') a, outcomes('report') b;
TABLE both_outcomes;

INSERT INTO orders VALUES (1, 10), (3, 1);
UPDATE users SET name = 'Bo' WHERE id = 2;
TABLE both_outcomes;
REFRESH MATERIALIZED VIEW spend;
TABLE both_outcomes;
TABLE both_outcomes;

DELETE FROM orders WHERE user_id = 2;
REFRESH MATERIALIZED VIEW CONCURRENTLY spend;
TABLE both_outcomes;

-- A transaction reads its own refresh, and stores none of it.
BEGIN;
DELETE FROM orders;
REFRESH MATERIALIZED VIEW CONCURRENTLY spend;
TABLE both_outcomes;
ROLLBACK;
TABLE both_outcomes;

REFRESH MATERIALIZED VIEW spend WITH NO DATA;
SELECT state_of($$SELECT cache_get('spend', 1)$$), state_of($$SELECT cache_get('report', 1)$$);
REFRESH MATERIALIZED VIEW spend;
TABLE both_outcomes;
TABLE both_outcomes;

:clean_up;
