# Serializable transactions that read through a warm cache conflict as they
# would with plain queries.  At REPEATABLE READ both hit, and both commit.

setup
{
	CREATE TABLE doctors (id int PRIMARY KEY, on_call boolean);
	INSERT INTO doctors VALUES (1, true), (2, true);
	SELECT cache_create('doctors');
}

teardown { DROP TABLE doctors; }

session one
step warm             { SELECT cache_get_many('doctors', ARRAY[1, 2]); }
step one_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_checks       { SELECT outcome, value FROM cache_explain('doctors', 2); }
step one_leaves       { UPDATE doctors SET on_call = false WHERE id = 1; COMMIT; }

session two
step two_repeatable   { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_checks       { SELECT outcome, value FROM cache_explain('doctors', 1); }
step two_leaves       { UPDATE doctors SET on_call = false WHERE id = 2; }
step two_ends         { COMMIT; }

permutation warm one_repeatable two_repeatable one_checks two_checks one_leaves two_leaves two_ends
permutation warm one_serializable two_serializable one_checks two_checks one_leaves two_leaves two_ends
