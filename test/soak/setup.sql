-- The sources that soak.pl reads and writes.

SET client_min_messages = warning;
CREATE EXTENSION cachethru;
CREATE ROLE ada;
CREATE ROLE beatrix;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
ALTER DATABASE postgres SET app.tenant = 1;
SET app.tenant = 1;

CREATE TABLE regions (id int PRIMARY KEY, value int);
CREATE TABLE teams (id int PRIMARY KEY, parent int, value int);
CREATE TABLE users (id int PRIMARY KEY, parent int, value int, bio text);
CREATE TABLE orders (id int PRIMARY KEY, parent int, value int) PARTITION BY HASH (id);
CREATE TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE orders_1 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON orders (parent);
CREATE TABLE rates (id int PRIMARY KEY, value int);

-- Entries of many sizes, so that the allocator has to chain pieces.
CREATE FUNCTION bio(value int) RETURNS text
	RETURN repeat(value::text, CASE WHEN value % 50 = 0 THEN 500 ELSE value % 10 END);

-- One user in seven is absent, for the Bloom filter to reject.
CREATE PROCEDURE fill(name text) LANGUAGE sql AS $$
	INSERT INTO regions SELECT n, n FROM generate_series(1, 50) n
		WHERE name = 'regions' ON CONFLICT DO NOTHING;
	INSERT INTO teams SELECT n, n % 50 + 1, n FROM generate_series(1, 500) n
		WHERE name = 'teams' ON CONFLICT DO NOTHING;
	INSERT INTO users SELECT n, n % 500 + 1, n, bio(n) FROM generate_series(1, 5000) n
		WHERE name = 'users' AND n % 7 <> 0 ON CONFLICT DO NOTHING;
	INSERT INTO orders SELECT n, n % 5000 + 1, n FROM generate_series(1, 8000) n
		WHERE name = 'orders' ON CONFLICT DO NOTHING;
	INSERT INTO rates SELECT n, n FROM generate_series(1, 3) n
		WHERE name = 'rates' ON CONFLICT DO NOTHING;
$$;
CALL fill('regions');
CALL fill('teams');
CALL fill('users');
CALL fill('orders');
CALL fill('rates');
ANALYZE;

-- Each version gives other answers.
CREATE PROCEDURE define_view(name text, version int) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE OR REPLACE VIEW %I AS ' || CASE name
		WHEN 'spend' THEN
			'SELECT parent, count(*), sum(value) + %s AS total FROM orders GROUP BY parent'
		WHEN 'profile' THEN
			'SELECT u.id, u.value + %s AS own, t.value AS team, r.value AS region
			FROM users u LEFT JOIN teams t ON t.id = u.parent
				LEFT JOIN regions r ON r.id = t.parent AND r.value %% 4 <> 0'
		WHEN 'taxed' THEN
			'SELECT id, value + %s + (SELECT sum(value) FROM rates) AS total FROM users'
		END, name, version);
END
$$;
CALL define_view('spend', 0);
CALL define_view('profile', 0);
CALL define_view('taxed', 0);

-- The planner freezes these functions' results into a plan.
CREATE FUNCTION tenant() RETURNS int IMMUTABLE RETURN current_setting('app.tenant')::int;
CREATE FUNCTION top_rate() RETURNS int IMMUTABLE RETURN (SELECT max(value) FROM rates);
CREATE FUNCTION is_2024(at timestamptz) RETURNS boolean STABLE LANGUAGE sql
	AS $$SELECT at >= '2024-01-01'$$;
CREATE VIEW personal AS
	SELECT id, value, current_user, tenant(), top_rate(), is_2024('2024-01-01 00:00+00')
	FROM users;

CREATE TABLE sources (name text, key text, is_unique boolean, is_transparent boolean, weight int);
INSERT INTO sources VALUES
	('users', 'id', true, true, 6),
	('orders', 'parent', false, true, 1),
	('spend', 'parent', true, true, 1),
	('profile', 'id', true, true, 2),
	('taxed', 'id', true, true, 1),
	('personal', 'id', true, false, 2);

CREATE PROCEDURE define_cache(source text) LANGUAGE sql AS $$
	SELECT cache_create(name, key, transparent => is_transparent) FROM sources WHERE name = source;
$$;
CALL define_cache('users');
CALL define_cache('orders');
CALL define_cache('spend');
CALL define_cache('profile');
CALL define_cache('taxed');
CALL define_cache('personal');

-- These are replaced wholesale.  After every commit each has the ids 1 to 4,
-- all of one edition, which never goes down.
CREATE TABLE stock (id int PRIMARY KEY, edition int, label text);
CREATE TABLE shelves (LIKE stock INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TABLE shelves_low PARTITION OF shelves FOR VALUES FROM (1) TO (3);
CREATE TABLE shelves_high PARTITION OF shelves DEFAULT;
CREATE FUNCTION edition(edition int) RETURNS TABLE (id int, edition int, label text)
	LANGUAGE sql AS $$SELECT n, $1, 'item ' || n FROM generate_series(1, 4) n$$;
INSERT INTO stock SELECT * FROM edition(1);
INSERT INTO shelves SELECT * FROM edition(1);
CREATE VIEW offers AS TABLE shelves;
SELECT cache_create(source, 'id', transparent => true)
FROM unnest('{stock, shelves, offers}'::regclass[]) source;

DO $$
BEGIN
	ASSERT ARRAY['spend orders key', 'profile regions join', 'taxed rates all'] <@
		ARRAY(SELECT concat_ws(' ', source, depends_on, scope) FROM cache_dependencies),
		'the views no longer cover every scope';
END
$$;
