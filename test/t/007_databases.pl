# No entry crosses from one database to another.

use strict;
use warnings;

use Cachethru qw(start_node sql counter lookup);
use Test::More;

my $node = start_node('databases');

sub reads {
	my ($database, $name, $title) = @_;
	my $row = qq({"id":1,"name":"$name"});

	return is_deeply(
		[ map { lookup($node, q{'users', 1}, $database) } 1, 2 ],
		[ "miss|$row", "hit|$row" ], $title);
}

sub rename_user {
	my ($database, $name) = @_;
	return sql($node, "UPDATE users SET name = '$name'", $database);
}

# A copy keeps every OID of its template, and the definition with them.
sql($node, 'CREATE DATABASE original');
sql($node, <<'SQL', 'original');
CREATE EXTENSION cachethru;
CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users VALUES (1, 'Ada');
SELECT cache_create('users', bloom => false);
SQL
reads('original', 'Ada', 'the template has an entry');

sql($node, 'CREATE DATABASE copy TEMPLATE original OID 50000');
reads('copy', 'Ada', 'a copy has the definition, and not the entry');

rename_user('copy', 'Bea');
reads('copy', 'Bea', 'the copy notices its writes');
is( lookup($node, q{'users', 1}, 'original'),
	'hit|{"id":1,"name":"Ada"}',
	'the template does not');

lookup($node, q{'users', 2}, 'original');
sql($node, q{INSERT INTO users VALUES (2, 'Cy')}, 'copy');
is( lookup($node, q{'users', 2}, 'copy'),
	'miss|{"id":2,"name":"Cy"}',
	'a negative entry does not cross');
is(lookup($node, q{'users', 2}, 'original'),
	'negative_hit|', 'and stays where it was made');

is_deeply(
	[ map { counter($node, 'users', 'hits, misses', $_) } qw(original copy) ],
	[ '2|2', '2|3' ],
	'each database has its own counters');

# The same database OID, the same relation OID, and no write in between.
sql($node, 'DROP DATABASE copy');
is( sql($node, 'SELECT entries FROM cache_memory'),
	counter($node, 'users', 'entries', 'original'),
	'dropping a database frees its entries');
sql($node, 'CREATE DATABASE copy TEMPLATE original OID 50000');
reads('copy', 'Ada', 'a database does not inherit the entries of its OID');

sql($node, q{SELECT cache_drop('users')}, 'copy');
like(lookup($node, q{'users', 1}, 'original'),
	qr/"Ada"/, 'dropping the cache of a copy leaves that of its template');

done_testing();
