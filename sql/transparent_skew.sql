-- What a transparent cache does with skewed keys, long lists and guarded keys.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql
SET plan_cache_mode = auto;

-- The statistics know of one state only, so a generic plan reads the whole table.
CREATE TABLE jobs (id int, state text);
INSERT INTO jobs SELECT i, 'done' FROM generate_series(1, 30000) i;
CREATE INDEX ON jobs (state);
ANALYZE jobs;
INSERT INTO jobs SELECT i, 'state ' || i FROM generate_series(1, 20) i;
CREATE VIEW states AS SELECT state, count(*) FROM jobs GROUP BY state;
CALL make_transparent('jobs', 'state');
CALL make_transparent('states', 'state');
CREATE VIEW rows_read AS SELECT seq_tup_read + idx_tup_fetch AS count
	FROM pg_stat_xact_user_tables WHERE relid = 'jobs'::regclass;
CREATE FUNCTION first_job(wanted text) RETURNS int LANGUAGE plpgsql AS
	'DECLARE job jobs; BEGIN SELECT * INTO job FROM jobs WHERE state = wanted; RETURN job.id; END';

-- Six misses of the common key.
\set ECHO none
\o /dev/null
SELECT $$SELECT cache_invalidate('states')$$, $$SELECT cache_get('states', 'done')$$
	FROM generate_series(1, 6) \gexec
\o
\set ECHO all
BEGIN;
SELECT count AS before FROM rows_read \gset
SELECT sum(first_job('state ' || i)) FROM generate_series(1, 20) i;
SELECT sum((cache_get(NULL::states, 'state ' || i)).count) FROM generate_series(1, 20) i;
SELECT count - :before < 100 FROM rows_read;
COMMIT;

-- The plain plan stops at a group's first row, and a load would not.
CREATE VIEW firsts AS SELECT DISTINCT ON (user_id) user_id, id FROM orders ORDER BY user_id, id;
CALL make_transparent('firsts', 'user_id');
SET enable_hashagg = off;
SELECT * FROM run('SELECT * FROM firsts WHERE user_id = 1');
SELECT same('SELECT * FROM firsts WHERE user_id = 1 LIMIT 1');

-- Lists up to a length are cached.
PREPARE some_users (bigint[]) AS SELECT * FROM users WHERE id = ANY ($1);
SET plan_cache_mode = force_generic_plan;
SELECT outcomes FROM unnest('{10000, 10001}'::int[]) n,
	run(format('EXECUTE some_users(%L)', ARRAY(SELECT generate_series(1, n))));

-- A key is not computed ahead of the condition that guards it.
PREPARE guarded (text) AS SELECT CASE WHEN $1 ~ '^[0-9]+$'
	THEN (SELECT id FROM firsts WHERE user_id = $1::int) END;
EXECUTE guarded('one');
EXECUTE guarded('1');

-- Old rows decide neither which partitions a write reaches nor what a domain takes.
CREATE TABLE config (id int PRIMARY KEY, region int);
INSERT INTO config VALUES (1, 1);
SELECT cache_create('config', consistency => 'ttl', ttl => '1h', transparent => true);
CREATE FUNCTION region() RETURNS int STABLE LANGUAGE plpgsql AS
	'BEGIN RETURN (SELECT region FROM config WHERE id = 1); END';
CREATE DOMAIN local_region AS int CHECK (VALUE = region());
CREATE TABLE tasks (region int, done bool) PARTITION BY LIST (region);
CREATE TABLE tasks_1 PARTITION OF tasks FOR VALUES IN (1);
CREATE TABLE tasks_2 PARTITION OF tasks FOR VALUES IN (2);
INSERT INTO tasks VALUES (1), (2);
SELECT region();
UPDATE config SET region = 2;
SELECT region();
UPDATE tasks SET done = true WHERE region = region() RETURNING *;
PREPARE add_task (local_region) AS INSERT INTO tasks VALUES ($1);
\set VERBOSITY sqlstate
EXECUTE add_task(1);

\i :top/test/lib/regress_end.sql
