# Workers do their jobs whatever is set for sessions, and leave a database that
# a command needs for itself.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate session wait_until);
use Test::More;

# A worker's timer then fires every millisecond, and so also while it exits.
my $node = start_node('worker_settings', 'deadlock_timeout = 10ms');

sql($node, 'CREATE ROLE owner CREATEDB; CREATE ROLE stranger');

# Each load takes a while.
my $SCHEMA = <<'SQL';
CREATE EXTENSION cachethru;
CREATE TABLE data (id int PRIMARY KEY, divisor int);
INSERT INTO data VALUES (1, 1);
CREATE VIEW slow AS SELECT sum(1 / divisor), pg_sleep(0.05)::text FROM data;
SELECT cache_create('slow', key => '', consistency => 'ttl', ttl => '1h',
	refresh_every => '100ms');
SQL

sub await_refresh {
	my ($session) = @_;
	my $loaded = 'SELECT loads - load_errors FROM cache_stats WHERE source = to_regclass($$slow$$)';
	my $enough = $session->run($loaded) + 2;

	return poll($session, "SELECT ($loaded) >= $enough");
}

# Polls in a session that was opened before the settings changed.
sub poll {
	my ($session, $query) = @_;

	for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
		return 1 if $session->run($query) eq 't';
		$session->run('SELECT pg_sleep(0.1)');
	}
	return 0;
}

sql($node, 'CREATE DATABASE strict');
sql($node, $SCHEMA, 'strict');
my $admin = session($node, 'strict');

$admin->run(<<'SQL');
SELECT format('ALTER DATABASE strict SET %s = %L', name, value)
FROM (VALUES ('transaction_timeout', '10ms'), ('statement_timeout', '10ms'),
	('lock_timeout', '1ms'), ('idle_session_timeout', '1ms'),
	('idle_in_transaction_session_timeout', '1ms'),
	('default_transaction_isolation', 'serializable'),
	('default_transaction_read_only', 'on'), ('default_transaction_deferrable', 'on'),
	('row_security', 'off'), ('search_path', 'nowhere'), ('role', 'stranger'),
	('exit_on_error', 'on'), ('session_replication_role', 'replica'),
	('gin_fuzzy_search_limit', '1'), ('restrict_nonsystem_relation_kind', 'view'),
	('cachethru.enabled', 'off')) settings (name, value)
WHERE current_setting(name, true) IS NOT NULL \gexec
ALTER DATABASE strict CONNECTION LIMIT 0
SQL
ok(await_refresh($admin), 'a refresh outlasts every timeout');
$admin->run('INSERT INTO data VALUES (2, 1)');
ok(poll($admin, q{SELECT cache_get('slow')->>'sum' = '2'}), 'and its result is stored');

$admin->run(q{SELECT cache_create('data')});
ok(poll($admin, 'SELECT bool_or(bloom_ready) FROM cache_stats'), 'a filter is built');

$admin->run('UPDATE data SET divisor = 0');
$node->wait_for_log(qr/ERROR: +division by zero/);
ok(!$node->log_contains('FATAL: +(division|terminating.*timeout)'), 'no worker dies');
$admin->run('UPDATE data SET divisor = 1');

$admin->run(<<'SQL');
CREATE VIEW kept AS SELECT id, 1 / divisor AS value FROM data;
SELECT cache_create('kept', key => 'id', consistency => 'ttl', ttl => '500ms', stale_if_error => '1h')
SQL
poll($admin, q{SELECT outcome = 'hit' FROM cache_explain('kept', 1)});
sql($node, 'ALTER DATABASE strict ALLOW_CONNECTIONS false');
$admin->run('UPDATE data SET divisor = 0; SELECT pg_sleep(0.5)');
is($admin->run(q{SELECT outcome, reason FROM cache_explain('kept', 1)}),
	'stale|division by zero', 'a database that takes no connections keeps its copies');
$admin->quit;
sql($node, 'DROP DATABASE strict');

sql($node, <<'SQL');
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE other OWNER owner LOCATION ''
SQL
for my $command (
	'CREATE DATABASE copy TEMPLATE busy',
	'ALTER DATABASE busy RENAME TO renamed',
	'ALTER DATABASE busy SET TABLESPACE other',
	'DROP DATABASE busy',
	'DROP DATABASE busy WITH (FORCE)')
{
	sql($node, 'DROP DATABASE IF EXISTS busy; CREATE DATABASE busy OWNER owner');
	sql($node, $SCHEMA =~ s/0\.05/1000/r, 'busy');
	wait_until($node,
		q{SELECT count(*) = 1 AND min(wait_event) = 'PgSleep' FROM pg_stat_activity WHERE datname = 'busy'});
	is(sqlstate($node, "SET ROLE owner; $command"), '00000', "beside a worker: $command");
	sql($node, 'DROP DATABASE IF EXISTS renamed; DROP DATABASE IF EXISTS copy');
}
ok(!$node->log_contains('terminated by signal'), 'no worker crashes as it exits');

done_testing();
