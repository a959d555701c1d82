-- Privileges, row security and security barriers hold for transparent reads.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql

CREATE ROLE regress_reader;
CREATE ROLE regress_group;
CREATE FUNCTION leak(text) RETURNS boolean COST 0.001 LANGUAGE plpgsql AS
	$$BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END$$;
CREATE FUNCTION shout(text) RETURNS text IMMUTABLE RETURN upper($1);
CREATE VIEW barrier WITH (security_barrier) AS SELECT id, shout(name) FROM users WHERE active;
CREATE VIEW invoker WITH (security_invoker) AS SELECT id, name FROM users;
CALL make_transparent('barrier', 'id');
CALL make_transparent('invoker', 'id');
GRANT SELECT ON barrier, invoker TO regress_reader;

-- Asks as the reader, through a kept plan, for what the superuser has stored.
CREATE FUNCTION as_reader(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	name text := 'q' || md5(query);
	result text;
BEGIN
	IF name NOT IN (SELECT p.name FROM pg_prepared_statements p) THEN
		EXECUTE format('PREPARE %s AS %s', name, query);
	END IF;
	PERFORM run(query);
	SET LOCAL ROLE regress_reader;
	result := CASE WHEN error_of('EXECUTE ' || name) = 'no error' THEN same('EXECUTE ' || name, query)
		ELSE left(error_of('EXECUTE ' || name), 5) || ', unprepared ' || left(error_of(query), 5) END;
	RESET ROLE;
	RETURN result;
END
$$;
CREATE TABLE queries AS SELECT unnest(ARRAY[
	'SELECT total FROM spend WHERE user_id = 1',
	'SELECT orders FROM spend WHERE user_id = 1',
	'SELECT name FROM users WHERE id IN (1, 2)',
	'SELECT u FROM users u WHERE id = 2',
	'SELECT name FROM invoker WHERE id IN (1, 2)',
	'SELECT shout FROM barrier WHERE id IN (1, 2)']) AS query;
\set read 'SELECT query, as_reader(query) FROM queries'
:read;

-- With only some columns, the cache stays out.
GRANT SELECT (user_id, total) ON spend TO regress_reader;
GRANT SELECT (id, name) ON users TO regress_reader;
:read;

-- The rest, through a group, which the reader then leaves.
GRANT SELECT (orders) ON spend TO regress_group;
GRANT SELECT ON users TO regress_group;
GRANT regress_group TO regress_reader;
:read;
REVOKE regress_group FROM regress_reader;
:read;

-- Row security applies to the reader, and not to a view's owner.
GRANT SELECT ON users TO regress_reader;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY inactive ON users USING (NOT active);
:read;
ALTER ROLE regress_reader BYPASSRLS;
:read;
ALTER ROLE regress_reader NOBYPASSRLS;
:read;

-- What a view needs of its owner and of its caller.
ALTER VIEW spend OWNER TO regress_group;
REVOKE EXECUTE ON FUNCTION shout FROM PUBLIC;
SET ROLE regress_reader;
SELECT error_of('SELECT total FROM spend WHERE user_id = 1');
SELECT error_of('SELECT shout FROM barrier WHERE id = 1');
RESET ROLE;
GRANT EXECUTE ON FUNCTION shout TO PUBLIC;

-- A condition sees no row that a barrier hides, even in a hit.
SELECT count(shout) FROM barrier WHERE id IN (1, 2);
SET ROLE regress_reader;
SELECT same('SELECT id FROM barrier WHERE leak(shout) AND id IN (1, 2)');
RESET ROLE;
UPDATE users SET active = NOT active;
SELECT count(shout) FROM barrier WHERE id IN (1, 2);
SET ROLE regress_reader;
SELECT same('SELECT id FROM barrier WHERE leak(shout) AND id IN (1, 2)');
RESET ROLE;

-- A function that the caller could not even parse is no obstacle to a
-- statement that never calls it.
CREATE SCHEMA hidden CREATE TABLE secrets (id int);
CREATE FUNCTION secrets() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM hidden.secrets';
CREATE VIEW partly AS SELECT id, secrets() FROM orders;
GRANT SELECT ON partly TO regress_reader;
CALL make_transparent('partly', 'id');
SELECT same('SELECT * FROM partly WHERE id = 1');
SELECT as_reader('SELECT id FROM partly');
SELECT as_reader('SELECT id FROM partly WHERE id = 1');
SELECT as_reader('SELECT * FROM partly WHERE id = 1');
DROP TABLE hidden.secrets;
DROP SCHEMA hidden;

-- SQL cannot pass off its own call as the planner's.  Some versions refuse this
-- statement, and none may fail inside.
SELECT error_of('EXPLAIN (GENERIC_PLAN) SELECT * FROM cachethru.marker(NULL::users, $1, 1)') !~ '^XX';

\i :top/test/lib/regress_end.sql
DROP ROLE regress_reader, regress_group;
