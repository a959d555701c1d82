-- Keys compare as = does, whatever their type and however they are typed.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

-- try() caches a table of one row, and looks up a key before and after a write.
-- An entry that the write did not find would be stale.
CREATE FUNCTION create_cached(type text, stored text) RETURNS void
LANGUAGE plpgsql SET client_min_messages = warning AS $$
BEGIN
	DROP TABLE IF EXISTS t;
	EXECUTE format('CREATE TABLE t (k %s PRIMARY KEY, v int)', type);
	EXECUTE format('INSERT INTO t VALUES (%L, 1)', stored);
	PERFORM cache_create('t', bloom => false);
END
$$;
CREATE PROCEDURE try(type text, stored text, asked text) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM create_cached(type, stored);
	COMMIT;
	RAISE INFO '%', look('t', quote_literal(asked));
	UPDATE t SET v = 2;
	COMMIT;
	RAISE INFO '%', look('t', quote_literal(asked));
END
$$;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a numeric, b text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN code AS varchar(3);
SET TimeZone = 'UTC';
SET IntervalStyle = postgres;

CALL try('smallint', '-1', ' -1 ');
CALL try('int', '42', '+042');
CALL try('bigint', '-9223372036854775808', '-9223372036854775808');
CALL try('numeric', '1.0', '1.00');
CALL try('numeric', 'NaN', 'nan');
CALL try('float8', '0', '-0');
CALL try('float4', '-0', '0');
CALL try('float8', 'NaN', '-NaN');
CALL try('boolean', 'true', 'YES');
CALL try('text', '', '');
CALL try('text', 'Zoë "日本"', 'Zoë "日本"');
CALL try('char(5)', 'ab', 'ab ');
CALL try('name', 'ab', 'ab');
CALL try('bytea', '\x610062', 'a\000b');
CALL try('uuid', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{A0EEBC999C0B4EF8BB6D6BB9BD380A11}');
CALL try('date', '2024-02-29', 'Feb 29, 2024');
CALL try('timestamptz', '2024-01-01 12:00+00', '2024-01-01 14:00+02');
CALL try('interval', '1 day', '24 hours');
CALL try('inet', '192.0.2.1', '192.0.2.1/32');
CALL try('jsonb', '{"a": 1.0, "b": 2}', '{"b":2,"a":1}');
CALL try('int4range', '[1,3)', '[1,2]');
CALL try('numeric[]', '{1.0,NULL}', '{1.00, null}');
CALL try('mood', 'glad', 'glad');
CALL try('positive', '1', '1');
CALL try('code', 'abc', 'abc');

-- A key is not cut or rounded to fit its column, nor checked by its domain.
CALL try('varchar(3)', 'abc', 'abcd');
CALL try('code', 'abc', 'abcd');
CALL try('numeric(3, 1)', '1.2', '1.24');
CALL try('positive', '1', '-1');
CALL try('text', 'ab', 'ab ');

SELECT create_cached('pair', '(1.0,x)');
SELECT look('t', $$'(1.00,x)'::pair$$);
UPDATE t SET v = 2;
SELECT look('t', $$'(1.00,x)'::pair$$);

-- Keys of another type.  Those that name the same integer share its entry.
SELECT create_cached('int', '2');
SELECT key, look('t', key) FROM unnest(ARRAY['2', '2::int2', '2::int8', '2.00',
	'2::positive', '1.5', '2.4', '4294967298', '1e30', $$'NaN'::numeric$$,
	'2::float8', '1.5::float8']) key;
SELECT cache_get('t', ' 2 '::text), cache_get('t', '2'::varchar);
SELECT cache_get_many('t', ARRAY[2, 4294967298]), cache_get_many('t', ARRAY[1.5, 2]),
	cache_get_many('t', ARRAY[1.5, 2]::float8[]);

SELECT create_cached('bigint', '1');
SELECT key, look('t', key) FROM unnest('{1,4294967296,4294967297}'::text[]) key;
SELECT create_cached('numeric', '2.0');
SELECT key, look('t', key) FROM unnest('{2,2::int8,2::float8}'::text[]) key;
SELECT create_cached('float4', '0.1');
SELECT key, look('t', key) FROM unnest('{0.1::float4,0.1::float8,0.1}'::text[]) key;
SELECT create_cached('date', '2024-01-01');
SELECT look('t', $$timestamp '2024-01-01 00:00'$$), look('t', $$timestamp '2024-01-01 09:00'$$);
SELECT create_cached('int[]', '{1,2}');
SELECT look('t', 'ARRAY[1, 2]'), look('t', $$'[0:1]={1,2}'::int[]$$);

-- The parts of a composite key do not run together.
CREATE TABLE names (a text, b text, PRIMARY KEY (a, b));
INSERT INTO names VALUES ('ab', 'c'), ('a', 'bc');
SELECT cache_create('names', bloom => false);
SELECT key, look('names', key)
FROM unnest(ARRAY[$$'ab', 'c'$$, $$'a', 'bc'$$, $$'c', 'ab'$$]) key;

-- A key that is stored compressed, and one that is too long to cache.
SELECT create_cached('text', repeat('x', 3000));
INSERT INTO t VALUES (repeat('x', 5000), 1);
SELECT look('t', $$repeat('x', 3000)$$), look('t', $$repeat('x', 5000)$$);
UPDATE t SET v = 2;
SELECT look('t', $$repeat('x', 3000)$$), look('t', $$repeat('x', 5000)$$);
SELECT length(k), outcome, reason FROM t, cache_explain('t', k) ORDER BY 1;

\i :top/test/lib/regress_end.sql
