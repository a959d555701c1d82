-- A kept plan decides afresh each time that it runs.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql

CREATE ROLE regress_ada;
CREATE ROLE regress_bob;
CREATE VIEW personal AS SELECT id, current_user AS who, current_setting('app.tenant') AS tenant,
	timestamptz '2024-01-01 00:00+00'::date - date '2023-12-31' AS day FROM users;
GRANT SELECT ON personal TO PUBLIC;
CALL make_transparent('personal', 'id');

PREPARE spend (int) AS SELECT total FROM spend WHERE user_id = $1;
PREPARE users (int) AS SELECT u::text FROM users u WHERE id = $1;
PREPARE personal (int) AS SELECT * FROM personal WHERE id = $1;
\set spend 'SELECT same(''EXECUTE spend(1)'', ''SELECT total FROM spend WHERE user_id = 1'')'
\set users 'SELECT same(''EXECUTE users(1)'', ''SELECT u::text FROM users u WHERE id = 1'')'
\set personal 'SELECT same(''EXECUTE personal(1)'', ''SELECT * FROM personal WHERE id = 1'')'

-- Writes: to another key, to this one, uncommitted, and rolled back.
:spend;
EXECUTE spend(2);
EXECUTE spend(NULL);
UPDATE orders SET total = 21 WHERE id = 3;
:spend;
UPDATE orders SET total = 11 WHERE id = 1;
:spend;
BEGIN;
DELETE FROM orders WHERE id = 1;
:spend;
ROLLBACK;
:spend;
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
:spend;
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE;
:spend;
COMMIT;

SET cachethru.enabled = off;
:spend;
UPDATE orders SET total = 12 WHERE id = 1;
RESET cachethru.enabled;
:spend;

-- Roles and settings.
SET app.tenant = 'north';
SET TimeZone = 'UTC';
SET ROLE regress_ada;
:personal;
SET ROLE regress_bob;
:personal;
SET app.tenant = 'south';
:personal;
SET TimeZone = 'America/New_York';
:personal;
RESET ROLE;

-- A key that is computed from a setting is not frozen into the plan.
PREPARE current AS SELECT name FROM users WHERE id = current_setting('app.person')::int;
SET app.person = 1;
SELECT same('EXECUTE current', 'SELECT name FROM users WHERE id = 1');
SET app.person = 2;
SELECT same('EXECUTE current', 'SELECT name FROM users WHERE id = 2');

-- Dropping and redefining the cache.
SELECT cache_drop('spend');
UPDATE orders SET total = 13 WHERE id = 1;
:spend;
CALL make_transparent('spend', 'user_id');
:spend;
CALL make_transparent('spend', 'orders');
SELECT same('SELECT total FROM spend WHERE orders = 1');
:spend;
SELECT cache_create('spend', key => 'user_id');
:spend;
CALL make_transparent('spend', 'user_id');
:spend;
BEGIN;
SELECT cache_drop('spend');
:spend;
ROLLBACK;
:spend;

-- DDL on the source, and beneath it.
CREATE OR REPLACE VIEW spend AS
	SELECT user_id, count(*) AS orders, -sum(total) AS total, 1 AS more FROM orders GROUP BY user_id;
:spend;
TRUNCATE orders;
:spend;
DROP VIEW personal;
:users;
ALTER TABLE users DROP active, ADD score int DEFAULT 5;
:users;
ALTER TABLE users ALTER id TYPE int USING 4 - id;
:users;
ALTER TABLE users RENAME TO former;
CREATE TABLE users (LIKE former);
:users;

SET plan_cache_mode = force_custom_plan;
:spend;
INSERT INTO orders VALUES (1, 1, 1);
:spend;

\i :top/test/lib/regress_end.sql
DROP ROLE regress_ada, regress_bob;
