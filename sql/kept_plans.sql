-- What the planner builds into a load's plan must not outlive its inputs.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql
SET client_min_messages = warning;

-- Loads enough keys, singly and in batches, for both plans to become generic.
CREATE PROCEDURE settle(source text) LANGUAGE plpgsql AS $$
BEGIN
	FOR key IN 11..18 LOOP
		PERFORM cache_get(source, key), cache_get_many(source, ARRAY[key + 10, key + 20]);
	END LOOP;
END
$$;
CREATE TABLE numbers AS SELECT generate_series(1, 40) AS id;

-- A function that is labelled IMMUTABLE and reads a setting: called by the
-- view, by a function that is inlined, and by one that is not.
CREATE FUNCTION tenant() RETURNS text IMMUTABLE RETURN current_setting('app.tenant');
CREATE FUNCTION inlined(int) RETURNS text STABLE RETURN tenant() || $1;
CREATE FUNCTION called() RETURNS text STABLE SECURITY DEFINER RETURN tenant();
CREATE VIEW direct AS SELECT id, tenant() FROM numbers;
CREATE VIEW through_inlined AS SELECT id, inlined(id) FROM numbers;
CREATE VIEW through_called AS SELECT id, called() FROM numbers;
SELECT count(cache_create(v, key => 'id'))
FROM unnest('{direct, through_inlined, through_called}'::regclass[]) v;
SET app.tenant = 'a';
CALL settle('direct');
CALL settle('through_inlined');
CALL settle('through_called');
SET app.tenant = 'b';
SELECT look('direct', '1');
SELECT cache_get_many('direct', ARRAY[2, 3]);
SELECT look('through_inlined', '1');
SELECT look('through_called', '1');

-- One that reads a table, and one that reads the role.
CREATE TABLE rates AS SELECT 2 AS rate;
CREATE FUNCTION rate() RETURNS int IMMUTABLE RETURN (SELECT rate FROM rates);
CREATE VIEW priced AS SELECT id, 10 * rate() AS gross FROM numbers;
SELECT cache_create('priced', key => 'id');
CALL settle('priced');
UPDATE rates SET rate = 3;
SELECT look('priced', '1');
SELECT cache_get_many('priced', ARRAY[2, 3]);

CREATE ROLE regress_app;
CREATE ROLE regress_managers;
CREATE FUNCTION me() RETURNS name IMMUTABLE RETURN current_user;
CREATE VIEW mine AS SELECT id, me() FROM numbers;
GRANT SELECT ON mine TO PUBLIC;
SELECT cache_create('mine', key => 'id');
CALL settle('mine');
SET ROLE regress_app;
SELECT look('mine', '1');
RESET ROLE;

-- A procedural one, in a TTL cache that names the setting.
CREATE FUNCTION opaque() RETURNS text IMMUTABLE LANGUAGE plpgsql AS
	$$BEGIN RETURN current_setting('app.tenant'); END$$;
CREATE VIEW through_opaque AS SELECT id, opaque() FROM numbers;
SELECT cache_create('through_opaque', key => 'id', consistency => 'ttl', ttl => '1h',
	vary_by => 'app.tenant');
CALL settle('through_opaque');
SET app.tenant = 'c';
SELECT look('through_opaque', '1');

-- PL/pgSQL keeps plans of its own, which here the session has made already.
CREATE FUNCTION procedural() RETURNS text STABLE LANGUAGE plpgsql AS
	$$BEGIN RETURN test.tenant() || ('2024-01-01 00:00+00' >= timestamptz '2024-01-01'); END$$;
CREATE VIEW through_procedural AS SELECT id, procedural() FROM numbers;
SELECT cache_create('through_procedural', key => 'id', consistency => 'ttl', ttl => '1h',
	vary_by => 'app.tenant');
SET TimeZone = 'Asia/Tokyo';
SELECT procedural(), cache_get('through_procedural', 1);
SET app.tenant = 'd';
SELECT cache_get('through_procedural', 1);
SET TimeZone = 'America/New_York';
SELECT cache_get('through_procedural', 1);
SELECT outcome, value FROM cache_explain('through_procedural', 1);
SET app.tenant = 'c';

