-- Which tables carry a view's key, and what a write to each drops.
\getenv root PG_ABS_SRCDIR
\i :root/test/lib/views.sql

CREATE TABLE users (id int PRIMARY KEY, name text, score int);
CREATE TABLE orders (id int, user_id bigint, total int);
CREATE TABLE notes (user_id smallint, body text);
INSERT INTO users VALUES (1, 'Ada', 10), (2, 'Bob', 20), (3, 'Cy', 30);
INSERT INTO orders VALUES (1, 1, 5), (2, 1, 6), (3, 2, 7), (4, 3, 8), (5, NULL, 9);
INSERT INTO notes VALUES (1, 'a'), (2, 'b');

CREATE VIEW spend AS SELECT user_id, sum(total) FROM orders GROUP BY user_id;
CREATE TABLE cases (place serial, name text, query text);
INSERT INTO cases (name, query) VALUES
	('filter', 'SELECT user_id, total FROM orders WHERE total > 5'),
	('group', 'SELECT user_id, count(*) FROM orders GROUP BY 1 HAVING sum(total) > 7'),
	('inner_join', 'SELECT u.id, total FROM users u JOIN orders ON user_id = u.id'),
	('comma_join', 'SELECT user_id, name FROM users u, orders WHERE u.id = user_id'),
	('left_join', 'SELECT u.id, name, sum(total) FROM users u
		LEFT JOIN orders ON user_id = u.id GROUP BY u.id'),
	('right_join', 'SELECT u.id, total FROM orders RIGHT JOIN users u ON user_id = u.id'),
	('full_using', 'SELECT user_id, total, body FROM orders FULL JOIN notes USING (user_id)'),
	('three_tables', 'SELECT u.id, total, body FROM users u JOIN orders ON user_id = u.id
		LEFT JOIN notes USING (user_id)'),
	('self_join', 'SELECT a.user_id, b.total FROM orders a JOIN orders b USING (user_id)'),
	('correlated', 'SELECT id, (SELECT sum(total) FROM orders WHERE user_id = u.id) FROM users u'),
	('lateral_limit', 'SELECT id, total FROM users u, LATERAL (SELECT total FROM orders
		WHERE user_id = u.id ORDER BY total DESC LIMIT 1) o'),
	('not_exists', 'SELECT id FROM users u WHERE NOT EXISTS
		(SELECT FROM orders WHERE user_id = u.id AND total > 50)'),
	('in_list', 'SELECT id FROM users WHERE id IN (SELECT user_id FROM orders WHERE total > 50)'),
	('partition_by', 'SELECT user_id, sum(total) OVER (PARTITION BY user_id) FROM orders'),
	('distinct_key', 'SELECT DISTINCT ON (user_id) user_id, total FROM orders ORDER BY 1, 2 DESC'),
	('cte_twice', 'WITH o AS (SELECT user_id, total FROM orders)
		SELECT user_id, a.total + b.total FROM o a JOIN o b USING (user_id)'),
	('nested_view', 'SELECT id, sum FROM users LEFT JOIN spend ON user_id = id'),
	('union_all', 'SELECT id, score FROM users UNION ALL SELECT user_id, total FROM orders'),
	('except_arm', 'SELECT id FROM users EXCEPT SELECT user_id FROM orders WHERE total > 50'),
	-- In the rest, one user's orders can change another user's result.
	('limit_all', 'SELECT user_id, total FROM orders ORDER BY total DESC, id LIMIT 2'),
	('rank_all', 'SELECT user_id, rank() OVER (ORDER BY total DESC) FROM orders'),
	('distinct_other', 'SELECT DISTINCT ON (total > 0) user_id FROM orders
		ORDER BY total > 0, total DESC'),
	('uncorrelated', 'SELECT id, (SELECT max(total) FROM orders) FROM users'),
	('inequality', 'SELECT u.id, sum(total) FROM users u JOIN orders ON user_id <= u.id GROUP BY 1'),
	('not_in', 'SELECT id FROM users WHERE id NOT IN (SELECT user_id FROM orders WHERE total > 50)'),
	('one_of_two', 'SELECT user_id, total - (SELECT max(total) FROM orders) FROM orders'),
	('key_is_aggregate', 'SELECT min(user_id), max(total) FROM orders');

\set ECHO none
SELECT format('CREATE VIEW %I (k) AS %s', name, query),
	   format($$SELECT FROM cache_create(%L, key => 'k')$$, name) FROM cases \gexec
\set ECHO all
CREATE VIEW all_outcomes AS
	SELECT outcomes, string_agg(name, ' ' ORDER BY place)
	FROM cases, outcomes(name::regclass) GROUP BY 1 ORDER BY 1;

SELECT name, scopes(name::regclass) FROM cases ORDER BY place;
TABLE all_outcomes;
TABLE all_outcomes;
INSERT INTO orders VALUES (6, 2, 100);
TABLE all_outcomes;
UPDATE orders SET user_id = 3 WHERE id = 6;
TABLE all_outcomes;
UPDATE orders SET user_id = NULL WHERE id = 6;
TABLE all_outcomes;
DELETE FROM orders WHERE user_id IS NULL;
TABLE all_outcomes;
DELETE FROM users WHERE id = 1;
TABLE all_outcomes;
INSERT INTO notes VALUES (3, 'c');
TABLE all_outcomes;

-- All those caches share one trigger on each table.
TABLE triggers;

-- A notice names each table with scope all, and no other.
RESET client_min_messages;
SELECT FROM cache_create('uncorrelated', key => 'k');
SELECT FROM cache_create('correlated', key => 'k');

-- A table that carries part of a composite key drops the keys with that part.
CREATE VIEW lines AS SELECT user_id, o.id, name, total FROM orders o JOIN users u ON u.id = user_id;
SELECT FROM cache_create('lines', key => 'user_id, id');
SELECT scopes('lines');
INSERT INTO orders VALUES (7, 2, 1);
CREATE VIEW three_lines AS SELECT string_agg(outcome, ' ')
	FROM (VALUES (2, 3), (2, 7), (3, 4)) k (u, o), look('lines', u, o);
TABLE three_lines;
UPDATE orders SET total = 2 WHERE id = 7;
TABLE three_lines;
UPDATE users SET name = 'Bo' WHERE id = 2;
TABLE three_lines;

:clean_up;
