# Clients with different roles and settings take turns on one pooled connection.

use strict;
use warnings;

use Cachethru qw(start_node sql);
use Cachethru::Session;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_node('pooled');

sql($node, <<'SQL');
CREATE ROLE web LOGIN NOINHERIT;
CREATE ROLE ada ROLE web;
CREATE ROLE bea ROLE web;
CREATE TABLE notes (id int, author name, tenant text, body text);
INSERT INTO notes VALUES (1, 'ada', 'x', 'first'), (1, 'bea', 'y', 'second');
CREATE VIEW by_role AS SELECT id, body FROM notes WHERE author = current_user;
CREATE VIEW by_tenant AS
	SELECT id, body FROM notes WHERE tenant = current_setting('app.tenant', true);
CREATE TABLE salaries AS SELECT 1 AS id, 'high' AS body;
CREATE TABLE days AS SELECT 1 AS id, timestamptz '2024-01-01 00:00+00' AS body;
GRANT SELECT ON by_role, by_tenant, days TO ada, bea;
GRANT SELECT ON salaries TO ada;
GRANT ALL ON notes TO bea;
SELECT cache_create(source, key => 'id', bloom => false)
FROM unnest('{by_role, by_tenant, salaries, days}'::regclass[]) source;
SQL

# It listens only on a socket beside the server's.
my $folder = PostgreSQL::Test::Utils::tempdir();
my ($host, $port) = ($node->host, PostgreSQL::Test::Cluster::get_free_port());
my $pool = "host=$host port=$port dbname=postgres user=web";

append_to_file("$folder/users",         qq{"web" ""\n});
append_to_file("$folder/pgbouncer.ini", <<"INI");
[databases]
postgres = host=$host port=${\ $node->port}
[pgbouncer]
unix_socket_dir = $host
listen_port = $port
auth_type = trust
auth_file = $folder/users
pool_mode = transaction
default_pool_size = 1
INI
local $ENV{PATH} = "$ENV{PATH}:/usr/sbin";
my $pgbouncer = IPC::Run::start([ 'pgbouncer', "$folder/pgbouncer.ini" ]);
END { local $? = $?; $pgbouncer->kill_kill if $pgbouncer }

for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
	last if run_log([ 'pg_isready', "--dbname=$pool" ]);
	sleep 0.1;
}

my %clients = map { $_ => Cachethru::Session->new($pool) } qw(ada bea);
my %tenants = (ada => 'x', bea => 'y');

is($clients{ada}->pid, $clients{bea}->pid, 'the clients share a backend');

# PgBouncer carries this setting from one client's transaction to its next.
$clients{ada}->run(q{SET TimeZone = 'UTC'});
$clients{bea}->run(q{SET TimeZone = 'Asia/Tokyo'});

sub transaction {
	my ($role, $statement) = @_;
	return $clients{$role}->run(
		"BEGIN; SET LOCAL ROLE $role; SET LOCAL app.tenant = '$tenants{$role}';
		$statement; COMMIT");
}

sub query {
	my ($source) = @_;
	return "SELECT outcome, value ->> 'body' FROM cache_explain('$source', 1)";
}

# Ada and Bea read in turn.  The second time, they hit.
sub take_turns {
	my ($source, @answers) = @_;
	my @got = map { transaction($_, query($source)) } qw(ada bea ada bea);

	s/^\w+\|// for @got[ 0, 1 ];
	return is_deeply(\@got,
		[ @answers, map { /ERROR/ ? $_ : "hit|$_" } @answers ],
		"$source: @answers");
}

take_turns('by_role',   'first', 'second');
take_turns('by_tenant', 'first', 'second');
take_turns('salaries',  'high',  'ERROR:  42501');
take_turns('days', '2024-01-01T00:00:00+00:00', '2024-01-01T09:00:00+09:00');

transaction('bea', 'UPDATE notes SET body = upper(body)');
take_turns($_, 'FIRST', 'SECOND') for qw(by_role by_tenant);

is(transaction('bea', 'DELETE FROM notes; ' . query('by_role') . '; SELECT 1 / 0'),
	"bypass|\nERROR:  22012", 'a client writes, reads and fails');
is(transaction('ada', query('by_role')), 'hit|FIRST', 'the next one hits');
is($clients{ada}->run(query('by_role')),
	'ERROR:  42501', 'a role does not outlast its transaction');
$clients{bea}->run('DISCARD ALL');
is(transaction('bea', query('by_role')), 'hit|SECOND', 'after DISCARD ALL');

$_->quit for values %clients;
done_testing();
