\set ECHO none
-- Starts a regression file: terse output, a schema for its objects, and two
-- helpers.  regress_end.sql removes them.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA test;
GRANT USAGE, CREATE ON SCHEMA test TO PUBLIC;
SET search_path = test, public;

-- Looks a key up twice, and shows both outcomes and the value.  Raises an error
-- if either answer is not the plain query's.  The key is a list in SQL.
CREATE FUNCTION look(source text, key text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	outcomes text[];
	answer record;
	cached text[];
	plain text[];
BEGIN
	FOR round IN 1..2 LOOP
		EXECUTE format('SELECT * FROM cache_explain(%L%s)', source, ', ' || key)
			INTO answer;
		outcomes := outcomes || answer.outcome;
		cached := CASE answer.row_count
			WHEN 0 THEN '{}'
			WHEN 1 THEN ARRAY[answer.value::text]
			ELSE ARRAY(SELECT json_array_elements(answer.value)::text ORDER BY 1)
		END;
		EXECUTE format('SELECT ARRAY(SELECT to_json(t.*)::text FROM %s t %s ORDER BY 1)',
			source,
			(SELECT 'WHERE (' || d.key || ') = (' || look.key || ')'
			 FROM cache_definitions d WHERE d.source = look.source::regclass))
			INTO plain;
		IF cached <> plain THEN
			RAISE 'a % gave %, but the plain query gives %', answer.outcome, cached, plain;
		END IF;
	END LOOP;
	RETURN array_to_string(outcomes, ', ') || ': ' ||
		CASE WHEN length(plain::text) > 300 THEN '(long)'
			ELSE coalesce(nullif(array_to_string(plain, ' '), ''), '(none)') END;
END
$$;

-- A statement's SQLSTATE, message and hint.  For errors in PostgreSQL's own
-- words, which change between versions, use \set VERBOSITY sqlstate.
CREATE FUNCTION error_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	hint text;
BEGIN
	EXECUTE statement;
	RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
	RETURN concat_ws(E'\n', SQLSTATE || ': ' || SQLERRM, 'HINT: ' || nullif(hint, ''));
END
$$;
\set ECHO all
