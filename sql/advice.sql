-- Each row of cache_advice comes with its cause and goes with its fix; and what
-- else monitoring relies on.  506_advice has the rows that need a small server.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE orders (id int PRIMARY KEY, user_id int, total int);
INSERT INTO orders SELECT n, n % 10, 1 FROM generate_series(1, 100) n;
CREATE VIEW spend AS SELECT user_id, sum(total) FROM orders GROUP BY user_id;
CREATE VIEW problems AS SELECT source, problem FROM cache_advice ORDER BY 1, 2;

-- no index
SELECT cache_create('spend', key => 'user_id');
TABLE cache_advice;
CREATE INDEX ON orders (user_id);
TABLE problems;

-- bypassed
ALTER TABLE orders DISABLE TRIGGER cachethru_orders;
TABLE cache_advice;
ALTER TABLE orders ENABLE ALWAYS TRIGGER cachethru_orders;
TABLE problems;
SELECT look('spend', '1');

-- saves no time
SELECT cache_stats_reset('spend');
SET cachethru.enabled = off;
SELECT count(cache_get('spend', n % 10)) FROM generate_series(1, 200) n;
RESET cachethru.enabled;
TABLE cache_advice;
SELECT count(cache_get('spend', n % 10)) FROM generate_series(1, 200000) n;
TABLE problems;
SELECT cache_drop('spend');

-- often bypassed names the commonest reason, and cache_bypasses has them all
SELECT cache_create('spend', key => 'user_id');
SELECT count(cache_get('spend', NULL::int)) FROM generate_series(1, 30);
BEGIN;
UPDATE orders SET total = 2 WHERE id = 1;
SELECT count(cache_get('spend', n % 10)) FROM generate_series(1, 70) n;
ROLLBACK;
SELECT source, reason, bypasses FROM cache_bypasses ORDER BY bypasses;
SELECT advice FROM cache_advice WHERE problem = 'often bypassed';
SELECT count(cache_get('spend', n % 10)) FROM generate_series(1, 1000) n;
SELECT hits, bypasses FROM cache_stats;
SELECT count(*) FROM cache_advice WHERE problem = 'often bypassed';
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT count(*) FROM cache_bypasses;
RESET ROLE;
DROP ROLE regress_stranger;
SELECT cache_stats_reset('spend');
SELECT count(*) FROM cache_bypasses;
SELECT cache_drop('spend');

-- scope all, but only once writes cost hits
CREATE TABLE tiers (low int PRIMARY KEY, name text);
INSERT INTO tiers VALUES (0, 'basic');
CREATE VIEW tiered AS SELECT id, name FROM orders JOIN tiers ON total >= low;
SELECT cache_create('tiered', key => 'id');
SELECT look('tiered', '1');
TABLE problems;
UPDATE tiers SET name = 'plain';
SELECT look('tiered', '1');
TABLE cache_advice;
CREATE OR REPLACE VIEW tiered AS SELECT id, name FROM orders JOIN tiers ON user_id = low;
SELECT look('tiered', '10');
TABLE problems;

-- pg_monitor reads every view, and sees caches that it does not own.
CREATE VIEW members AS
	SELECT classid, objid FROM pg_depend
	WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'cachethru');
CREATE ROLE regress_monitor IN ROLE pg_monitor;
GRANT SELECT ON members TO regress_monitor;
ALTER TABLE tiers DISABLE TRIGGER cachethru_tiers;
SET ROLE regress_monitor;
SELECT relname, error_of('TABLE ' || relname) FROM members JOIN pg_class c ON c.oid = objid
WHERE classid = 'pg_class'::regclass ORDER BY 1;
SELECT source, hits > 0 FROM cache_stats;
SELECT source, problem FROM cache_advice;
RESET ROLE;
REVOKE SELECT ON members FROM regress_monitor;
DROP ROLE regress_monitor;

-- Every object has a comment, but for the types that come with views.
SELECT count(*) > 30,
	string_agg(pg_describe_object(classid, objid, 0), ', ')
		FILTER (WHERE obj_description(objid, classid::regclass::name) IS NULL)
FROM members WHERE classid <> 'pg_type'::regclass;

\i :top/test/lib/regress_end.sql
