-- Indirect writes reach the caches on tables, partitioned tables and views, and
-- drop only the keys that they change.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/regress_begin.sql
\i :top/test/lib/shop.sql
SET search_path = test, shop, public;

CREATE PROCEDURE write(statement text, preparation text DEFAULT '', INOUT result text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL open_shop();
	EXECUTE preparation;
	COMMIT;
	ASSERT health() = 'exact and hitting';
	EXECUTE statement;
	PERFORM lookups();
	COMMIT;
	result := dropped();
END
$$;

-- MERGE, ON CONFLICT and WITH
CALL write($$MERGE INTO orders USING (VALUES (102), (202)) v (id) ON orders.id = v.id
	WHEN MATCHED THEN UPDATE SET total = 0
	WHEN NOT MATCHED THEN INSERT VALUES (v.id, 3, 40)$$);
CALL write($$MERGE INTO orders USING (VALUES (102)) v (id) ON orders.id = v.id
	WHEN MATCHED THEN UPDATE SET id = 202, user_id = 3$$);
CALL write($$INSERT INTO orders VALUES (102, 3, 0)
	ON CONFLICT (id) DO UPDATE SET user_id = excluded.user_id$$);
CALL write($$INSERT INTO users VALUES (1, 'twin'), (3, 'Cy') ON CONFLICT DO NOTHING$$);
CALL write($$WITH gone AS (DELETE FROM tags WHERE id = 2 RETURNING note)
	UPDATE cities SET city = note FROM gone WHERE id = 11$$);

-- Foreign keys
\set cascade 'ALTER TABLE orders ADD FOREIGN KEY (user_id) REFERENCES users ON UPDATE CASCADE ON DELETE CASCADE'
CALL write('UPDATE users SET id = 3 WHERE id = 2', :'cascade');
CALL write('DELETE FROM users WHERE id = 1', :'cascade');
CALL write('SET LOCAL client_min_messages = warning; TRUNCATE users CASCADE', :'cascade');
CALL write('DELETE FROM cities WHERE id = 12',
	'ALTER TABLE users ADD FOREIGN KEY (city_id) REFERENCES cities ON DELETE SET NULL');
CALL write('DELETE FROM users WHERE id = 2', $$ALTER TABLE orders ALTER user_id SET DEFAULT 1,
	ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE SET DEFAULT$$);

-- Views that take writes: by themselves, through a rule, and through a trigger.
CREATE FUNCTION rename_city() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN UPDATE cities SET city = 'Bern' WHERE id = 12; RETURN NEW; END $$;
CALL write($$UPDATE names SET name = 'Bo' WHERE id = 2$$,
	$$CREATE VIEW shop.names AS SELECT id, name FROM users;
	SELECT cache_create('names', key => 'id')$$);
CALL write('INSERT INTO spend VALUES (3, 40)', $$CREATE RULE add AS ON INSERT TO spend
	DO INSTEAD INSERT INTO orders VALUES (202, NEW.user_id, NEW.sum)$$);
CALL write($$UPDATE homes SET city = 'Bern' WHERE id = 2$$, $$CREATE TRIGGER move
	INSTEAD OF UPDATE ON homes FOR EACH ROW EXECUTE FUNCTION rename_city()$$);

-- A deferred trigger writes a table that the transaction had not touched.
CALL write('DELETE FROM tags WHERE id = 1', $$CREATE CONSTRAINT TRIGGER late
	AFTER DELETE ON tags INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION rename_city()$$);

-- As a replica, with a row that changes both its partition and its key.
CALL write($$SET LOCAL session_replication_role = replica;
	UPDATE orders SET id = 202, user_id = 3 WHERE id = 102$$);

-- COPY FREEZE makes rows visible to every snapshot.
BEGIN;
TRUNCATE new_orders;
COPY new_orders FROM stdin (FREEZE);
203	2	50
\.
COMMIT;
SELECT dropped();

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
\i :top/test/lib/regress_end.sql
