-- Every kind of write drops what it changes, and leaves the rest.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql

CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bea');
SELECT cache_create('users', bloom => false);
PREPARE keys AS SELECT look('users', id::text) FROM generate_series(1, 3) id;
EXECUTE keys;

UPDATE users SET name = 'Ann' WHERE id = 1;
EXECUTE keys;
INSERT INTO users VALUES (3, 'Cy');
EXECUTE keys;
DELETE FROM users WHERE id = 3;
EXECUTE keys;
UPDATE users SET id = 3 WHERE id = 1;
EXECUTE keys;
INSERT INTO users VALUES (3, 'Cy') ON CONFLICT (id) DO UPDATE SET name = excluded.name;
EXECUTE keys;
COPY users FROM stdin;
1	Ada
\.
EXECUTE keys;
MERGE INTO users USING (VALUES (3)) v (id) ON users.id = v.id WHEN MATCHED THEN DELETE;
EXECUTE keys;
SET session_replication_role = replica;
UPDATE users SET name = 'Amy' WHERE id = 1;
RESET session_replication_role;
EXECUTE keys;

-- These change nothing, and drop nothing.
UPDATE users SET name = 'nobody' WHERE id = 7;
SELECT id FROM users WHERE id = 1 FOR UPDATE;
BEGIN;
DELETE FROM users;
ROLLBACK;
EXECUTE keys;

-- A transaction reads its own writes, and stores none of them.
BEGIN;
UPDATE users SET name = 'mine' WHERE id = 1;
INSERT INTO users VALUES (3, 'mine');
EXECUTE keys;
SELECT reason FROM cache_explain('users', 1);
ROLLBACK;
EXECUTE keys;

-- A write to another table does not turn the cache off.
CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE);
SELECT cache_create('posts', key => 'user_id', bloom => false);
SELECT look('users', '2');
BEGIN;
INSERT INTO posts VALUES (1, 1), (2, 2), (3, 2);
SELECT look('users', '2');
COMMIT;

-- A row that moves between keys, and a cascade.
PREPARE posts AS SELECT look('posts', id::text) FROM generate_series(1, 2) id;
EXECUTE posts;
UPDATE posts SET user_id = 1 WHERE id = 3;
EXECUTE posts;
DELETE FROM users WHERE id = 2;
EXECUTE posts;
UPDATE posts SET user_id = NULL;
EXECUTE posts;
DROP TABLE posts;

-- A trigger that changes the key, and one that fires at commit.
CREATE FUNCTION renumber() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN NEW.id := 3; RETURN NEW; END $$;
CREATE FUNCTION rename_first() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN UPDATE users SET name = 'late' WHERE id = 1; RETURN NULL; END $$;
CREATE TRIGGER zzz BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION renumber();
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON users INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION rename_first();
EXECUTE keys;
INSERT INTO users VALUES (100, 'Cy');
EXECUTE keys;
DROP TRIGGER zzz ON users;
DROP TRIGGER late ON users;

-- A procedure that commits between its reads, at one call site.
DO $$
BEGIN
	FOR round IN 1..2 LOOP
		RAISE INFO '% %', cache_get('users', 1), look('users', '1');
		UPDATE users SET name = 'round ' || round WHERE id = 1;
		RAISE INFO '% %', cache_get('users', 1), look('users', '1');
		COMMIT;
	END LOOP;
END
$$;

-- A cursor keeps its snapshot.
SELECT look('users', '1');
BEGIN;
DECLARE old CURSOR FOR SELECT cache_get('users', 1) FROM generate_series(1, 2);
FETCH old;
UPDATE users SET name = 'Ada' WHERE id = 1;
FETCH old;
COMMIT;

-- More keys than a transaction keeps track of.
EXECUTE keys;
INSERT INTO users SELECT n, 'bulk' FROM generate_series(100000, 2, -1) n WHERE n <> 3;
EXECUTE keys;

TRUNCATE users;
EXECUTE keys;

-- cache_invalidate takes effect when it commits.
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bea');
EXECUTE keys;
SELECT cache_invalidate('users', 1), cache_invalidate('users', ' 3 '),
	cache_invalidate('users', NULL);
EXECUTE keys;
BEGIN;
SELECT cache_invalidate('users');
SELECT look('users', '1');
ROLLBACK;
EXECUTE keys;
SELECT cache_invalidate('users');
SELECT entries, bytes FROM cache_stats;
EXECUTE keys;

CREATE TABLE seats (aisle text, seat int, PRIMARY KEY (aisle, seat));
INSERT INTO seats VALUES ('a', 1), ('a', 2);
SELECT cache_create('seats');
SELECT look('seats', $$'a', 1$$), look('seats', $$'a', 2$$);
SELECT cache_invalidate('seats', 'a', 2);
SELECT look('seats', $$'a', 1$$), look('seats', $$'a', 2$$);

\i :top/test/lib/regress_end.sql
