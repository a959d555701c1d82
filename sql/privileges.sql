-- Privileges and row security hold on every call, also when the entry is there.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

\set VERBOSITY sqlstate
CREATE ROLE regress_owner;
CREATE ROLE regress_reader;
CREATE ROLE regress_other;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
SET ROLE regress_owner;
CREATE TABLE users (id int PRIMARY KEY, name text, secret text);
INSERT INTO users VALUES (1, 'Ada', 'a'), (2, 'Bea', 'b');
SELECT cache_create('users', bloom => false);
GRANT SELECT ON users TO regress_reader;
RESET ROLE;

-- Fills the cache as the superuser, then tries each form as the role, on a row,
-- a negative entry and a NULL key.  Shows the distinct results.
CREATE FUNCTION read_as(role text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	PERFORM cache_get(NULL::users, 1), cache_get('users', 1), cache_get('users', 9);
	ASSERT look('users', '1') LIKE 'hit, hit:%';
	PERFORM set_config('role', role, true);
	SELECT string_agg(DISTINCT split_part(error_of(format(call, key)), ':', 1), ', ')
	INTO result
	FROM unnest(ARRAY['1', '9', 'NULL::int']) key, unnest(ARRAY[
		$q$SELECT cache_get('users', %s)$q$,
		$q$SELECT cache_get(NULL::users, %s)$q$,
		$q$SELECT cache_rows(NULL::users, %s)$q$,
		$q$SELECT cache_get_many('users', ARRAY[%s])$q$,
		$q$SELECT cache_get_many(NULL::users, ARRAY[%s])$q$,
		$q$SELECT cache_explain('users', %s)$q$]) call;
	IF result = 'no error' THEN
		result := look('users', '1');
	END IF;
	RESET ROLE;
	RETURN result;
END
$$;
SELECT read_as('regress_reader'), read_as('regress_other');

-- Membership
GRANT regress_reader TO regress_other;
SELECT read_as('regress_other');
REVOKE regress_reader FROM regress_other;
SELECT read_as('regress_other');

-- Columns: a lookup reads them all.
GRANT SELECT (id, name) ON users TO regress_other;
SELECT read_as('regress_other');
GRANT SELECT (secret) ON users TO regress_other;
SELECT read_as('regress_other');
ALTER TABLE users ADD extra int;
SELECT read_as('regress_other');
ALTER TABLE users DROP extra;
SELECT read_as('regress_other');
REVOKE ALL ON users FROM regress_other;
SELECT read_as('regress_other');

-- Call sites that outlive a role or a privilege.
CREATE FUNCTION first_name() RETURNS text LANGUAGE plpgsql AS
	$$ BEGIN RETURN cache_get('users', 1) ->> 'name'; END $$;
CREATE FUNCTION as_owner() RETURNS text LANGUAGE sql SECURITY DEFINER RETURN first_name();
PREPARE first_row AS SELECT cache_get(NULL::users, 1);
SET ROLE regress_reader;
EXECUTE first_row;
SELECT first_name(), look('users', '1');
SET ROLE regress_other;
EXECUTE first_row;
SELECT as_owner();
SELECT as_owner(), first_name();
RESET ROLE;
SELECT set_config('role', role, true), cache_get('users', 1)
FROM unnest('{regress_reader,regress_reader,regress_other}'::text[]) role;

BEGIN;
SET ROLE regress_reader;
SELECT first_name(), look('users', '1');
RESET ROLE;
REVOKE SELECT ON users FROM regress_reader;
SET ROLE regress_reader;
SELECT first_name();
ROLLBACK;

REVOKE SELECT ON users FROM regress_reader;
EXECUTE first_row;
SET ROLE regress_reader;
EXECUTE first_row;
SELECT first_name();
RESET ROLE;
GRANT SELECT ON users TO regress_reader;

-- Schema
SELECT 'users'::regclass::oid AS users_oid \gset
REVOKE USAGE ON SCHEMA test FROM PUBLIC;
SELECT cache_get(NULL::users, 1), look('users', '1');
SET ROLE regress_reader;
SELECT cache_get('test.users', 1);
SELECT cache_get(NULL::test.users, 1);
SELECT cache_get(:'users_oid', 1);
RESET ROLE;
GRANT USAGE ON SCHEMA test TO PUBLIC;

-- Managing is for the owner; invalidating is also for writers.
GRANT UPDATE (name) ON users TO regress_other;
SET ROLE regress_reader;
SELECT look('users', '1');
SELECT cache_create('users');
SELECT cache_drop('users');
SELECT cache_stats_reset('users');
SELECT cache_invalidate('users', 1);
SELECT look('users', '1');
SET ROLE regress_other;
SELECT cache_invalidate('users', 1);
SET ROLE regress_reader;
SELECT look('users', '1');

-- A writer needs no privilege for the cache's sake.
SET ROLE regress_other;
UPDATE users SET name = 'Ann';
SET ROLE regress_reader;
SELECT look('users', '1');

-- Counters are for the owner and for monitors, who see no rows.
SELECT cache_stats_reset();
SELECT count(*) FROM cache_stats;
SELECT entries FROM cache_memory;
SET ROLE regress_owner;
SELECT source, hits > 0 FROM cache_stats;
SET ROLE regress_monitor;
SELECT source, hits > 0 FROM cache_stats;
SELECT source, state FROM cache_definitions;
SELECT entries > 0 FROM cache_memory;
RESET ROLE;
SELECT read_as('regress_monitor');

-- Row security: those to whom it applies neither read nor make entries.
SET ROLE regress_owner;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON users USING (id = current_setting('test.user_id')::int);
\set VERBOSITY terse
SELECT cache_create('users', bloom => false);
\set VERBOSITY sqlstate
SET test.user_id = 2;
PREPARE both_keys AS SELECT look('users', '1'), look('users', '2');
SET ROLE regress_reader;
EXECUTE both_keys;
SET ROLE regress_owner;
EXECUTE both_keys;
SET ROLE regress_reader;
EXECUTE both_keys;
SELECT reason FROM cache_explain('users', 1);
SELECT cache_get(NULL::users, 1), cache_get_many('users', '{1,2}');
SET row_security = off;
SELECT cache_get('users', 1);
RESET row_security;

RESET ROLE;
ALTER ROLE regress_reader BYPASSRLS;
SELECT read_as('regress_reader');
ALTER ROLE regress_reader NOBYPASSRLS;
SELECT read_as('regress_reader');
ALTER TABLE users FORCE ROW LEVEL SECURITY;
SELECT read_as('regress_owner');

DROP TABLE users;
DROP ROLE regress_owner, regress_reader, regress_other, regress_monitor;

\i :top/test/lib/regress_end.sql
