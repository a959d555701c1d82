-- A statement goes through a transparent cache only if that cannot be much slower.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql
SET client_min_messages = warning;

CREATE TABLE events (k int, n int, body text);
INSERT INTO events SELECT i % 500, i, repeat('x', 200) FROM generate_series(1, 5000) i;
CREATE INDEX ON events (k, n);
ANALYZE events;
CREATE FUNCTION slow(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';

-- What a statement's lookups come to in two runs, in an empty cache.
CREATE FUNCTION cold(statement text) RETURNS text LANGUAGE sql AS
	$$SELECT split_part(same(statement), ':', 1)$$;
CREATE PROCEDURE define(name text, query text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE VIEW %I AS %s', name, query);
	PERFORM cache_create(name, key => 'k', trust_immutable => true, transparent => true);
END
$$;

-- LIMIT needs a key that has at most one row.  The first group has one.
CREATE TABLE shapes (name text, query text);
INSERT INTO shapes VALUES
	('by_index', 'SELECT id AS k, name FROM users'),
	('by_group', 'SELECT k, sum(n) FROM events GROUP BY k'),
	('by_expression', 'SELECT n % 7 AS k, count(*) FROM events GROUP BY 1'),
	('by_distinct', 'SELECT DISTINCT ON (k) k, n FROM events ORDER BY k, n'),
	('by_join', 'SELECT o.id AS k, name FROM orders o LEFT JOIN users u ON u.id = o.user_id'),
	('by_view', 'SELECT id AS k, total FROM users JOIN spend ON user_id = id'),
	('by_dependency', 'SELECT u.id AS k, name, count(*) FROM users u JOIN orders ON user_id = u.id GROUP BY 1, 2'),
	('by_lateral', 'SELECT id AS k, n FROM users, LATERAL (SELECT n FROM events WHERE k = id ORDER BY n LIMIT 1) e'),
	('by_cte', 'WITH s AS (TABLE spend) SELECT id AS k, total FROM users JOIN s ON user_id = id'),
	('many_rows', 'SELECT k, n FROM events'),
	('many_groups', 'SELECT k, count(*) FROM events GROUP BY k, n % 2'),
	('many_sets', 'SELECT k, count(*) FROM events GROUP BY GROUPING SETS (k, (k, n))'),
	('many_joined', 'SELECT u.id AS k, total FROM users u JOIN orders ON user_id = u.id'),
	('many_kept', 'SELECT u.id AS k, total FROM users u RIGHT JOIN orders o ON o.user_id = u.id'),
	('many_calls', 'SELECT id AS k, generate_series(1, 2) FROM users'),
	('many_arms', 'SELECT id AS k FROM users UNION ALL SELECT id FROM users');
DO $$
DECLARE
	shape shapes;
BEGIN
	FOR shape IN TABLE shapes LOOP
		CALL define(shape.name, shape.query);
	END LOOP;
END
$$;
SELECT name, cold(format('SELECT * FROM %I WHERE k = 1 LIMIT 21', name)) FROM shapes;

-- With many rows, the statement must take them all, and most of each.
CALL make_transparent('events', 'k');
SELECT statement, cold(statement) FROM unnest(ARRAY[
	'SELECT * FROM events WHERE k = 1',
	'SELECT n, body FROM events WHERE k IN (2, 3)',
	'SELECT * FROM events WHERE k = 4 ORDER BY body, n',
	'SELECT n FROM events WHERE k = 5',
	'SELECT * FROM events WHERE k = 5 AND n = 5',
	'SELECT * FROM events WHERE k = 5 ORDER BY n LIMIT 1',
	'SELECT count(*) FROM events WHERE k = 5',
	'SELECT max(n) FROM events WHERE k = 5',
	'SELECT EXISTS (SELECT * FROM events WHERE k = 5)']) statement;
CREATE FUNCTION first_into(OUT r events) LANGUAGE plpgsql AS
	'BEGIN SELECT * INTO r FROM events WHERE k = 6; END';
CREATE FUNCTION first_in_sql() RETURNS events LANGUAGE sql AS 'SELECT * FROM events WHERE k = 6';
SELECT cold('SELECT (first_into()).k, (first_in_sql()).k');

-- A list of keys may be cut short only if it is short itself.
SELECT string_agg(i::text, ', ') AS long FROM generate_series(10, 40) i \gset
SELECT replace(statement, :'long', '...'), cold(statement) FROM unnest(ARRAY[
	'SELECT * FROM users WHERE id IN (1, 2) ORDER BY id LIMIT 1',
	format('SELECT * FROM users WHERE id IN (%s) LIMIT 1', :'long'),
	format('SELECT * FROM users WHERE id IN (%s) AND active', :'long'),
	format('SELECT min(id) FROM users WHERE id IN (%s)', :'long'),
	format('SELECT count(*) FROM users WHERE id IN (%s) LIMIT 31', :'long'),
	'SELECT * FROM by_group WHERE k IN (2, 3) LIMIT 21',
	'SELECT * FROM by_group WHERE k IN (4, 5) ORDER BY k LIMIT 1',
	'SELECT * FROM by_expression WHERE k IN (2, 3)']) statement;

-- Each key's load would compute the whole of this view.
CALL define('ranked', 'SELECT id AS k, rank() OVER (ORDER BY name) FROM users');
SELECT cold('SELECT * FROM ranked WHERE k IN (1, 2)'), cold('SELECT * FROM ranked WHERE k = 1');

-- A read that would skip some work loads nothing, but takes a hit if there is one.
CALL define('called', 'SELECT id AS k, name, slow(id) FROM users');
CALL define('counted', 'SELECT id AS k, name, (SELECT sum(n) FROM events WHERE k = id) FROM users');
CALL define('failing', 'SELECT id AS k, name, 1 / (id - 1) AS ratio FROM users');
CALL define('folded', 'SELECT id AS k, name, 1 / 0 AS never FROM users');
CREATE TABLE reads AS SELECT unnest(ARRAY[
	'SELECT name FROM called WHERE k = 2',
	'SELECT count(*) FROM (SELECT * FROM called WHERE k = 2) c',
	'SELECT CASE WHEN name = '''' THEN slow END FROM called WHERE k = 2',
	'SELECT * FROM called WHERE k = 2 AND name = ''Ada''',
	'SELECT name FROM counted WHERE k = 2',
	'SELECT k FROM by_join WHERE k = 2',
	'SELECT name FROM failing WHERE k = 1',
	'SELECT name FROM folded WHERE k = 1']) AS statement;
SELECT statement, same(statement) FROM reads;
SELECT cold('SELECT slow FROM called WHERE k = 2'), cold('SELECT sum FROM counted WHERE k = 2'),
	cold('SELECT name FROM by_join WHERE k = 2');
SELECT statement, same(statement) FROM reads;

-- The ordinary plan of such a read is kept too, and follows DDL.
PREPARE name (int) AS SELECT name FROM called WHERE k = $1;
SELECT k, same(format('EXECUTE name(%s)', k), format('SELECT name FROM called WHERE k = %s', k))
FROM generate_series(1, 3) k;
CREATE OR REPLACE VIEW called AS SELECT id AS k, 'x'::varchar(20) AS name, slow(id) FROM users;
EXECUTE name(1);

-- An index may answer a read alone.
UPDATE pg_class SET relallvisible = relpages WHERE oid = 'events'::regclass;
CALL define('longest', 'SELECT k, count(*), max(body) FROM events GROUP BY k');
SELECT same('SELECT count FROM longest WHERE k = 1');
SELECT cold('SELECT max FROM longest WHERE k = 1');
SELECT same('SELECT count FROM longest WHERE k = 1');

-- A kept plan gives up the cache at the first TOASTed value that it leaves out.
CREATE TABLE pages (id int PRIMARY KEY, title varchar(20), body text);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages VALUES (1, 'short', '');
CALL make_transparent('pages', 'id');
PREPARE title (int) AS SELECT title FROM pages WHERE id = $1;
SELECT same('EXECUTE title(1)', 'SELECT title FROM pages WHERE id = 1');
INSERT INTO pages VALUES (2, 'long', repeat('x', 100000));
SELECT same('EXECUTE title(2)', 'SELECT title FROM pages WHERE id = 2');
SELECT cold('SELECT octet_length(body) FROM pages WHERE id = 1'), cold('SELECT body FROM pages WHERE id = 1');
SELECT cold('SELECT * FROM pages WHERE id IN (1, 2) LIMIT 1'), cold('SELECT * FROM pages WHERE id = 2 AND title = ''''');

-- A key that is too large to store changes nothing for the others.
CALL define('glued', 'SELECT k, string_agg(repeat(body, CASE k WHEN 0 THEN 1000 ELSE 1 END), '''') FROM events GROUP BY k');
SELECT cold('SELECT * FROM glued WHERE k = 0');
SELECT cold('SELECT * FROM glued WHERE k = 1');

-- One with many rows is then left to the ordinary plan for a while.
CALL define('bulky', 'SELECT k, repeat(body, CASE k WHEN 0 THEN 1000 ELSE 1 END) FROM events');
SELECT cold('SELECT * FROM bulky WHERE k = 0');
SELECT cold('SELECT * FROM bulky WHERE k = 1');
DELETE FROM events WHERE k = 0 AND n > 500;
SELECT outcomes, count(*) FROM generate_series(1, 40) i,
	run('SELECT * FROM bulky WHERE k = 0 -- ' || i) GROUP BY 1 ORDER BY 1;

-- Each partition is locked with the statement, so there must not be too many.
CREATE TABLE parts (k int PRIMARY KEY) PARTITION BY LIST (k);
DO $$
BEGIN
	FOR k IN 1..32 LOOP
		EXECUTE format('CREATE TABLE part_%s PARTITION OF parts FOR VALUES IN (%s)', k, k);
	END LOOP;
END
$$;
CALL make_transparent('parts', 'k');
SELECT cold('SELECT * FROM parts WHERE k = 1');
CREATE TABLE part_33 PARTITION OF parts DEFAULT;
SELECT cold('SELECT * FROM parts WHERE k = 1');

-- A source that is unsafe for parallel mode, beside a query that could use it.
CREATE FUNCTION or_zero(text) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
	'BEGIN RETURN $1::int; EXCEPTION WHEN OTHERS THEN RETURN 0; END';
CALL define('unsafe', 'SELECT id AS k, or_zero(name) AS n FROM users');
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT * FROM (SELECT count(*) FROM events) a, (SELECT sum(n) FROM unsafe WHERE k = 1) b;
SELECT (SELECT count(*) FROM events), (SELECT n FROM unsafe WHERE k = 2);
SELECT same('SELECT n FROM unsafe WHERE k = 3');

\i :top/test/lib/regress_end.sql
