# The programs in examples/ print the right rows, and get them from the cache.

use strict;
use warnings;

use Cachethru qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

# JDBC needs TCP, which is open only to a role that can read two tables.
my $node = start_node('drivers', q{listen_addresses = '127.0.0.1'});
my $port = $node->port;

unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf',
	"local all all trust\nhost postgres app 127.0.0.1/32 trust");
$node->restart;

sql($node, slurp_file('examples/schema.sql'));
sql($node, 'CREATE ROLE app LOGIN; GRANT SELECT ON users, stock TO app');

my @examples = (
	[ psycopg => "Grace - Ada", '/usr/bin/python3', 'examples/lookups.py' ],
	[ 'node-postgres' => "Grace - Ada", 'node', 'examples/lookups.js' ],
	[   JDBC => "Grace Ada",
		qw(java -cp /usr/share/java/postgresql.jar examples/Lookups.java),
		"jdbc:postgresql://127.0.0.1:$port/postgres?user=app"
	]);

for (@examples) {
	my ($driver, $batch, @command) = @$_;

	# The first run loads.
	for my $run (qw(first second)) {
		sql($node, 'SELECT cache_stats_reset()');
		local @ENV{qw(PGHOST PGPORT PGUSER PGDATABASE)} =
		  ('127.0.0.1', $port, 'app', 'postgres');
		command_like(\@command, qr/\AAda\n12\n$batch\n\z/, "$driver, $run run");
	}
	is( sql($node, q{SELECT sum(hits), sum(negative_hits + bloom_rejects), sum(loads)
			FROM cache_stats}),
		'4|1|0', "$driver is answered from the cache");
}

done_testing();
