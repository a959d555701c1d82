-- A load is answered but not stored if code that analysis cannot read does
-- something that holds for this caller alone.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE ROLE regress_web;
CREATE ROLE regress_keeper;
CREATE TABLE notes AS SELECT n AS tenant, 'note of ' || n AS body FROM generate_series(1, 2) n;
ALTER TABLE notes OWNER TO regress_keeper, ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant')::int);
GRANT SELECT ON notes TO regress_web;
SET app.tenant = 1;

-- Caches a view, "source", of one PL/pgSQL function.
CREATE PROCEDURE define(body text, properties text DEFAULT '',
	options text DEFAULT $$consistency => 'ttl', ttl => '1h', vary_by => ''$$)
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
	PERFORM cache_drop(source) FROM cache_definitions WHERE source = to_regclass('source');
	DROP FUNCTION IF EXISTS f CASCADE;
	EXECUTE format('CREATE FUNCTION f(int) RETURNS text LANGUAGE plpgsql %s AS %L',
		properties, 'BEGIN ' || body || '; END');
	CREATE VIEW source AS SELECT id, f(id) FROM one;
	GRANT SELECT ON source TO PUBLIC;
	EXECUTE format($q$SELECT cache_create('source', key => 'id', %s)$q$, options);
END
$$;
CREATE TABLE one AS SELECT 1 AS id;
\set why 'SELECT outcome, reason, value FROM cache_explain(''source'', 1)'
\set read_notes 'RETURN (SELECT string_agg(body, '', '' ORDER BY body) FROM test.notes)'
\set by_tenant 'consistency => ''ttl'', ttl => ''1h'', vary_by => ''App.Tenant'''
\set trusted 'trust_immutable => true'

-- Each tenant in turn, as the application's role.
CREATE FUNCTION tenants() RETURNS SETOF text LANGUAGE plpgsql SET role = regress_web SET app.tenant = 0 AS $$
BEGIN
	FOR tenant IN 1..2 LOOP
		PERFORM set_config('app.tenant', tenant::text, true);
		RETURN NEXT look('source', '1');
	END LOOP;
END
$$;

-- Row security, also once the function's plan is kept.  An exempt role has hits.
CALL define(:'read_notes', 'STABLE');
SELECT tenants() FROM generate_series(1, 2);
SELECT hits, misses, bypasses, entries FROM cache_stats;
SELECT look('source', '1');
SET ROLE regress_web;
:why;
SELECT cache_get_many('source', ARRAY[1, 1, 2]);
RESET ROLE;

-- Entries are stored if vary_by names all that the policies read.
CALL define(:'read_notes', 'STABLE', :'by_tenant');
SELECT tenants();
SET ROLE regress_web;
SET row_security = off;
SELECT left(error_of($$SELECT cache_get('source', 1)$$), 5);
RESET row_security;
RESET ROLE;
CREATE FUNCTION is_staff() RETURNS boolean STABLE RETURN current_setting('app.staff', true) = 'on';
CREATE POLICY staff ON notes USING (is_staff());
CALL define(:'read_notes', 'STABLE', :'by_tenant');
SELECT tenants();
ALTER POLICY staff ON notes USING (current_setting('app.staff', true) = 'on');
SELECT tenants();
ALTER POLICY staff ON notes USING (EXISTS (SELECT FROM pg_settings WHERE false));
SELECT tenants();
DROP POLICY staff ON notes;

-- The owner of a function or of a view is exempt, unless that is forced.
CALL define(:'read_notes', 'SECURITY DEFINER');
ALTER FUNCTION f OWNER TO regress_keeper;
SELECT tenants();
ALTER TABLE notes FORCE ROW LEVEL SECURITY;
SELECT FROM cache_invalidate('source');
SELECT tenants();
CREATE VIEW kept_notes AS SELECT string_agg(body, ', ' ORDER BY body) FROM notes;
ALTER VIEW kept_notes OWNER TO regress_keeper;
GRANT SELECT ON kept_notes TO regress_web;
CALL define('RETURN (TABLE kept_notes)');
SELECT tenants();
ALTER TABLE notes NO FORCE ROW LEVEL SECURITY;
SELECT tenants();

-- Roles share the entries of a trusted function, so an exempt one stores none.
CALL define(:'read_notes', 'IMMUTABLE SET search_path = test', :'trusted');
:why;
SELECT tenants();
CALL define(:'read_notes', 'IMMUTABLE SECURITY DEFINER SET search_path = test', :'trusted');
SELECT look('source', '1');
SELECT tenants();

