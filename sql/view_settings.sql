-- Entries are kept apart by the role and the settings that they depend on.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE ROLE regress_ann;
CREATE ROLE regress_ben;
ALTER DEFAULT PRIVILEGES IN SCHEMA test GRANT SELECT ON TABLES TO PUBLIC;
CREATE TABLE docs (id int, owner name, tenant text, at timestamptz, ratio float8);
INSERT INTO docs VALUES (1, 'regress_ann', 'a', '2020-01-01 23:00+00', 1 / 3.0),
	(1, 'regress_ben', 'b', '2020-01-02 01:00+00', 0.5);

CREATE VIEW shared AS SELECT id, count(*) FROM docs GROUP BY id;
CREATE VIEW mine AS SELECT id, tenant FROM docs WHERE owner = current_user;
CREATE VIEW login AS SELECT id, tenant FROM docs WHERE owner = session_user;
CREATE VIEW tenants AS SELECT id, owner FROM docs WHERE tenant = current_setting('app.tenant', true);
CREATE VIEW days AS SELECT id,
	json_agg(to_char(date_trunc('day', at), 'MM-DD') ORDER BY at), concat(min(at), ' ', min(ratio))
	FROM docs GROUP BY id;
SELECT count(cache_create(name::regclass, key => 'id'))
FROM unnest('{shared, mine, login, tenants, days}'::text[]) name;

CREATE VIEW by_role AS SELECT name, outcome, value
	FROM unnest('{shared, mine}'::text[]) name, look(name::regclass, 1);
SET ROLE regress_ann;
TABLE by_role;
SET ROLE regress_ben;
TABLE by_role;
SET ROLE regress_ann;
TABLE by_role;
RESET ROLE;

SET SESSION AUTHORIZATION regress_ann;
SELECT * FROM look('login', 1);
SET SESSION AUTHORIZATION regress_ben;
SELECT * FROM look('login', 1);
SELECT * FROM look('login', 1);
RESET SESSION AUTHORIZATION;

-- A setting can change within a statement.
SELECT * FROM look('tenants', 1);
CREATE VIEW by_tenant AS SELECT set_config('app.tenant', tenant, false), cache_get('tenants', 1)
	FROM unnest('{a, b, c, a, b, c}'::text[]) tenant;
TABLE by_tenant;
SELECT hits + negative_hits, misses FROM cache_stats WHERE source = 'tenants'::regclass;

-- A write, or cache_invalidate, drops the key for every setting.
UPDATE docs SET tenant = translate(tenant, 'ab', 'bc');
TABLE by_tenant;
SELECT FROM cache_invalidate('tenants', 1);
TABLE by_tenant;
SELECT hits + negative_hits, misses FROM cache_stats WHERE source = 'tenants'::regclass;

SET DateStyle = ISO, MDY;
SET TimeZone = 'UTC';
SELECT * FROM look('days', 1);
SET TimeZone = 'Asia/Tokyo';
SELECT * FROM look('days', 1);
SET DateStyle = German;
SELECT * FROM look('days', 1);
SET extra_float_digits = -10;
SELECT * FROM look('days', 1);
SET DateStyle = ISO, MDY;
SET TimeZone = 'UTC';
RESET extra_float_digits;
SELECT * FROM look('days', 1);

-- search_path decides what the text of a function means.  One role's meaning
-- reaches no other role, even one whose search_path reads the same.
CREATE FUNCTION label(int) RETURNS text LANGUAGE sql IMMUTABLE AS $$SELECT 'usual'$$;
CREATE FUNCTION by_text(int) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT label($1)';
CREATE FUNCTION by_own_path(int) RETURNS text LANGUAGE sql IMMUTABLE
	SET search_path = test AS 'SELECT label($1)';
CREATE FUNCTION by_tree(int) RETURNS text IMMUTABLE RETURN label($1);
CREATE SCHEMA AUTHORIZATION regress_ann;
CREATE FUNCTION regress_ann.label(int) RETURNS text LANGUAGE sql IMMUTABLE AS $$SELECT 'hers'$$;
CREATE VIEW labels AS SELECT DISTINCT id, by_text(id), by_own_path(id), by_tree(id) FROM docs;
SELECT FROM cache_create('labels', key => 'id');
SET search_path = "$user", test, public;
SET ROLE regress_ann;
SELECT * FROM look('labels', 1);
SET ROLE regress_ben;
SELECT * FROM look('labels', 1);
SET ROLE regress_ann;
SELECT * FROM look('labels', 1);
SET search_path = test, public;
SELECT * FROM look('labels', 1);
RESET ROLE;

-- A name may also come to mean a table that has no trigger, or a temporary one.
CREATE TABLE rates AS SELECT 1 AS rate;
CREATE FUNCTION rate() RETURNS int LANGUAGE sql STABLE AS 'SELECT rate FROM rates';
CREATE VIEW rated AS SELECT DISTINCT id, rate() FROM docs;
SELECT FROM cache_create('rated', key => 'id');
CREATE TABLE regress_ann.rates AS SELECT 2 AS rate;
SELECT * FROM look('rated', 1);
SET search_path = regress_ann, test, public;
SELECT * FROM look('rated', 1);
SET search_path = test, public;
SELECT * FROM look('rated', 1);
CREATE TEMP TABLE rates AS SELECT 3 AS rate;
SELECT * FROM look('rated', 1);
DROP TABLE pg_temp.rates;
SELECT value FROM look('rated', 1);
SELECT * FROM look('rated', 1);

DROP SCHEMA regress_ann CASCADE;

:clean_up;
DROP ROLE regress_ann, regress_ben;
