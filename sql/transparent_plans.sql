-- What a transparent cache leaves alone, and how its plans look.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql

CREATE FUNCTION plan(statement text, options text DEFAULT '') RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
	line text;
BEGIN
	FOR line IN EXECUTE format('EXPLAIN (COSTS OFF, BUFFERS OFF, SUMMARY OFF %s) %s', options, statement)
	LOOP
		RETURN NEXT regexp_replace(line, ' \(actual .*', '');
	END LOOP;
END
$$;
CREATE FUNCTION one() RETURNS int VOLATILE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
CREATE FUNCTION folded() RETURNS int IMMUTABLE LANGUAGE plpgsql AS
	$$BEGIN RAISE NOTICE 'the view is being planned'; RETURN 1; END$$;

SELECT plan('SELECT total FROM spend WHERE user_id = 1');
SELECT plan('SELECT total FROM spend WHERE user_id = 1', ', ANALYZE');
SELECT plan('SELECT total FROM spend WHERE user_id IN (1, 2, 3) AND orders > 1', ', ANALYZE');
SELECT plan('SELECT total FROM spend s WHERE user_id IN (1, 2, 3) AND orders > 1', ', VERBOSE');
SELECT plan('SELECT total FROM spend WHERE user_id = 1 LIMIT 0', ', ANALYZE');
BEGIN;
UPDATE orders SET total = total WHERE id = 1;
SELECT plan('SELECT total FROM spend WHERE user_id = 1', ', ANALYZE');
ROLLBACK;
SET cachethru.enabled = off;
SELECT same('SELECT total FROM spend WHERE user_id = 1');
RESET cachethru.enabled;
SELECT same('SELECT total FROM spend WHERE user_id = 1');

-- A hit does not plan the view.
CREATE VIEW noisy AS SELECT id, folded() FROM users;
SET client_min_messages = warning;
SELECT cache_create('noisy', key => 'id', trust_immutable => true, transparent => true);
SELECT * FROM noisy WHERE id = 1;
RESET client_min_messages;
SELECT * FROM run('SELECT * FROM noisy WHERE id = 1');
SELECT * FROM noisy WHERE id < 2;

-- Only the first of these is for the cache.
CREATE VIEW outer_view AS SELECT name FROM users WHERE id = 1;
CREATE VIEW sorted AS SELECT id FROM users ORDER BY name DESC;
CALL make_transparent('sorted', 'id');
SELECT statement, same(statement) FROM unnest(ARRAY[
	'SELECT name FROM users WHERE id = 1',
	'SELECT name FROM users WHERE id = 1 FOR UPDATE',
	'SELECT * FROM (SELECT name FROM users WHERE id = 1) u FOR KEY SHARE',
	'SELECT name FROM users, orders o WHERE users.id = 1 AND o.id = 1 FOR SHARE OF o',
	'SELECT ctid, name FROM users WHERE id = 1',
	'SELECT name FROM users WHERE id = 1 AND xmin IS NOT NULL',
	'SELECT (SELECT u.tableoid::regclass) FROM users u WHERE id = 1',
	'SELECT name FROM ONLY users WHERE id = 1',
	'SELECT name FROM users TABLESAMPLE BERNOULLI (0) WHERE id = 1',
	'TABLE outer_view',
	'SELECT array_agg(id) FROM sorted WHERE id IN (1, 2)',
	'SELECT name FROM users WHERE id = 1 OR active',
	'SELECT name FROM users WHERE id <> 1',
	'SELECT name FROM users WHERE id NOT IN (1, 2)',
	'SELECT name FROM users WHERE id = ALL (ARRAY[1, 2])',
	'SELECT name FROM users WHERE id = one()',
	'SELECT name FROM users WHERE id = (SELECT 1)',
	'SELECT name FROM users JOIN orders ON users.id = user_id',
	'SELECT (SELECT name FROM users WHERE id = user_id) FROM orders',
	'SELECT name, total FROM users u LEFT JOIN orders ON u.id = 1 AND total = 5',
	'SELECT name, total FROM users u FULL JOIN orders o ON u.id = 1 AND u.id = o.id',
	'UPDATE users SET active = true WHERE id = 1 RETURNING name',
	'UPDATE orders o SET total = 10 FROM users u WHERE u.id = 1 AND o.id = 1 RETURNING name',
	'DELETE FROM users WHERE id = 9 RETURNING name',
	'INSERT INTO users SELECT * FROM users WHERE id = 1 ON CONFLICT DO NOTHING RETURNING name',
	'WITH d AS (DELETE FROM orders WHERE false) SELECT name FROM users WHERE id = 1'
]) statement;

BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT same('SELECT name FROM users WHERE id = 1');
COMMIT;

SELECT same('SELECT name FROM users WHERE id = 2');
BEGIN;
DECLARE portal CURSOR FOR SELECT name FROM users WHERE id = 2;
SELECT * FROM run('FETCH portal');
UPDATE users SET name = 'Bea' WHERE CURRENT OF portal;
COMMIT;
SELECT same('SELECT name FROM users WHERE id = 2');

-- A scrolling cursor, of either kind.
BEGIN;
DECLARE portal SCROLL CURSOR FOR SELECT name FROM users WHERE id IN (1, 2) ORDER BY id;
FETCH LAST FROM portal;
FETCH PRIOR FROM portal;
COMMIT;
CREATE FUNCTION backwards(OUT found_name text) LANGUAGE plpgsql AS $$
DECLARE
	portal CURSOR FOR SELECT name FROM users WHERE id = 1;
BEGIN
	OPEN portal;
	MOVE FORWARD ALL FROM portal;
	FETCH PRIOR FROM portal INTO found_name;
	CLOSE portal;
END
$$;
SELECT same('SELECT backwards()');

-- Commands that hold a query, and a rule's query.
CREATE TABLE copied AS SELECT name FROM users WHERE id = 2;
CREATE RULE instead AS ON INSERT TO copied DO INSTEAD SELECT new.name, u.name FROM users u WHERE id = 2;
INSERT INTO copied VALUES ('new');
TABLE copied;
COPY (SELECT total FROM spend WHERE user_id = 1) TO STDOUT;
SELECT format, count(*) > 0 FROM unnest('{text, json, xml, yaml}'::text[]) format,
	plan('SELECT (SELECT count(*) FROM users u WHERE id IN (1, 2) AND u IS NOT NULL)',
		', ANALYZE, VERBOSE, FORMAT ' || format) line
WHERE line ~ 'Bypasses' GROUP BY 1 ORDER BY 1;

-- A TTL cache serves old rows, but not to what stores its result.
SELECT cache_create('spend', key => 'user_id', consistency => 'ttl', ttl => '1h', transparent => true);
CREATE FUNCTION spent() RETURNS bigint STABLE LANGUAGE plpgsql AS
	'BEGIN RETURN (SELECT total FROM test.spend WHERE user_id = 1); END';
CREATE VIEW layered AS SELECT spent();
SELECT cache_create('layered', key => '', consistency => 'ttl', ttl => '1h', vary_by => '');
CREATE MATERIALIZED VIEW stored AS SELECT spent(), total FROM spend WHERE user_id = 1;
SELECT spent();
DELETE FROM orders WHERE id = 1;
SELECT * FROM run('SELECT spent()');
SELECT cache_get('layered');
REFRESH MATERIALIZED VIEW stored;
TABLE stored;

\i :top/test/lib/regress_end.sql
