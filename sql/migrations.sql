-- A cache follows changes to its table, and bypasses while it cannot.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE address AS (city text);
CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users VALUES (1, 'Ada');
SELECT cache_create('users', bloom => false);
PREPARE one AS SELECT look('users', '1'), cache_get(NULL::users, 1)::text;
PREPARE state AS SELECT source, key, state, reason FROM cache_definitions;
EXECUTE one;

-- Columns
ALTER TABLE users ADD mood mood DEFAULT 'sad', ADD home address;
EXECUTE one;
ALTER TABLE users RENAME name TO nickname;
EXECUTE one;
ALTER TABLE users ALTER nickname TYPE text USING upper(nickname);
EXECUTE one;
BEGIN;
ALTER TABLE users DROP nickname;
EXECUTE one;
ROLLBACK;
EXECUTE one;

-- Their types
UPDATE users SET home = ROW('Oslo');
EXECUTE one;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
EXECUTE one;
ALTER TYPE address ADD ATTRIBUTE zip int;
EXECUTE one;
ALTER TYPE address RENAME ATTRIBUTE city TO town;
EXECUTE one;
ALTER TABLE users DROP mood, DROP home;
EXECUTE one;

-- The key's name passes to another column.
ALTER TABLE users RENAME id TO user_id;
ALTER TABLE users ADD id int DEFAULT 7;
EXECUTE state;
EXECUTE one;
UPDATE users SET nickname = 'Ann';
EXECUTE one;
ALTER TABLE users DROP id;

-- The key's type
ALTER TABLE users ALTER user_id TYPE bigint;
EXECUTE one;
ALTER TABLE users ALTER user_id TYPE numeric;
EXECUTE one;
UPDATE users SET nickname = 'Amy';
EXECUTE one;

-- The table's name and storage
ALTER TABLE users RENAME TO people;
SELECT look('people', '1');
UPDATE people SET nickname = 'Ada';
SELECT look('people', '1');
ALTER TABLE people RENAME TO users;
VACUUM FULL users;
ALTER TABLE users DROP CONSTRAINT users_pkey;
EXECUTE one;
INSERT INTO users VALUES (1, 'twin');
SELECT look('users', '1');
DELETE FROM users WHERE nickname = 'twin';
EXECUTE one;

-- Disabled triggers, as fixtures and restores leave them.
ALTER TABLE users DISABLE TRIGGER ALL;
EXECUTE state;
EXECUTE one;
UPDATE users SET nickname = 'unseen';
EXECUTE one;
ALTER TABLE users ENABLE TRIGGER ALL;
EXECUTE state;
EXECUTE one;
SET session_replication_role = replica;
UPDATE users SET nickname = 'replica';
RESET session_replication_role;
EXECUTE one;
BEGIN;
ALTER TABLE users DISABLE TRIGGER USER;
UPDATE users SET nickname = 'hidden';
ALTER TABLE users ENABLE TRIGGER USER;
COMMIT;
EXECUTE one;

-- A dropped trigger
SELECT tgname FROM pg_trigger WHERE tgrelid = 'users'::regclass \gset
DROP TRIGGER :"tgname" ON users;
EXECUTE state;
UPDATE users SET nickname = 'Ada';
EXECUTE one;
SELECT cache_create('users', key => 'user_id', bloom => false);
EXECUTE one;

-- An inheritance child has no trigger.
CREATE TABLE admins () INHERITS (users);
INSERT INTO admins VALUES (1, 'root');
SELECT look('users', '1');
DROP TABLE admins;
EXECUTE one;

-- Without its key a cache cannot answer, but the table still takes writes.
ALTER TABLE users DROP user_id;
SELECT state, reason FROM cache_definitions;
UPDATE users SET nickname = 'Bea';
SELECT error_of($$SELECT cache_get('users', 1)$$);
SELECT cache_create('users', key => 'nickname');
SELECT look('users', $$'Bea'$$);

-- DROP EXTENSION needs no CASCADE, and leaves nothing behind.
DROP EXTENSION cachethru;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'users'::regclass;
SELECT count(*) FROM pg_seclabel WHERE provider = 'cachethru';
SELECT to_regnamespace('cachethru') IS NULL;
UPDATE users SET nickname = 'Cy';
CREATE EXTENSION cachethru SCHEMA public;
SELECT count(*) FROM cache_definitions;
SELECT cache_create('users', key => 'nickname', bloom => false);
SELECT look('users', $$'Bea'$$);

\i :top/test/lib/regress_end.sql