-- So does the session keep its default text search configuration.
CREATE SCHEMA regress_old;
CREATE SCHEMA regress_new;
CREATE TEXT SEARCH CONFIGURATION regress_old.words (COPY = simple);
CREATE TEXT SEARCH CONFIGURATION regress_new.words (COPY = english);
CREATE VIEW words AS SELECT id, to_tsvector('cats') FROM numbers;
SELECT cache_create('words', key => 'id');
SET default_text_search_config = 'regress_old.words';
SELECT look('words', '1');
ALTER SCHEMA regress_old RENAME TO regress_gone;
ALTER SCHEMA regress_new RENAME TO regress_old;
SELECT look('words', '1');
RESET default_text_search_config;
DROP SCHEMA regress_old, regress_gone CASCADE;

-- Another name for nextval() is still a side effect.
CREATE SEQUENCE tickets;
CREATE FUNCTION next_ticket(regclass) RETURNS bigint LANGUAGE internal STRICT AS 'nextval_oid';
CREATE FUNCTION take() RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RETURN next_ticket('tickets'); END$$;
CREATE VIEW ticket AS SELECT take();
SELECT cache_create('ticket', key => '', consistency => 'ttl', ttl => '1h', vary_by => '');
SELECT outcome, value FROM cache_explain('ticket');
SELECT outcome, value FROM cache_explain('ticket');

-- Literals in a function that is inlined, and built-in functions of constants.
CREATE FUNCTION is_2024(t timestamptz) RETURNS bool STABLE LANGUAGE sql AS
	$$SELECT t >= '2024-01-01'$$;
CREATE VIEW dated AS SELECT id, is_2024('2024-01-01 00:00+00'::timestamptz + id * interval '1s') FROM numbers;
CREATE VIEW printed AS SELECT id, '\x41'::bytea::text, quote_ident('a') FROM numbers;
SELECT cache_create('dated', key => 'id'), cache_create('printed', key => 'id');
SET TimeZone = 'Asia/Tokyo';
CALL settle('dated');
CALL settle('printed');
SET TimeZone = 'America/New_York';
SELECT look('dated', '1');
SET bytea_output = escape;
SELECT look('printed', '1');
SET quote_all_identifiers = on;
SELECT look('printed', '1');
RESET quote_all_identifiers;

CREATE FUNCTION parsed_at() RETURNS timestamptz STABLE LANGUAGE sql AS $$SELECT 'now'::timestamptz$$;
CREATE VIEW clock AS SELECT id, parsed_at() FROM numbers;
SELECT cache_create('clock', key => 'id', consistency => 'ttl', ttl => '1h');
CALL settle('clock');
SELECT (cache_get(NULL::clock, 1)).parsed_at = now();

-- Policies go by the role's memberships and attributes, and call functions too.
CREATE TABLE notes (id int, owner text);
INSERT INTO notes VALUES (1, 'b'), (1, 'c');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (owner = tenant());
GRANT SELECT ON notes TO regress_app;
SELECT cache_create('notes', key => 'id', bloom => false);
SET ROLE regress_app;
CALL settle('notes');
SET app.tenant = 'b';
SELECT look('notes', '1');
RESET ROLE;
ALTER POLICY own ON notes USING (owner = 'b');
CREATE POLICY managers ON notes TO regress_managers USING (true);
GRANT regress_managers TO regress_app;
SET ROLE regress_app;
CALL settle('notes');
SELECT look('notes', '1');
RESET ROLE;
REVOKE regress_managers FROM regress_app;
SET ROLE regress_app;
SELECT look('notes', '1');
RESET ROLE;
ALTER ROLE regress_app BYPASSRLS;
SET ROLE regress_app;
SELECT look('notes', '1');
RESET ROLE;
SELECT look('notes', '1');

-- The planner checks EXECUTE on a function only as it inlines it.
CREATE FUNCTION secret(int) RETURNS int STABLE RETURN $1 + 1000;
REVOKE EXECUTE ON FUNCTION secret FROM PUBLIC;
CREATE VIEW secrets AS SELECT id, secret(id) FROM numbers;
GRANT SELECT ON secrets TO PUBLIC;
SELECT cache_create('secrets', key => 'id');
CALL settle('secrets');
SELECT look('secrets', '1');
SET ROLE regress_app;
SELECT error_of($$SELECT cache_get('secrets', 1)$$);
RESET ROLE;

SELECT count(*) FROM cache_definitions, cache_verify(source) WHERE source <> 'clock'::regclass;

\i :top/test/lib/regress_end.sql
DROP ROLE regress_app, regress_managers;
