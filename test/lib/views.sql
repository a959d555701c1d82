\set ECHO none
-- What the regression files for views share.  A file creates its objects in
-- schema "test", and ends with :clean_up.
CREATE SCHEMA test;
GRANT ALL ON SCHEMA test TO PUBLIC;
SET search_path = test, public;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
\set clean_up 'RESET ROLE; SET client_min_messages = warning; DROP SCHEMA test CASCADE'

-- One lookup: its outcome, the reason for a bypass, and its rows.  Raises an
-- error unless the plain query has the same rows.
CREATE FUNCTION look(source regclass, VARIADIC key int[] DEFAULT '{}',
	OUT outcome text, OUT value jsonb, OUT reason text) LANGUAGE plpgsql AS $$
DECLARE
	columns text := (SELECT d.key FROM public.cache_definitions d
					 WHERE d.source = look.source);
	list text := array_to_string(key, ', ');
	row_count bigint;
	plain jsonb;
BEGIN
	EXECUTE format('SELECT outcome, value, reason, row_count
					FROM public.cache_explain(%L %s)', source, ', ' || nullif(list, ''))
		INTO outcome, value, reason, row_count;
	EXECUTE format('SELECT jsonb_agg(s) FROM %s s %s', source,
				   'WHERE (' || columns || ') = (' || nullif(list, '') || ')')
		INTO plain;
	IF row_count <> coalesce(jsonb_array_length(plain), 0) OR
	   row_count = 1 AND value <> plain -> 0 OR
	   row_count > 1 AND NOT (value @> plain AND plain @> value) THEN
		RAISE 'wrong answer for key %: % instead of %', key, value, plain;
	END IF;
END
$$;

-- The outcomes of two lookups of key 1, and the other columns of its row.
CREATE FUNCTION look_twice(source regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	first text := (look(source, 1)).outcome;
BEGIN
	RETURN (SELECT concat_ws(' ', first, outcome, value - 'id') FROM look(source, 1));
END
$$;

-- The outcomes of keys 1 to 3, where a hit on an absent key is a hit too.
CREATE FUNCTION outcomes(source regclass) RETURNS text BEGIN ATOMIC
	SELECT string_agg(replace(outcome, 'negative_', ''), ' ')
	FROM generate_series(1, 3) key, look(source, key);
END;

CREATE FUNCTION scopes(source regclass) RETURNS text BEGIN ATOMIC
	SELECT string_agg(depends_on || ':' || scope, ' ' ORDER BY depends_on::text)
	FROM cache_dependencies d WHERE d.source = scopes.source;
END;

-- Runs a statement, and returns the SQLSTATE that it ends with.
CREATE FUNCTION state_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE statement;
	RETURN '00000';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE;
END
$$;

-- Tries to cache a query by its first column, and leaves nothing behind.
-- Returns the SQLSTATE and message of the refusal, or else the scopes.
CREATE FUNCTION try(query text, options text DEFAULT NULL) RETURNS text
	LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE 'CREATE VIEW tried (k) AS ' || query;
	EXECUTE concat($q$SELECT cache_create('tried', key => 'k'$q$, ', ' || options, ')');
	RAISE 'accepted%', coalesce(' ' || scopes('tried'::text::regclass), '');
EXCEPTION
	WHEN raise_exception THEN RETURN SQLERRM;
	WHEN OTHERS THEN RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;

CREATE VIEW triggers AS
	SELECT tgrelid::regclass::text AS on_table, count(*) FROM pg_trigger
	WHERE tgfoid = 'cachethru.note_write'::regproc AND tgenabled = 'A'
	GROUP BY 1 ORDER BY 1;
\set ECHO all
