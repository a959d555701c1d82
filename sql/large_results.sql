-- Keys with more rows than are held in memory, and batches of several parts.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE events (topic int, id int, body text);
INSERT INTO events SELECT (id > 3)::int, id, repeat(md5(id::text), id % 9) FROM generate_series(1, 30000) id;
CREATE INDEX ON events (topic);
CREATE VIEW ordered AS SELECT * FROM events ORDER BY id DESC;
SELECT cache_create('events', key => 'topic', bloom => false), cache_create('ordered', key => 'topic');

SELECT count(*), md5(string_agg(e::text, '' ORDER BY id)) FROM events e WHERE topic = 1;
SELECT count(*), md5(string_agg(e::text, '' ORDER BY id)) FROM cache_rows(NULL::events, 1) e;
SELECT md5(string_agg(e::text, '')) FROM unnest('{1, 0, 1}'::int[]) k,
	LATERAL (SELECT * FROM ordered WHERE topic = k OFFSET 0) e;
SELECT md5(string_agg(e::text, '')) FROM cache_get_many(NULL::ordered, '{1, 0, 1}'::int[]) e;
SELECT outcome, row_count, json_array_length(value) FROM cache_explain('ordered', 1);
SELECT look('ordered', '0');
SELECT left(error_of($$SELECT cache_get('events', 1)$$), 5);
SELECT source, oversized FROM cache_stats ORDER BY source::text;

-- A file that cannot be written is an ordinary error.
SET temp_file_limit = '1MB';
SELECT left(error_of($$SELECT count(*) FROM cache_rows(NULL::events, 1)$$), 5);
RESET temp_file_limit;

-- Their temporary files are gone, after an error too.
SELECT count(*) FROM pg_ls_tmpdir();

CREATE TABLE users AS SELECT id, md5(id::text) AS name FROM generate_series(1, 40000, 2) id;
ALTER TABLE users ADD PRIMARY KEY (id);
SELECT cache_create('users', bloom => false, negative_ttl => '0');
CREATE TABLE wanted AS SELECT ARRAY(SELECT nullif(i * 7 % 25000, 0) FROM generate_series(1, 30000) i) AS keys;
SELECT md5('[' || string_agg(coalesce(to_json(u)::text, 'null'), ',' ORDER BY place) || ']')
FROM wanted, unnest(keys) WITH ORDINALITY k(id, place) LEFT JOIN users u USING (id);
SELECT md5(cache_get_many('users', keys)::text) FROM wanted;
SELECT cache_stats_reset('users');
SELECT md5(cache_get_many('users', keys)::text) FROM wanted;
SELECT hits FROM cache_stats WHERE source = 'users'::regclass;
SELECT count(*), md5(string_agg(name, '' ORDER BY place))
FROM wanted, unnest(keys) WITH ORDINALITY k(id, place) JOIN users USING (id);
SELECT count(*), md5(string_agg(name, '')) FROM wanted, cache_get_many(NULL::users, keys);
SELECT cache_get_many('users', '{}'::int[]);

\i :top/test/lib/regress_end.sql
