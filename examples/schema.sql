-- The tables that the examples read.
CREATE EXTENSION IF NOT EXISTS cachethru;

CREATE TABLE users (id bigint PRIMARY KEY, name text);
CREATE TABLE stock (shop_id integer, sku text, quantity integer, PRIMARY KEY (shop_id, sku));
INSERT INTO users VALUES (42, 'Ada'), (43, 'Grace');
INSERT INTO stock VALUES (1, 'tea', 12);

SELECT cache_create('users'), cache_create('stock');
