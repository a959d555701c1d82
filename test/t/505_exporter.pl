# sql_exporter serves what monitoring/ declares, under peer authentication.

use strict;
use warnings;

use Cachethru qw(start_node sql);
use HTTP::Tiny;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $CONFIG = 'monitoring/sql_exporter.yml';
my $node = start_node('exporter');

sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY);
CREATE TABLE broken (id int PRIMARY KEY);
INSERT INTO users VALUES (1);
SELECT cache_create('users', bloom => false), cache_create('broken', bloom => false);
ALTER TABLE broken DISABLE TRIGGER ALL;
SELECT cache_get('users', id) FROM unnest('{1, 1, 1, 2}'::int[]) id;
SQL

# The exporter gives 0 for a column that is not there, so each is looked for.
my %declared;
for (split /^ +- name: (?=cachethru_)/m, slurp_file($CONFIG)) {
	my ($name, $values, $query) =
	  /\A(\w+)\n.*?values: \[(.*?)\]\s+query: \|?(.*?)(?:\n\n|\z)/s or next;

	sql($node, "SET ROLE pg_monitor; SELECT $values FROM ($query) q");
	$declared{"$name $_"} = 1 for split /, /, $values;
}

# As on Debian, the exporter's system user has a superuser of the same name.
my $user = getpwuid $<;
is(sql($node, 'SELECT current_user'), $user, 'the superuser is named for the system user');
unlink $node->data_dir . '/pg_hba.conf';
$node->append_conf('pg_hba.conf', 'local all all peer');
$node->append_conf('postgresql.conf', 'log_connections = on');
$node->reload;
$node->wait_for_log(qr/"log_connections" changed/);

delete local $ENV{PGUSER};
my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
my $exporter = IPC::Run::start([
	'prometheus-sql-exporter', "-config.file=$CONFIG",
	"-web.listen-address=$address" ]);
END { local $? = $?; $exporter->kill_kill if $exporter }

my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
my (%served, %value);

for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
	my $page = $client->get("http://$address/metrics")->{content};

	while ($page =~ /^sql_(cachethru_\w+)\{col="(\w+)"(?:.*source="(\w+)")?.*\} (.*)/mg) {
		$served{"$1 $2"} = 1;
		$value{ $3 // 'server' }{$2} = $4;
	}
	last if keys %served >= keys %declared;
	sleep 0.1;
}
is_deeply(\%served, \%declared, 'every value is served');
is_deeply([ @{ $value{users} }{qw(hits misses loads entries bypassed problems)} ],
	[ 2, 2, 2, 2, 0, 0 ], 'a cache that works');
is_deeply([ @{ $value{broken} }{qw(bypassed problems)} ], [ 1, 1 ], 'one that does not');
cmp_ok($value{server}{total_bytes}, '==', 64 * 1024 * 1024, 'memory');
ok($node->log_contains(qr/identity="\Q$user\E" method=peer/), 'it logged in as its system user');

done_testing();
