# Commits that happen while a view's entry is being loaded.

setup
{
	CREATE TABLE users (id int, name text);
	CREATE TABLE orders (user_id int, total int);
	CREATE TABLE rates (rate int);
	INSERT INTO users VALUES (1, 'Ada'), (2, 'Bob');
	INSERT INTO orders VALUES (1, 10), (2, 20);
	INSERT INTO rates VALUES (1);

	-- A load stops here for as long as the gate is closed.
	CREATE TABLE gate ();
	CREATE FUNCTION gate(value text) RETURNS text IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN PERFORM FROM gate; RETURN value; END';
	CREATE VIEW spend AS SELECT id, gate(name) AS name,
		(SELECT sum(total) FROM orders WHERE user_id = id) * (TABLE rates) AS sum FROM users;
	SELECT cache_create('spend', key => 'id', trust_immutable => true);
}

teardown
{
	DROP TABLE users, orders, rates, gate CASCADE;
	DROP FUNCTION gate;
}

session loader
step l_begin  { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step l_load   { SELECT outcome, value FROM cache_explain('spend', 1); }
step l_batch  { SELECT cache_get_many('spend', ARRAY[1, 2]); }
step l_commit { COMMIT; }

session writer
step w_begin  { BEGIN; }
step w_key    { INSERT INTO orders VALUES (1, 1); }
step w_other  { INSERT INTO orders VALUES (2, 1); }
step w_all    { UPDATE rates SET rate = 2; }
step w_commit { COMMIT; }

session keeper
step close { BEGIN; LOCK gate; }
step open  { ROLLBACK; }

session reader
step r_look { SELECT outcome, value, value::text = to_json(s)::text AS is_right
              FROM spend s, cache_explain('spend', id) ORDER BY id; }

# The loader gets its snapshot's rows, and nobody else does.
permutation close l_load w_key open r_look r_look
permutation close l_load w_all open r_look r_look
permutation close w_begin w_key l_load w_commit open r_look r_look

# A write to another key spoils nothing, in a batch either.
permutation close l_load w_other open r_look
permutation close l_batch w_other open r_look

# An entry that was loaded beside an open write lasts until that commits.
permutation w_begin w_key w_all l_load r_look w_commit r_look

# An old snapshot neither stores its rows nor is served newer ones.
permutation l_begin w_key l_load r_look l_load l_commit l_load
permutation l_begin w_all l_load r_look l_load l_commit l_load
