# An unmodified SQLAlchemy application reads a cached view.

use strict;
use warnings;

use Cachethru qw(start_node sql counter);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('orm');

sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY, name text);
CREATE TABLE orders (id serial PRIMARY KEY, user_id int REFERENCES users, total int);
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bob');
INSERT INTO orders (user_id, total) VALUES (1, 10), (2, 20);
CREATE VIEW spend AS SELECT user_id, sum(total) AS total FROM orders GROUP BY user_id;
SQL

sub application_works {
	my ($title) = @_;
	my @command =
	  ('/usr/bin/python3', 'test/lib/orm_application.py', $node->connstr('postgres'));
	my ($output, $errors) = run_command(\@command);

	return is($output, "10 10 10 10 20\n15\n15 15 15 15 20\n10 10 10 10 20", $title)
	  || diag $errors;
}

application_works('without a cache');
sql($node, q{SELECT cache_create('spend', key => 'user_id', transparent => true)});
application_works('with one');

# Each user misses at first, and user 1 after each of the two writes.  The read
# in the writing transaction bypasses.
is(counter($node, 'spend', 'hits, misses, bypasses'),
	'11|4|1', 'all its other reads hit');

done_testing();
