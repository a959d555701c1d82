# Readers compare lookups with the plain query in one statement, while writers
# change a few hot keys and cold keys force evictions.

use strict;
use warnings;

use Cachethru qw(start_node sql counter session pgbench);
use Test::More;

my $node = start_node('concurrent', 'cachethru.max_entries = 100');

sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY, bio text);
CREATE TABLE posts (id int PRIMARY KEY, author int);
CREATE INDEX ON posts (author);
INSERT INTO users SELECT n, repeat('x', n % 500) FROM generate_series(1, 2000) n;
INSERT INTO posts SELECT n, n % 5 + 1 FROM generate_series(1, 10) n;
SELECT cache_create('users', bloom => false);
SELECT cache_create('posts', key => 'author', bloom => false);
SQL

# A script that divides by zero, and so fails, if the two queries differ.
sub same {
	my ($cached, $plain) = @_;
	return "SELECT 1 / (($cached)::text IS NOT DISTINCT FROM ($plain)::text)::int;\n";
}

my $hot = "\\set id random(1, 5)\n";
my $cold = "\\set id random(6, 2000)\n";
my $json = same(q{cache_get('users', :id)},
	'SELECT to_json(u) FROM users u WHERE id = :id');
my $row = same('cache_get(NULL::users, :id)',
	'SELECT u FROM users u WHERE id = :id');
my $batch = same(
	q{SELECT array_agg(u) FROM cache_get_many(NULL::users, '{1,2,3,4,5}') u},
	'SELECT array_agg(u ORDER BY id) FROM users u WHERE id <= 5');
my $rows = same(
	'SELECT array_agg(p ORDER BY id) FROM cache_rows(NULL::posts, :id) p',
	'SELECT array_agg(p ORDER BY id) FROM posts p WHERE author = :id');
my $update =
  "UPDATE users SET bio = repeat(md5(random()::text), :id) WHERE id = :id;\n";

my @scripts = (
	[ 40, $hot . $json ],
	[ 20, $hot . $row ],
	[ 20, $hot . $rows ],
	[ 5, $batch ],
	[ 10, $cold . $json ],
	[ 5, "${hot}BEGIN ISOLATION LEVEL REPEATABLE READ;\n$json$rows${json}END;" ],
	[ 1, $hot . $update ],
	[ 1, "${hot}BEGIN;\n$update${json}COMMIT;" ],
	[ 1, "${hot}BEGIN;\n$update${json}ROLLBACK;" ],
	[ 1, "${hot}DELETE FROM users WHERE id = :id;" ],
	[ 2, "${hot}INSERT INTO users VALUES (:id, 'new') ON CONFLICT DO NOTHING;" ],
	[   2,
		"$hot\\set post random(1, 10)\n"
		  . 'UPDATE posts SET author = :id WHERE id = :post;'
	]);

sub run_workload {
	my ($protocol, $title) = @_;
	my @options = ('--client=6', '--transactions=4000', "--protocol=$protocol");

	sql($node, 'SELECT cache_stats_reset()');
	is(pgbench($node, \@options, @scripts), '', "$title: no difference");
	for my $source (qw(users posts)) {
		cmp_ok(
			counter($node, $source, 'hits + negative_hits'),
			'>',
			counter($node, $source, 'misses + bypasses'),
			"$title: most lookups of $source hit");
	}
	return cmp_ok(counter($node, 'users', 'evictions'),
		'>', 1000, "$title: entries were evicted");
}

run_workload('prepared', 'prepared statements');

# It holds back every snapshot's xmin.
my $idle = session($node);
$idle->run('BEGIN; SELECT pg_current_xact_id()');
run_workload('simple', 'beside an open transaction');
$idle->quit;

done_testing();
