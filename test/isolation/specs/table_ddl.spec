# Definitions and privileges that change under another connection.

setup
{
	CREATE TABLE users (id int PRIMARY KEY, code int, name text);
	INSERT INTO users VALUES (1, 2, 'Ada'), (2, 1, 'Bea');
	CREATE ROLE regress_reader;
	GRANT SELECT ON users TO regress_reader;
	SELECT cache_create('users');
}

teardown
{
	DROP TABLE users;
	DROP ROLE regress_reader;
}

session reader
setup         { SET ROLE regress_reader; }
step r_begin  { BEGIN; }
step r_look   { SELECT outcome, value FROM unnest(ARRAY[1, 1]) id, cache_explain('users', id); }
step r_commit { COMMIT; }

session writer
step w_begin  { BEGIN; }
step w_update { UPDATE users SET name = name || '!'; }
step w_commit { COMMIT; }

session owner
step revoke  { REVOKE SELECT ON users FROM regress_reader; }
step rekey   { SELECT cache_create('users', key => 'code'); }
step disable { ALTER TABLE users DISABLE TRIGGER USER; }
step enable  { ALTER TABLE users ENABLE TRIGGER USER; }

# None of these waits for the reader's open transaction, which must notice.
permutation r_begin r_look revoke r_look r_commit
permutation r_begin r_look rekey r_look w_update r_look r_commit
permutation r_begin r_look disable w_update r_look enable r_look r_commit

# A new key waits for writers whose trigger did not know of it.
permutation r_look w_begin w_update rekey w_commit r_look
