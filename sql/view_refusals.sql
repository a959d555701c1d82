-- What exact mode cannot keep right is refused, with the culprit and a way out.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE t (id int, at timestamptz);
CREATE TABLE parent (id int);
CREATE TABLE child () INHERITS (parent);
CREATE SEQUENCE counter;
CREATE FOREIGN DATA WRAPPER dummy;
CREATE SERVER nowhere FOREIGN DATA WRAPPER dummy;
CREATE FOREIGN TABLE remote (id int) SERVER nowhere;
CREATE TABLE sharded (id int) PARTITION BY LIST (id);
CREATE FOREIGN TABLE shard PARTITION OF sharded DEFAULT SERVER nowhere;
CREATE VIEW recent AS SELECT * FROM t WHERE at > now();

CREATE FUNCTION sql_now() RETURNS timestamptz IMMUTABLE LANGUAGE sql AS 'SELECT now()';
CREATE FUNCTION atomic_now() RETURNS timestamptz IMMUTABLE BEGIN ATOMIC SELECT sql_now(); END;
CREATE FUNCTION literal_now() RETURNS date IMMUTABLE LANGUAGE sql AS $$SELECT 'today'::date$$;
CREATE FUNCTION pl_now() RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN now(); END';
CREATE FUNCTION writer() RETURNS int LANGUAGE sql AS 'DELETE FROM t RETURNING id';
CREATE FUNCTION noisy_add(int, int) RETURNS int IMMUTABLE RETURN $1 + $2 + random()::int;
CREATE AGGREGATE noisy_sum(int) (sfunc = noisy_add, stype = int);
CREATE OPERATOR +~ (function = noisy_add, leftarg = int, rightarg = int);
CREATE DOMAIN past AS timestamptz CHECK (VALUE < now());

-- Each is tried in exact mode, in TTL mode, and in TTL mode with vary_by.
SELECT $$consistency => 'ttl', ttl => '1h'$$ AS ttl \gset
SELECT query, try(query), split_part(try(query, :'ttl'), ' ', 1),
	split_part(try(query, :'ttl' || $$, vary_by => ''$$), ' ', 1)
FROM (VALUES
	('SELECT id, now() FROM t'),
	('SELECT id FROM t WHERE at < CURRENT_DATE'),
	('SELECT id, CURRENT_TIMESTAMP FROM t'),
	('SELECT id FROM t ORDER BY clock_timestamp()'),
	('SELECT id, age(at) FROM t'),
	('SELECT id FROM t WHERE EXISTS (SELECT FROM recent)'),
	('SELECT id, sql_now() FROM t'),
	('SELECT id, atomic_now() FROM t'),
	('SELECT id, literal_now() FROM t'),
	('SELECT id, at::past FROM t'),
	('SELECT id FROM t LIMIT random() * 10'),
	('SELECT id, nextval(''counter'') FROM t'),
	('SELECT noisy_sum(id) FROM t'),
	('SELECT id +~ 1 FROM t'),
	('SELECT id FROM t TABLESAMPLE BERNOULLI (50)'),
	('SELECT id, xmin AS version FROM t'),
	('SELECT id FROM parent'),
	('SELECT id FROM remote'),
	('SELECT id FROM sharded'),
	('SELECT oid FROM pg_class'),
	('SELECT last_value FROM counter'),
	('SELECT id, pg_backend_pid() FROM t'),
	('SELECT id, pl_now() FROM t'),
	('SELECT id, writer() FROM t'),
	('SELECT id FROM t FOR UPDATE'),
	('SELECT id, current_setting(id::text) FROM t'),
	('SELECT id, query_to_xml(''TABLE t'', true, true, '''') FROM t'),
	('SELECT to_json(id) FROM t')) v (query);

CREATE TEMP TABLE scratch (id int PRIMARY KEY);
SELECT try('TABLE scratch'), try('TABLE scratch', :'ttl');
SELECT state_of($$SELECT cache_create('scratch')$$),
	state_of($$SELECT cache_create('remote', key => 'id')$$),
	state_of($$SELECT cache_create('counter', key => '')$$);

-- The hints.
CREATE VIEW opaque AS SELECT id, pl_now() FROM t;
SELECT cache_create('recent', key => 'id');
SELECT cache_create('opaque', key => 'id');
SELECT cache_create('opaque', key => 'id', consistency => 'ttl', ttl => '1h');

-- A refusal leaves nothing behind.
SELECT count(*) FROM cache_definitions;
TABLE triggers;

-- Their harmless relatives are accepted.
SELECT try('SELECT id FROM ONLY parent');
SELECT try($$SELECT id, age(at, at), at + '1 day', at::date, extract(year FROM at),
	format('%s', at), jsonb_build_object('at', at), to_tsvector(at::text), current_database() FROM t$$);

DROP FOREIGN DATA WRAPPER dummy CASCADE;

:clean_up;
