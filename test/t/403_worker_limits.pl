# Workers run no code and take no setting that their reader did not, and give
# way to a transaction that locks tables.

use strict;
use warnings;

use Cachethru qw(start_node sql counter lookup session wait_until);
use Test::More;

my $REFRESHED = q{consistency => 'ttl', ttl => '1h', refresh_every => '200ms'};

# A worker looks for a wait ten times in each deadlock_timeout.
my $node =
  start_node('workers', 'deadlock_timeout = 5s', 'log_min_messages = debug1');

sql($node, <<"SQL");
CREATE ROLE owner;
CREATE ROLE ada;
GRANT CREATE ON SCHEMA public TO owner;
SET SESSION AUTHORIZATION owner;
CREATE FUNCTION tell(int) RETURNS boolean LANGUAGE plpgsql AS
	\$\$BEGIN RAISE LOG 'the check runs as %', current_user; RETURN true; END\$\$;
CREATE DOMAIN telling AS int CHECK (tell(VALUE));
CREATE FUNCTION body() RETURNS int STABLE LANGUAGE sql AS 'SELECT length(current_user)';
CREATE VIEW replaced AS SELECT 1 AS id, body();
GRANT SELECT ON replaced TO ada;
SELECT cache_create('replaced', key => 'id', vary_by => '', $REFRESHED);
SQL

# Reads a key until workers have loaded it three more times.
sub outlast_refreshes {
	my ($who, $source) = @_;
	my $loads = counter($node, $source, 'loads - misses');

	return wait_until($node, <<"SQL");
\\set QUIET on
SET SESSION AUTHORIZATION $who;
SELECT loads - misses >= $loads + 3 FROM cache_stats
WHERE source = '$source'::regclass AND cache_get('$source', 1) IS NOT NULL
SQL
}

sql($node, <<'SQL');
SET SESSION AUTHORIZATION ada;
SELECT cache_get('replaced', 1);
SET SESSION AUTHORIZATION owner;
CREATE OR REPLACE FUNCTION body() RETURNS int STABLE LANGUAGE sql AS
	$$SELECT cardinality('{1}'::public.telling[])$$;
SQL
outlast_refreshes('owner', 'replaced');
ok($node->log_contains('the check runs as owner'), 'a literal runs its check');
ok(!$node->log_contains('the check runs as (?!owner)'),
	'but never as an earlier reader, or as the worker');

# Any role may set a placeholder until its library is loaded.  Only the worker's
# load reaches PL/pgSQL.
sql($node, <<"SQL");
SET SESSION AUTHORIZATION owner;
CREATE FUNCTION probe() RETURNS int STABLE LANGUAGE plpgsql AS \$\$
BEGIN
	RAISE LOG 'the setting is %', current_setting('plpgsql.variable_conflict');
	RETURN 1;
END
\$\$;
CREATE FUNCTION wrapper() RETURNS int STABLE SET work_mem = '4MB' RETURN probe();
CREATE TABLE switch AS SELECT false AS is_on;
CREATE VIEW tuned AS SELECT 1 AS id, CASE WHEN is_on THEN wrapper() END FROM switch;
SELECT cache_create('tuned', key => 'id', vary_by => 'plpgsql.variable_conflict', $REFRESHED);
SQL
my $reader = session($node);
$reader->run(<<'SQL');
SET SESSION AUTHORIZATION owner;
SET plpgsql.variable_conflict = use_column;
BEGIN;
SELECT cache_get('tuned', 1);
UPDATE switch SET is_on = true;
COMMIT
SQL
$reader->quit;
$node->wait_for_log(qr/LOG: +the setting is/);
ok(!$node->log_contains('LOG: +the setting is use_column'),
	'a worker does not make a setting that is for superusers');

sql($node, <<"SQL");
SELECT cache_drop('replaced'), cache_drop('tuned');
CREATE TABLE first (n int);
CREATE TABLE second (n int);
CREATE VIEW counts AS
	SELECT (SELECT count(*) FROM first) AS first, (SELECT count(*) FROM second) AS second;
SELECT cache_create('counts', key => '', $REFRESHED);
SELECT cache_get('counts');
SQL
my $WAITING = 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted';
my $writer  = session($node);

$writer->run('BEGIN; LOCK second');
wait_until($node, $WAITING);
is($writer->run('LOCK first; INSERT INTO first VALUES (1); COMMIT'),
	'', 'a transaction locks tables in the order opposite to a refresh');
wait_until($node, q{SELECT cache_get('counts') ->> 'first' = '1'});
is(counter($node, 'counts', 'load_errors'), 0, 'which then goes on');

sql($node, <<'SQL');
SELECT cache_drop('counts');
CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (0);
CREATE TABLE high PARTITION OF parted FOR VALUES FROM (0) TO (MAXVALUE);
SELECT cache_create('parted');
SQL

# Each poll has a pid, and so an absent key, of its own.
my $REJECTS = <<'SQL';
SELECT outcome = 'bloom_reject' FROM cache_explain('parted', -20000 - pg_backend_pid())
SQL
wait_until($node, $REJECTS);

# The filter is outgrown while one partition is locked.
$writer->run('BEGIN; LOCK high');
my $offset = -s $node->logfile;
sql($node, 'INSERT INTO low SELECT generate_series(-20000, -1)');
$node->wait_for_log(qr/background worker "cachethru worker".* exited/, $offset);
is($writer->run('DROP TABLE high; COMMIT'),
	'', 'a transaction drops a partition that a filter build wanted');
wait_until($node, $REJECTS);
is(lookup($node, q{'parted', -20000}),
	'miss|{"id":-20000}', 'and the next filter has the new keys');

ok(!$node->log_contains('deadlock detected'), 'nobody was a victim');
$writer->quit;
done_testing();