-- A lookup inside the load runs no query if it hits.
SELECT FROM cache_create('notes', key => 'tenant', bloom => false);
SELECT look('notes', '2');
CALL define($$RETURN cache_get('notes', 2)->>'body'$$, 'IMMUTABLE SET search_path = test, public', :'trusted');
:why;
SELECT tenants();
CREATE VIEW tenant AS SELECT current_setting('app.tenant') AS id;
GRANT SELECT ON tenant TO regress_web;
SELECT FROM cache_create('tenant', key => '');
CALL define($$RETURN cache_get('tenant')->>'id'$$);
SELECT tenants();
:why;
CALL define($$RETURN cache_get('tenant')->>'id'$$, '', :'by_tenant');
SELECT tenants();

-- The function runs in a parallel worker only.
SELECT count(set_config(name, 'on', false)) FROM pg_settings
WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
CALL define(:'read_notes', 'STABLE PARALLEL SAFE');
CREATE FUNCTION in_leader() RETURNS boolean PARALLEL UNSAFE LANGUAGE plpgsql
	AS 'BEGIN RETURN true; END';
:why WHERE in_leader();
:why WHERE in_leader();
SET ROLE regress_web;
:why WHERE in_leader();
SET app.tenant = 2;
:why WHERE in_leader();
RESET ROLE;
CALL define(:'read_notes', 'IMMUTABLE PARALLEL SAFE SET search_path = test', :'trusted');
:why WHERE in_leader();
SELECT tenants();
SELECT count(set_config(name, 'off', false)) FROM pg_settings
WHERE name IN ('force_parallel_mode', 'debug_parallel_query');

-- Temporary tables are the session's own.
CREATE TEMPORARY TABLE cart AS SELECT 'pen' AS item;
CALL define($$DECLARE item text; BEGIN EXECUTE 'TABLE cart' INTO item; RETURN item; END$$);
:why;
UPDATE cart SET item = 'ink';
:why;
DROP TABLE cart;

-- One may also hide the table that an entry was loaded from.
CREATE TABLE cart AS SELECT 'shared' AS item;
SELECT look('source', '1');
CREATE TEMPORARY TABLE basket AS SELECT 'mine' AS item;
SELECT look('source', '1');
ALTER TABLE basket RENAME TO cart;
SELECT look('source', '1');
DISCARD TEMPORARY;
SELECT look('source', '1');

-- Other state of the session.
CALL define('RETURN pg_backend_pid() > 0');
:why;

-- Side effects happen on every call.
CREATE UNLOGGED SEQUENCE tickets;
CALL define($$RETURN nextval('tickets')$$);
:why;
:why;
CALL define($$PERFORM setval('tickets', 7); RETURN 'set'$$);
:why;
CALL define('RETURN pg_try_advisory_xact_lock(1)');
:why;
CALL define($$PERFORM pg_notify('channel', ''); RETURN 'sent'$$);
:why;
CALL define($$NOTIFY channel; RETURN 'sent'$$);
:why;
CALL define($$RETURN set_config('app.seen', 'on', true)$$);
:why;
CALL define($$SET LOCAL app.seen = on; RETURN 'set'$$);
:why;
CALL define($$LOCK notes IN SHARE MODE; RETURN 'locked'$$);
:why;
CALL define($$PERFORM FROM notes FOR SHARE; RETURN 'locked'$$);
:why;
CALL define($$BEGIN DELETE FROM notes; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN RETURN 'undone'; END$$);
:why;
CREATE FUNCTION take_ticket() RETURNS bigint RETURN nextval('tickets');
CALL define('RETURN take_ticket()', 'IMMUTABLE', :'trusted');
:why;
:why;

-- PL/pgSQL initializes the call once in a transaction, here outside any load.
CALL define('RETURN pg_try_advisory_xact_lock(1)');
BEGIN;
SELECT f(1);
:why;
:why;
COMMIT;

-- The caller's own side effects do not matter, nor a function's SET clause.
CALL define($$RETURN current_setting('app.seen')$$, 'SET app.seen = inside');
BEGIN;
SELECT set_config('app.other', 'on', true), pg_try_advisory_xact_lock(1);
SELECT look('source', '1');
COMMIT;

\i :top/test/lib/regress_end.sql
DROP ROLE regress_web, regress_keeper;
