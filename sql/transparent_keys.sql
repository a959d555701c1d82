-- Transparent reads of each kind of key and source.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql

-- A repeated key gives its rows once, and NULL gives none.
SELECT same('SELECT name FROM users WHERE id IN (2, 1, 2, NULL, 9, 1)');
SELECT same($$SELECT name FROM users WHERE id = ANY ('{{1, 2}, {2, 3}}'::int2[])$$);
SELECT same($$SELECT name FROM users WHERE id = ANY ('{}')$$);
SELECT same('SELECT name FROM users WHERE id = ANY (NULL)');
SELECT same('SELECT name FROM users WHERE id = NULL');
SELECT same('SELECT count(*) FROM users WHERE id = ANY (array_fill(1, ARRAY[5000]))');
INSERT INTO users VALUES (9, 'Ida');
DELETE FROM users WHERE id = 2;
SELECT same('SELECT name FROM users WHERE id IN (2, 1, 2, NULL, 9, 1)');

-- Further conditions on the key still apply.
SELECT same('SELECT name FROM users WHERE id IN (1, 3) AND id IN (3, 9)');
SELECT same('SELECT name FROM users WHERE id IN (1, 3) AND id = 9');
SELECT same('SELECT name FROM users WHERE id = 4 - 1 AND id <> 1');

-- Keys that are equal and not identical.  Rows keep their own spelling.
CREATE TABLE odd (n numeric, f float8, i interval, c char(3), v varchar(2), s int2);
INSERT INTO odd VALUES (1.0, 0, '1 day', 'a', 'ab', 1), (1.000, '-0', '24 hours', 'a ', 'a', 2);
SET IntervalStyle = postgres;
CALL make_transparent('odd', 'n');
SELECT same('SELECT n FROM odd WHERE n IN (1, 1.00, 1.5)');
CALL make_transparent('odd', 'f');
SELECT same($$SELECT f FROM odd WHERE f IN ('-0', '0', 'NaN', 'NaN')$$);
CALL make_transparent('odd', 'i');
SELECT same($$SELECT i FROM odd WHERE i IN ('1440 minutes', '1 day')$$);
CALL make_transparent('odd', 'c');
SELECT same($$SELECT s FROM odd WHERE c IN ('a', 'a     ')$$);

-- A value is never cut or rounded to fit the key.
CALL make_transparent('odd', 'v');
SELECT same($$SELECT v FROM odd WHERE v IN ('abc', 'a')$$);
CALL make_transparent('odd', 's');
SELECT same('SELECT s FROM odd WHERE s IN (65537, 2)');
SELECT same('SELECT s FROM odd WHERE s = 1.5');

-- Composite keys: every column is bound, and at most one to a list.
CALL make_transparent('orders', 'user_id, total');
SELECT same('SELECT id FROM orders WHERE total = 5 AND user_id = 1');
SELECT same('SELECT id FROM orders WHERE (user_id, total) = (1, 5)');
SELECT same('SELECT id FROM orders WHERE user_id = 1 AND total IN (5, 10, 5, 20)');
UPDATE orders SET user_id = 1 WHERE id = 3;
SELECT same('SELECT id FROM orders WHERE user_id IN (1, 2, 1) AND total = 20');
SELECT same('SELECT id FROM orders WHERE user_id IN (1, 2) AND total IN (5, 20)');
SELECT same('SELECT id FROM orders WHERE user_id = 1');

-- A keyless cache needs no condition.
CREATE VIEW totals AS SELECT count(*), sum(total) FROM orders;
CALL make_transparent('totals', '');
SELECT same('TABLE totals');
DELETE FROM orders WHERE id = 3;
SELECT same('SELECT count FROM totals WHERE sum > 0 LIMIT 1');

-- A key's rows come in the view's order.
CREATE VIEW latest AS SELECT user_id, id FROM orders ORDER BY id DESC;
CALL make_transparent('latest', 'user_id');
SELECT same('SELECT id FROM latest WHERE user_id = 1 -- in its own ORDER BY');
SELECT same('SELECT id FROM latest WHERE user_id IN (1, 2) ORDER BY id');

-- Partitions, whose columns may be in another order.
CREATE TABLE events (id int, what text) PARTITION BY LIST (id);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_2 (what text, id int);
ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES IN (2);
INSERT INTO events VALUES (1, 'one'), (2, 'two');
CALL make_transparent('events', 'id');
SELECT same('SELECT e, what FROM events e WHERE id IN (1, 2)');
UPDATE events_2 SET what = 'TWO';
SELECT same('SELECT e, what FROM events e WHERE id IN (1, 2)');
ALTER TABLE events DETACH PARTITION events_2;
SELECT same('SELECT e, what FROM events e WHERE id IN (1, 2)');

CREATE MATERIALIZED VIEW frozen AS TABLE spend;
CALL make_transparent('frozen', 'user_id');
SELECT same('SELECT * FROM frozen WHERE user_id = 1');
UPDATE orders SET total = total + 100;
REFRESH MATERIALIZED VIEW frozen;
SELECT same('SELECT * FROM frozen WHERE user_id = 1');
REFRESH MATERIALIZED VIEW frozen WITH NO DATA;
SELECT left(error_of('SELECT * FROM frozen WHERE user_id = 1'), 5);

-- Dropped columns, defaults that old rows lack, large values and whole rows.
CREATE TABLE worn (gone int, id int, lost text, body text);
INSERT INTO worn SELECT 0, 1, 'x', string_agg(md5(i::text), '') FROM generate_series(1, 400) i;
ALTER TABLE worn DROP gone, DROP lost, ADD added int DEFAULT 7;
CALL make_transparent('worn', 'id');
SELECT right(same('SELECT body, id, md5(body), added, md5(w::text), pg_typeof(w) FROM worn w WHERE id = 1'), 80);
SELECT hits, misses FROM cache_stats WHERE source = 'worn'::regclass;
UPDATE worn SET body = 'short';
SELECT same('SELECT *, w, (w).added, to_json(w), w IS NULL FROM worn w WHERE id = 1');
SELECT same('SELECT b, w, to_json(w) FROM worn w(a, b) WHERE a = 1');
SELECT same('SELECT s, to_json(s) FROM spend s WHERE user_id = 1');

\i :top/test/lib/regress_end.sql
