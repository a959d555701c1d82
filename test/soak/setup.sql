-- The sources that soak.pl reads and writes.

SET client_min_messages = warning;
CREATE EXTENSION cachethru;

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

CREATE TABLE sources (name text, key text, is_unique boolean, weight int);
INSERT INTO sources VALUES
	('users', 'id', true, 6),
	('orders', 'parent', false, 1),
	('spend', 'parent', true, 1),
	('profile', 'id', true, 2),
	('taxed', 'id', true, 1);

CREATE PROCEDURE define_cache(source text) LANGUAGE sql AS $$
	SELECT cache_create(name, key, transparent => true) FROM sources WHERE name = source;
$$;
CALL define_cache('users');
CALL define_cache('orders');
CALL define_cache('spend');
CALL define_cache('profile');
CALL define_cache('taxed');

DO $$
BEGIN
	ASSERT ARRAY['spend orders key', 'profile regions join', 'taxed rates all'] <@
		ARRAY(SELECT concat_ws(' ', source, depends_on, scope) FROM cache_dependencies),
		'the views no longer cover every scope';
END
$$;
