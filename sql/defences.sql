-- The options that protect a source, jitter, and cache_warm.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE users (id int PRIMARY KEY, team int);
INSERT INTO users SELECT n, n % 3 FROM generate_series(1, 10000) n;
CREATE VIEW teams AS SELECT team, count(*) FROM users GROUP BY team;
CREATE VIEW total AS SELECT count(*) FROM users;
CREATE TABLE seats (aisle text, seat int, PRIMARY KEY (aisle, seat));
INSERT INTO seats VALUES ('a', 1), ('a', 2);

-- Options that make no sense
SELECT options || E'\n' || error_of('SELECT cache_create(' || options || ')') || E'\n'
FROM unnest(ARRAY[
	$$'users', ttl => '1s', hot_ttl => '2s'$$,
	$$'users', ttl => '1s', stale_if_error => '2s'$$,
	$$'users', refresh_every => '1s'$$,
	$$'users', consistency => 'ttl', hot_ttl => '2s'$$,
	$$'users', consistency => 'ttl', ttl => '2s', hot_ttl => '2s'$$,
	$$'users', consistency => 'ttl', ttl => '2s', refresh_every => '2s'$$,
	$$'users', consistency => 'ttl', ttl => '2s', stale_if_error => '-1s'$$,
	$$'users', consistency => 'ttl', refresh_every => '-1s'$$,
	$$'users', consistency => 'ttl', ttl => '2s', bloom => true$$,
	$$'users', key => '', bloom => true$$,
	$$'teams', key => 'team', bloom => true$$]) options;

-- Only an exact table cache has a filter; ttl defaults to ten periods.
SET client_min_messages = warning;
SELECT FROM cache_create('total', key => '');
RESET client_min_messages;
SELECT FROM cache_create('seats');
SELECT FROM cache_create('teams', key => 'team');
SELECT FROM cache_create('users', consistency => 'ttl', refresh_every => '1 min',
	hot_ttl => '1 hour', stale_if_error => '2 hours');
SELECT source, bloom, extract(epoch FROM ttl)::int, extract(epoch FROM hot_ttl)::int,
	extract(epoch FROM stale_if_error)::int, extract(epoch FROM refresh_every)::int
FROM cache_definitions ORDER BY source::text;

-- cache_warm counts the keys that have rows in the cache, and is no lookup.
SELECT FROM cache_create('users', ttl => '1000s', negative_ttl => '500s', jitter => 0.2,
	bloom => false, admit_after => 3);
SELECT cache_warm('users', ARRAY[1, 2, NULL, -1]);
SELECT hits, misses, entries FROM cache_stats WHERE source = 'users'::regclass;
SELECT look('users', '1'), look('users', '-1'), look('users', '3');
SELECT cache_warm('users', ARRAY['2', '4']);
SELECT cache_warm('users', '{}'::int[]);
SELECT cache_warm('users');
SELECT cache_warm('teams'), look('teams', '0');
SELECT cache_warm('seats'), look('seats', $$'a', 2$$);
SELECT cache_warm('total'), look('total');

-- Lifetimes of entries that were loaded at once fill the jitter range evenly.
PREPARE spread AS
SELECT outcome, width_bucket(extract(epoch FROM age + expires_in), $3::numeric * 0.8 - 0.01,
		$3 + 0.01, 5) AS fifth, count(*) BETWEEN 1700 AND 2300
FROM generate_series($1::int, $2::int) id, cache_explain('users', id)
GROUP BY 1, 2 ORDER BY 1, 2;
EXECUTE spread(1, 10000, 1000);
SELECT cache_warm('users', ARRAY(SELECT generate_series(-10000, -1)));
EXECUTE spread(-10000, -1, 500);

-- It stores nothing that a lookup would not.
BEGIN;
UPDATE seats SET seat = 3 WHERE seat = 2;
SELECT cache_warm('seats');
ROLLBACK;
SELECT look('seats', $$'a', 3$$) LIKE '%(none)';
SELECT look('seats', $$'a', 2$$);

-- Mistakes, and privileges
SELECT FROM cache_drop('total');
CREATE ROLE regress_warmer;
GRANT ALL ON users TO regress_warmer;
\set VERBOSITY sqlstate
SELECT cache_warm('total');
SELECT cache_warm('seats', ARRAY['a']);
SELECT cache_warm('users', ARRAY[now()]);
SET ROLE regress_warmer;
SELECT cache_warm('users');
SELECT cache_warm('users', ARRAY[1]);
RESET ROLE;
ALTER TABLE users OWNER TO regress_warmer;
SET ROLE regress_warmer;
SELECT cache_warm('users', ARRAY[1]), look('users', '1');
REVOKE SELECT ON users FROM regress_warmer;
SELECT cache_warm('users', ARRAY[2]);

\i :top/test/lib/regress_end.sql
DROP ROLE regress_warmer;
