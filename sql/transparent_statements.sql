-- The statements that a transparent cache answers.
\getenv top PG_ABS_SRCDIR
\i :top/test/lib/transparent.sql

CREATE FUNCTION in_plpgsql(wanted int) RETURNS bigint LANGUAGE plpgsql AS
	'BEGIN RETURN (SELECT total FROM spend WHERE user_id = wanted); END';
CREATE FUNCTION in_loop() RETURNS SETOF spend LANGUAGE plpgsql AS $$
BEGIN
	FOR wanted IN 1..2 LOOP
		RETURN QUERY SELECT * FROM spend WHERE user_id = wanted;
	END LOOP;
END
$$;
CREATE FUNCTION in_sql(int) RETURNS bigint LANGUAGE sql AS
	'SELECT total FROM spend WHERE user_id = $1';
CREATE FUNCTION in_atomic(int) RETURNS bigint BEGIN ATOMIC
	SELECT total FROM spend WHERE user_id = $1;
END;

PREPARE rails (bigint, bigint) AS
	SELECT "spend".* FROM "spend" WHERE "spend"."user_id" = $1 LIMIT $2;
PREPARE hibernate (bigint) AS
	select s1_0.user_id,s1_0.total from spend s1_0 where s1_0.user_id=$1 fetch first 2 rows only;
PREPARE hibernate_batch (bigint[]) AS
	select s1_0.user_id,s1_0.total from spend s1_0 where s1_0.user_id = any ($1);
PREPARE prisma AS
	SELECT "test"."spend"."total" FROM "test"."spend"
	WHERE ("test"."spend"."user_id" = $1 AND 1=1) LIMIT $2 OFFSET $3;
PREPARE prisma_batch AS
	SELECT "test"."spend"."total" FROM "test"."spend"
	WHERE "test"."spend"."user_id" IN ($1,$2) OFFSET $3;

CREATE TABLE statements (name text, statement text);
INSERT INTO statements VALUES
	('Rails find', 'EXECUTE rails(1, 1)'),
	('Rails exists', 'SELECT 1 AS one FROM "spend" WHERE "spend"."user_id" = 1 LIMIT 1'),
	('Django get', 'SELECT "spend"."total" FROM "spend" WHERE "spend"."user_id" = 1 LIMIT 21'),
	('Django filter', $$SELECT "spend"."total" FROM "spend" WHERE ("spend"."orders" > 0
		AND "spend"."user_id" IN ('1', '2')) ORDER BY "spend"."total" DESC$$),
	('SQLAlchemy get', 'SELECT spend.total AS spend_total FROM spend WHERE spend.user_id = 1::BIGINT'),
	('SQLAlchemy lazy load', 'SELECT spend.total AS spend_total FROM spend WHERE 1 = spend.user_id'),
	('SQLAlchemy count', 'SELECT count(*) AS count_1 FROM
		(SELECT spend.total AS spend_total FROM spend WHERE spend.user_id = 1) AS anon_1'),
	('Hibernate find', 'EXECUTE hibernate(1)'),
	('Hibernate batch', $$EXECUTE hibernate_batch('{1, 2, NULL, NULL}')$$),
	('Prisma findUnique', 'EXECUTE prisma(1, 1, 0)'),
	('Prisma findMany', 'EXECUTE prisma_batch(1, 2, 0)'),

	('no column', 'SELECT FROM spend WHERE user_id = 1'),
	('column aliases', 'SELECT c, c + b, a FROM spend s(a, b, c) WHERE a = 1'),
	('filter', 'SELECT user_id FROM spend WHERE user_id IN (1, 2) AND total > 16'),
	('grouping', 'SELECT orders, max(total) FROM spend WHERE user_id IN (1, 2) GROUP BY ROLLUP (1)'),
	('window', 'SELECT user_id, rank() OVER (ORDER BY total) FROM spend WHERE user_id IN (1, 2)'),
	('set function', 'SELECT unnest(ARRAY[total, orders]) FROM spend WHERE user_id = 1'),
	('scalar subquery', 'SELECT (SELECT total FROM spend WHERE user_id = 1)'),
	('two subqueries', 'SELECT (SELECT name FROM users WHERE id = 1), EXISTS (SELECT FROM spend WHERE user_id = 1)'),
	('PL/pgSQL', 'SELECT in_plpgsql(1), in_plpgsql(2)'),
	('PL/pgSQL loop', 'SELECT * FROM in_loop()'),
	('SQL function', 'SELECT in_sql(1), in_atomic(2)'),

	-- The planner needs the source's own statistics and indexes for the rest.
	('removed join', 'SELECT count(*) FROM spend s LEFT JOIN users u ON u.id = s.orders WHERE s.user_id = 1'),
	('join', 'SELECT o.id, s.total FROM orders o JOIN spend s USING (user_id) WHERE s.user_id = 1'),
	('two caches', 'SELECT name, total FROM users JOIN spend ON user_id = 1 WHERE id = 1'),
	('self join', 'SELECT a.total - b.total FROM spend a, spend b WHERE a.user_id = 1 AND b.user_id = 2'),
	('kept side', 'SELECT s.total, o.id FROM spend s LEFT JOIN orders o ON o.total > s.total
		WHERE s.user_id = 1'),
	('nullable side', 'SELECT o.id, s.total, s FROM orders o
		LEFT JOIN spend s ON s.user_id = 1 AND s.user_id = o.user_id'),
	('full join', 'SELECT o.id, s.* FROM orders o
		FULL JOIN (SELECT total, 7 FROM spend WHERE user_id = 1) s USING (total)'),
	('lateral', 'SELECT id, s.* FROM orders o LEFT JOIN LATERAL
		(SELECT total - o.total FROM spend WHERE user_id = 1 AND o.id < 3) s ON true'),
	('correlated', 'SELECT id, (SELECT total FROM spend WHERE user_id = 1 AND orders > o.id) FROM orders o'),
	('EXISTS', 'SELECT id FROM orders o WHERE EXISTS (SELECT FROM spend WHERE user_id = 1 AND orders = o.id)'),
	('NOT IN', 'SELECT id FROM orders WHERE id NOT IN (SELECT orders FROM spend WHERE user_id = 1)'),
	('CTE', 'WITH s AS (SELECT * FROM spend WHERE user_id = 1) SELECT total FROM s'),
	('CTE read twice', 'WITH s AS (SELECT total FROM spend WHERE user_id = 1) SELECT * FROM s, s t'),
	('recursive CTE', 'WITH RECURSIVE r(n) AS (SELECT 0::bigint UNION
		SELECT n + total FROM r, spend WHERE user_id = 1 AND n < 20) TABLE r'),
	('UNION', 'SELECT total FROM spend WHERE user_id = 1 UNION SELECT total FROM spend WHERE user_id = 2'),
	('UNION ALL', 'SELECT s FROM spend s WHERE user_id = 1 UNION ALL SELECT s FROM spend s WHERE user_id = 2');

SELECT name, same(statement) FROM statements;

-- After a write, the first statement misses, and all have the new rows.
INSERT INTO orders VALUES (4, 1, 10);
SELECT name, same(statement) FROM statements;

\i :top/test/lib/regress_end.sql
