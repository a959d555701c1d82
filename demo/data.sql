-- The data of the tour, the shell and the benchmark.

-- A million rows of about 100 bytes.
CREATE TABLE users (id bigint, name text, email text, karma int, bio text);
INSERT INTO users
SELECT i, 'User ' || i, 'user' || i || '@example.com', i % 1000, left(md5(i::text), 28)
FROM generate_series(1, 1000000) i;
ALTER TABLE users ADD PRIMARY KEY (id);

-- 200 orders for each of the first 5,000 users, interleaved as they would arrive.
CREATE TABLE orders (id bigint, user_id bigint, product int, total numeric(10, 2));
INSERT INTO orders
SELECT i, (i - 1) % 5000 + 1, i % 7, (i % 9973) / 100.0
FROM generate_series(1, 1000000) i;
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE INDEX ON orders (user_id);

CREATE VIEW spend AS
SELECT user_id, count(*), sum(total) FROM orders GROUP BY user_id;

VACUUM (FREEZE, ANALYZE) users, orders;
